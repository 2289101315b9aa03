package gate

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/writehold/writehold/internal/authority"
)

// tendInterval is how often an idle process looks for what nobody announces:
// deadlines, dead senders, payloads to erase, an edited file.
const tendInterval = 2 * time.Second

const (
	// briefStay is how long a brief process goes without watching the store, which is slow to begin and to end.
	briefStay = 100 * time.Millisecond
	// briefTendInterval is how often one of the brief processes tends, since a machine may have no others.
	briefTendInterval = time.Minute
)

// A tender does the work that belongs to no request. Any process may do any of it.
type tender struct {
	*Gate
	seen       *authority.Snapshot
	reconciles bool     // some tool has a probe, under that snapshot
	sending    sync.Map // the calls that sendDue has in hand
	senders    *semaphore.Weighted
	tidying    sync.Map // has one key while tidy runs
	untidy     string   // what tidy last warned of
	probing    sync.Map // the instances that reconcile has in hand

	looking sync.Map             // the calls that answerLooks has in hand
	looked  map[string]time.Time // when the last question that it took about each was asked
}

// tendBriefly is tend for a brief process. One that stays, as it does for a held call, becomes like any other.
func (g *Gate) tendBriefly(ctx context.Context) {
	atOnce := g.Store.TakeChore("tend", briefTendInterval)
	if atOnce {
		g.workers.Go(func() { g.tend(ctx) })
	}
	select {
	case <-time.After(briefStay):
	case <-ctx.Done():
		return
	}
	g.Store.Watch()
	if !atOnce {
		g.tend(ctx)
	}
}

func (g *Gate) tend(ctx context.Context) {
	t := &tender{Gate: g, senders: semaphore.NewWeighted(maxUnattended)}
	warned := fmt.Sprint(nil)
	g.Store.Gateways() // clears away what dead processes left
	tick, due := time.Tick(tendInterval), true
	for {
		changed := g.Store.Changed()
		err := t.round(ctx, due)
		if err != nil && err.Error() != warned {
			g.Warn(err.Error())
		}
		warned = fmt.Sprint(err)
		select {
		case <-changed:
			due = false
		case <-tick:
			due = true
		case <-ctx.Done():
			return
		}
	}
}

func (t *tender) round(ctx context.Context, due bool) error {
	snapshot, err := t.Authority.Refresh()
	if err != nil {
		return err
	}
	if err := t.Authority.RecordFreezes(snapshot); err != nil {
		return err
	}
	before := t.seen
	for _, backend := range t.backends {
		backend.Tend(ctx, before, snapshot, due)
	}
	if snapshot != before {
		t.seen, t.reconciles = snapshot, snapshot.Policy.Reconciles()
	}
	// In a signed store, whoever signed the change has done this.
	if snapshot.TrustConfig && (before == nil || before.Revision != snapshot.Revision) {
		err = t.approvals.Review()
	}
	if err == nil && due {
		t.floods.record(t.Store, false)
		err = t.Store.Settle()
		t.goOnce(&t.tidying, "", func() { t.tidy(ctx, snapshot) })
	}
	if err == nil {
		err = t.sendDue(ctx)
	}
	if err == nil && due {
		err = t.collectDue(ctx)
	}
	if err == nil {
		err = t.answerLooks(ctx)
	}
	if err == nil && t.reconciles {
		err = t.reconcile(ctx, snapshot, &t.probing)
	}
	return err
}

// tidy may take long, and so keeps no approved call waiting.
func (t *tender) tidy(ctx context.Context, snapshot *authority.Snapshot) {
	err := t.approvals.Tidy(ctx, snapshot)
	if err != nil && ctx.Err() == nil && err.Error() != t.untidy {
		t.Warn(err.Error())
	}
	t.untidy = fmt.Sprint(err)
}

// goOnce runs work in the background, unless work under the same key is in hand.
func (g *Gate) goOnce(inHand *sync.Map, key string, work func()) {
	if _, taken := inHand.LoadOrStore(key, true); !taken {
		g.workers.Go(func() {
			defer inHand.Delete(key)
			work()
		})
	}
}
