package fleet

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/lib/backoff"
)

// Tick is how often a running process looks for something to send.
const Tick = 2 * time.Second

// There is no daemon. Of a laptop's gateways, the one that last wrote its name to a file keeps in touch, and another
// takes over when that file grows old, since a process may be stopped as well as ended. Two at once do no harm.
const (
	dutyFile = "fleet-sync"
	dutyLife = 3 * Tick

	// exitGrace is how long the last records may delay the end of a gateway.
	exitGrace = 2 * time.Second
	// Pauses after a failure double up to these.
	maxPause, maxRefusedPause = 16 * time.Second, Heartbeat
)

// takeDuty reports whether self is the one to keep in touch for now.
func takeDuty(dir, self string) bool {
	path := filepath.Join(dir, dutyFile)
	info, err := os.Lstat(path)
	if err == nil && !info.Mode().IsRegular() { // a pipe there would keep this process from ever syncing
		return true
	}
	if err == nil && time.Since(info.ModTime()).Abs() < dutyLife {
		if holder, err := os.ReadFile(path); err == nil && (self == "" || string(holder) != self) {
			return false
		}
	}
	os.WriteFile(path, []byte(self), 0o600) // without the file, every process does it
	return true
}

func (m Member) takeDuty() bool { return takeDuty(m.Store.Dir, m.Store.Self()) }

// leaveDuty has the next process take over at once.
func (m Member) leaveDuty() {
	if m.takeDuty() {
		os.Chtimes(filepath.Join(m.Store.Dir, dutyFile), time.Time{}, time.Now().Add(-dutyLife))
	}
}

// Due reports whether a hook should start a sync, because nobody has lately or a spell of work has ended.
// Joined is false if the hook has not opened the store.
func Due(stateDir string, joined, ended bool) bool {
	return (joined || SeemsJoined(stateDir)) && (takeDuty(stateDir, "") || ended)
}

// SeemsJoined tells without opening the store. No call is judged by it, and whatever syncs makes it true again.
func SeemsJoined(stateDir string) bool {
	_, err := os.Stat(filepath.Join(stateDir, dutyFile))
	return err == nil
}

// KeepInTouch takes the company's orders as they come and sends the records, until stop is called.
// No call waits for any of it. On a machine that has not joined, it only sleeps.
func (m Member) KeepInTouch(warn func(string)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for m.awaitMembership(ctx) {
			m.onDuty(ctx, warn)
			backoff.Sleep(ctx, Tick)
		}
		m.sendLast()
	}()
	return func() {
		cancel()
		select {
		case <-done:
		case <-time.After(exitGrace):
		}
	}
}

func (m Member) awaitMembership(ctx context.Context) bool {
	for ctx.Err() == nil {
		changed := m.Store.Changed()
		if m.Owes(ctx) {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

// onDuty keeps in touch for as long as this process is the one to, and the membership's terms stay the same.
func (m Member) onDuty(ctx context.Context, warn func(string)) {
	membership, err := m.Membership()
	if err != nil || !m.takeDuty() {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	client := NewClient(membership.CA)
	var running sync.WaitGroup
	ordered := make(chan struct{}, 1)
	running.Go(func() { m.listen(ctx, client, ordered) })
	running.Go(func() { m.send(ctx, client, ordered, warn) })
	for backoff.Sleep(ctx, Tick) && m.isUnder(membership.Terms) && m.Owes(ctx) && m.takeDuty() {
	}
	cancel()
	running.Wait()
	client.CloseIdleConnections()
}

func (m Member) isUnder(terms authority.Terms) bool {
	membership, err := m.Membership()
	return err == nil && membership.Terms == terms
}

// listen keeps a request open at the gateway, which answers as soon as anything there changes.
func (m Member) listen(ctx context.Context, client *http.Client, answered chan<- struct{}) {
	var seen int64
	var pause time.Duration
	for backoff.Sleep(ctx, pause) {
		answer, err := Link{m.Store.Key, client}.exchange(ctx, m, &request{Seen: seen})
		if err != nil || answer.Epoch != seen || answer.ReportDue {
			select {
			case answered <- struct{}{}:
			default:
			}
		}
		if err != nil {
			seen, pause = 0, longerPause(pause, err)
		} else {
			seen, pause = answer.Epoch, Tick/10 // a gateway that is shutting down holds nothing
		}
	}
}

// send syncs whenever the log has grown, or listen has news.
func (m Member) send(ctx context.Context, client *http.Client, news <-chan struct{}, warn func(string)) {
	var synced int64
	var warned bool
	for pause := Tick; ctx.Err() == nil; {
		select {
		case <-ctx.Done():
			return
		case <-news:
			synced = 0
		case <-time.After(pause):
		}
		size, err := m.Store.RecordCount()
		if err == nil && size != synced {
			_, err = m.sync(ctx, client, false)
		}
		if err == nil {
			synced, pause, warned = size, Tick, false
			continue
		}
		if !warned && ctx.Err() == nil {
			warn("cannot sync with the company, and will try again; its baseline stays in force: " + err.Error())
		}
		pause, warned = longerPause(pause, err), true
	}
}

// sendLast sends what a gateway that is ending has left.
func (m Member) sendLast() {
	ctx, cancel := context.WithTimeout(context.Background(), exitGrace/2)
	defer cancel()
	if !m.Owes(ctx) {
		return
	}
	m.leaveDuty()
	m.Sync(ctx, false) // whatever is left goes next time
}

func longerPause(pause time.Duration, err error) time.Duration {
	if isFinal(err) {
		return min(max(2*pause, Tick), maxRefusedPause)
	}
	return min(max(2*pause, Tick/2), maxPause)
}
