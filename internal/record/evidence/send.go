package evidence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/ui/notify"
)

const (
	// turnLength is when another process takes over from one that lives but is stopped.
	turnLength = 30 * time.Second
	// maxSleep bounds how long a change of policy, or the death of a process that has the turn, goes unseen.
	maxSleep = 5 * time.Second
	// turnPoll is how often a process that must send now asks whether another has finished.
	turnPoll = 20 * time.Millisecond
	// exitGrace is how long sending may delay the end of a gateway.
	exitGrace = 2 * time.Second
)

// A Sender sends checkpoints and the stream. Processes take turns at each
// receiver, and no call waits for any of it. Its process must have enlisted with the store.
type Sender struct {
	Store     *store.Store
	Authority *authority.Authority
	Warn      func(string)
}

// Start sends until stop is called, and then what is left.
func (s Sender) Start() (stop func()) {
	running, end := context.WithCancel(context.Background())
	sending, abort := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.supervise(running, sending)
		if err := s.Flush(sending); err != nil && sending.Err() == nil {
			s.Warn("the next gateway will try again: " + err.Error())
		}
	}()
	return func() {
		defer abort()
		end()
		select {
		case <-done:
		case <-time.After(exitGrace): // a write to a dead mount cannot be interrupted
		}
	}
}

// supervise starts sending to each receiver once the policy names it. With none, it only sleeps.
func (s Sender) supervise(running, sending context.Context) {
	started := map[string]bool{}
	for running.Err() == nil {
		changed := s.Store.Changed()
		for _, r := range s.receivers() {
			if !started[r.name] {
				started[r.name] = true
				go s.keepSending(running, sending, r.name) // Flush waits for a turn that it still has
			}
		}
		select {
		case <-changed:
		case <-running.Done():
		}
	}
}

func (s Sender) receivers() []receiver {
	snapshot, err := s.Authority.Current()
	if err != nil {
		return nil // the gate says why nothing is in force
	}
	return receivers(snapshot.File.Evidence)
}

func (s Sender) keepSending(running, sending context.Context, name string) {
	var warned string
	for running.Err() == nil {
		sleep := maxSleep
		for _, r := range s.receivers() {
			if r.name != name {
				continue
			}
			wait, err := s.sendIfDue(sending, r)
			sleep = min(sleep, wait)
			if err != nil && err.Error() != warned && running.Err() == nil {
				warned = err.Error()
				s.Warn(fmt.Sprintf("cannot send to %s, and will try again: %v", name, err))
			}
		}
		select {
		case <-time.After(sleep):
		case <-running.Done():
		}
	}
}

// sendIfDue returns how long to wait before asking again.
func (s Sender) sendIfDue(ctx context.Context, r receiver) (wait time.Duration, err error) {
	state, err := s.Store.ChannelState(s.Store.Reader, r.name)
	if err != nil {
		return r.interval, err
	}
	wait = state.Until.Sub(call.Now())
	if wait > 0 && state.Owner != "" {
		return min(wait, r.interval), nil
	} else if wait > 0 {
		return wait, nil
	}
	size, headErr := s.Store.RecordCount()
	if sent, err := s.Store.Cursor(r.name); err != nil || headErr == nil && sent == size {
		return r.interval, err
	}
	_, err = s.send(ctx, r, false)
	if errors.Is(err, errBusy) {
		return turnPoll, nil
	}
	if err != nil {
		return r.interval, err
	}
	return 0, nil
}

// Flush brings every receiver up to the log as it stands, without waiting for its interval.
func (s Sender) Flush(ctx context.Context) error {
	all := s.receivers()
	if len(all) == 0 {
		return nil
	}
	// Reads are recorded a moment after they are answered, but before any later Update.
	if err := s.Store.Update(func(*store.Tx) error { return nil }); err != nil {
		return err
	}
	failures := make([]error, len(all))
	var flushing sync.WaitGroup
	for i, r := range all {
		flushing.Go(func() {
			if err := s.flush(ctx, r); err != nil {
				failures[i] = fmt.Errorf("cannot send to %s: %w", r.name, err)
			}
		})
	}
	flushing.Wait()
	return errors.Join(failures...)
}

func (s Sender) flush(ctx context.Context, r receiver) error {
	goal, err := s.Store.RecordCount()
	for sent := int64(0); err == nil && sent < goal; {
		sent, err = s.send(ctx, r, true)
		if errors.Is(err, errBusy) {
			time.Sleep(turnPoll)
			err = nil
		}
		err = cmp.Or(err, ctx.Err())
	}
	return err
}

var errBusy = errors.New("it is not this process's turn")

// send takes a turn, delivers one message, and returns how far the receiver
// has got. A crash before the cursor is stored means that the message is sent
// again, so it may arrive twice but is never lost.
func (s Sender) send(ctx context.Context, r receiver, hurried bool) (sent int64, err error) {
	s.Store.Tree() // a long catch-up must not use up the turn; its failure recurs below
	var state store.ChannelState
	if err := s.Store.Update(func(tx *store.Tx) (err error) {
		state, err = s.Store.ChannelState(tx.Reader, r.name)
		if err != nil {
			return err
		}
		if state.Until.After(tx.Now) && (state.Owner != "" || !hurried) {
			return errBusy
		}
		sent, err = tx.Cursor(r.name)
		if err != nil {
			return err
		}
		state.Owner, state.Until = s.Store.Self(), tx.Now.Add(turnLength)
		return tx.PutChannelState(r.name, state)
	}); err != nil {
		return 0, err
	}
	sent, more, failure := s.advance(ctx, r, sent)
	if failure != nil && ctx.Err() != nil {
		return 0, ctx.Err() // the turn ends with this process, and the receiver is not to blame
	}
	return sent, cmp.Or(failure, s.Store.Update(func(tx *store.Tx) error {
		if now, err := s.Store.ChannelState(tx.Reader, r.name); err != nil || !now.Until.Equal(state.Until) {
			return err // another process has taken over
		}
		if failure != nil {
			return tx.PutChannelState(r.name, notify.AfterFailure(state, failure, tx.Now))
		}
		next := store.ChannelState{TriedAt: tx.Now}
		if !more {
			next.Until = tx.Now.Add(r.interval)
		}
		return errors.Join(tx.PutCursor(r.name, sent), tx.PutChannelState(r.name, next))
	}))
}

// advance delivers the next message to a receiver that has the log up to after.
func (s Sender) advance(ctx context.Context, r receiver, after int64) (sent int64, more bool, err error) {
	snapshot, err := s.Authority.Refresh()
	if err != nil {
		return after, false, err
	}
	if r.stream {
		after = max(after, snapshot.ArchivedThrough()) // for a stream that was set up after an archive
	}
	whole, err := s.Store.Tree()
	switch {
	case err != nil || after == whole.Seq:
		return after, false, err
	case after > whole.Seq:
		return after, false, fmt.Errorf("it has %d records, and the log only %d: the end of the log was removed", after, whole.Seq)
	}
	m, err := r.compose(s.Store, whole, after)
	if err == nil {
		err = r.deliver(ctx, s.Store, m)
	}
	return m.last.Seq, m.last.Seq < whole.Seq, err
}
