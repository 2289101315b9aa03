package operations

import (
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"

	"github.com/anishathalye/porcupine"
)

// A history is what hosts, the approver and the server saw, in the order that they saw it.
type history struct {
	clock      atomic.Int64
	mu         sync.Mutex
	operations []porcupine.Operation
}

// never is when an operation returned whose answer was lost.
const never = math.MaxInt64

func (h *history) now() int64 { return h.clock.Add(1) }

func (h *history) add(began, returned int64, f fact) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, porcupine.Operation{Input: f, Call: began, Return: returned})
}

// A job is one set of arguments, which several hosts keep asking for.
type job struct {
	Kind   string `json:"kind"`
	Number int    `json:"job"`
}

// The kinds of job.
const (
	asks    = "asks"    // until it is approved
	expires = "expires" // asks, but not for long
	allowed = "allowed" // once; being external, its later twins ask
	granted = "granted" // while the grant has uses left
)

// A fact is the result of one operation: the state that a call was seen in, or the fate of an approval.
type fact struct {
	job
	id, what string
}

const (
	approvalTaken   = "approval taken"
	approvalRefused = "approval refused"
	pastWaiting     = "past waiting" // known only to be neither pending nor approved
)

// seenAs joins the states of a call that left. Whether its outcome was recorded
// before its sender was killed is no matter of order.
func seenAs(state string) string {
	if slices.Contains([]string{"sending", "succeeded", "failed", "uncertain"}, state) {
		return "sent"
	}
	return state
}

// oneGateway is what a single process that never fails would allow. Its state
// is each call's of one job, or of all that the grant could cover.
func oneGateway(grantUses int) porcupine.Model {
	return porcupine.Model{
		Partition: func(operations []porcupine.Operation) [][]porcupine.Operation {
			byJob := map[job][]porcupine.Operation{}
			for _, o := range operations {
				j := o.Input.(fact).job
				if j.Kind == granted {
					j.Number = 0
				}
				byJob[j] = append(byJob[j], o)
			}
			return slices.Collect(maps.Values(byJob))
		},
		Init:  func() any { return map[string]string{} },
		Equal: func(a, b any) bool { return maps.Equal(a.(map[string]string), b.(map[string]string)) },
		Step: func(state, input, _ any) (bool, any) {
			calls, f := maps.Clone(state.(map[string]string)), input.(fact)
			if f.Kind != granted {
				return f.fits(calls), calls
			}
			// A call is held only when every use is taken, and takes one otherwise.
			used := len(calls)
			if f.what == "pending" {
				return used == grantUses, calls
			}
			calls[f.id] = f.what
			return used < grantUses, calls
		},
	}
}

// fits reports whether f can follow from the states of its job's calls, and updates them.
func (f fact) fits(calls map[string]string) bool {
	was := calls[f.id]
	waits, mayExpire := was == "" || was == "pending", f.Kind == expires
	switch f.what {
	case approvalTaken:
		calls[f.id] = "approved"
		return waits
	case approvalRefused:
		calls[f.id] = "expired"
		return mayExpire && (waits || was == "expired")
	case "pending": // twins join it, so no other call of the job waits
		for id, state := range calls {
			switch {
			case id == f.id:
			case state == "pending" && !mayExpire:
				return false
			case state == "pending":
				calls[id] = "expired"
			case state == "approved":
				calls[id] = pastWaiting
			}
		}
		calls[f.id] = f.what
		return waits
	}
	sentBefore := slices.Contains(slices.Collect(maps.Values(calls)), "sent")
	calls[f.id] = f.what
	released := was == "approved" || was == pastWaiting
	switch f.what {
	case was:
		return true
	case "expired":
		return mayExpire && (waits || released)
	case "sent":
		return released || was == "" && f.Kind == allowed && !sentBefore
	case "not_sent":
		return released || was == "" && f.Kind == allowed
	}
	return false
}

func TestTheModelRefusesWhatOneGatewayWouldNotDo(t *testing.T) {
	held, paid, pressed := job{asks, 1}, job{allowed, 1}, job{granted, 1}
	for name, facts := range map[string][]fact{
		"sent without approval":     {{held, "a", "pending"}, {held, "a", "sent"}},
		"pending after approval":    {{held, "a", approvalTaken}, {held, "a", "pending"}},
		"twins that did not join":   {{held, "a", "pending"}, {held, "b", "pending"}},
		"twins that both left":      {{paid, "a", "sent"}, {paid, "b", "sent"}},
		"approved after it expired": {{job{expires, 1}, "a", "expired"}, {job{expires, 1}, "a", approvalTaken}},
		"a use too many":            {{pressed, "a", "sending"}, {pressed, "b", "sending"}},
	} {
		var h history
		for i, f := range facts {
			h.add(h.now(), h.now(), f)
			Want(t, name+": linearizable", porcupine.CheckOperations(oneGateway(1), h.operations), i == 0)
		}
	}
}
