package budget

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"
)

// slotOf8MiB is how long such a message's slot lasts.
const slotOf8MiB = 200 * time.Millisecond

// withOneSlot returns a Budget with plenty of memory, which those agents have just called.
func withOneSlot(agents ...string) *Budget {
	b := New(1<<40, 1000)
	b.slots = semaphore.NewWeighted(1)
	for _, agent := range agents {
		b.noteVisitLocked(requester{agent: agent})
	}
	return b
}

func timeOf(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

// burst returns how long the last of four requests of 8 MiB waits, if each then lasts for so long.
func burst(b *Budget, agent string, lasting time.Duration) time.Duration {
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			ticket := ticketOf(b, agent)
			ticket.Fit(context.Background(), 8*mib)
			time.AfterFunc(lasting, ticket.Release)
		})
	}
	return timeOf(all.Wait)
}

func TestLargeMessagesNeedASlotOnlyInCompany(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const quick = 10 * time.Millisecond
		want(t, "alone", burst(withOneSlot("large", "large"), "large", quick), 0)
		want(t, "in company", burst(withOneSlot("small", "large", "large"), "large", quick), 3*quick)
		want(t, "with a slow server", burst(withOneSlot("small", "large"), "large", time.Hour), 3*slotOf8MiB)
		left := withOneSlot("small", "large")
		left.ticks += company
		want(t, "once the other has gone", burst(left, "large", quick), 0)
	})
}

func TestABurstDelaysOthersLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, ctx := withOneSlot("other", "large"), t.Context()
		ended, end := context.WithCancel(ctx)
		end()
		go burst(b, "large", time.Hour)
		synctest.Wait()
		for _, c := range []struct {
			what  string
			do    func(*Ticket)
			waits time.Duration
		}{
			{"a request of 1 MiB", func(x *Ticket) { x.Fit(ctx, mib) }, 0},
			{"a write's answer", func(x *Ticket) { x.Answer().Insist(8 * mib) }, 0},
			{"an answer on a shared pipe", func(x *Ticket) { x.Answer().Fit(ctx, 8*mib, false) }, 0},
			{"a request that has ended", func(x *Ticket) { x.Fit(ended, 8*mib) }, 0},
			// It follows the one that has the slot, and the one that is in line.
			{"a read's answer", func(x *Ticket) { x.Answer().Fit(ctx, 8*mib, true) }, 2 * slotOf8MiB},
		} {
			ticket := ticketOf(b, "other")
			want(t, c.what, timeOf(func() { c.do(ticket) }), c.waits)
			ticket.Release()
		}
		time.Sleep(time.Second)
		want(t, "the slot is free in the end", b.slots.TryAcquire(1), true)
	})
}

func TestAnAnswerThatTricklesInTakesFewSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, slots := withOneSlot("other", "slow"), 0
		answer := ticketOf(b, "slow").Answer()
		for size := mib / 4; size <= 8*mib; size += mib / 4 {
			want(t, "room", answer.Fit(t.Context(), size, true), nil)
			if b.slots.TryAcquire(1) {
				b.slots.Release(1)
			} else {
				slots++
			}
			time.Sleep(time.Second)
		}
		want(t, "slots, past 1, 2 and 4 MiB", slots, 3)
	})
}

func TestABodyWaitsForASlotOnceItIsWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := openDoor(t, 1000)
		d.slots = semaphore.NewWeighted(1)
		status(d.send("other", "/", 0, ""))
		want(t, "the other's slot", ticketOf(d.Budget, "third").Fit(t.Context(), 8*mib), nil)
		upload := d.send("agent", "/read", 2*mib, strings.Repeat("x", 2*mib))
		want(t, "the wait", timeOf(func() { status(upload) }), slotOf8MiB)
	})
}
