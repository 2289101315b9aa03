// Package trial judges calls under a policy without sending them: an author's
// cases, one call in detail, or the calls that a store has retained.
//
// Every verdict comes from the gate's own table of checks. This package only
// remembers, in place of the store, what earlier calls have used up.
package trial

import (
	"crypto/sha256"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/policy"
)

// A history is what the calls so far have left behind, under one policy. It is the check.History of a trial.
type history struct {
	policy  *policy.Policy
	inForce authority.Snapshot // has that policy, and no freezes
	now     time.Time
	budgets map[string]*budget
	keys    map[string]holder
	twins   map[string]*call.Call // the latest of each, by call.Twin
	sweepAt int                   // how many budgets and twins there may be before the spent ones are dropped
}

// A holder is the call that has a once_per key.
type holder struct {
	id     string
	state  call.State
	until  time.Time // if it is waiting
	failed string    // the latest call that had the key and failed, if any
}

func newHistory(p *policy.Policy) *history {
	return &history{
		policy: p, inForce: authority.Snapshot{File: p.File, Policy: p},
		budgets: map[string]*budget{}, keys: map[string]holder{}, twins: map[string]*call.Call{},
	}
}

// digestOf stands for a key, which may be long.
func digestOf(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return string(sum[:])
}

func (h *history) BudgetID(budget string) string { return digestOf(budget) }
func (h *history) OnceKeyID(key string) string   { return digestOf(key) }
func (h *history) CounterpartyID(c *call.Call, name string) string {
	return digestOf(c.Server, c.Tool, name)
}

// In a trial no call is held twice, no outcome is in doubt, and nobody tires of being asked.
func (h *history) IsSpent(string) (bool, error)                     { return false, nil }
func (h *history) LatestSentTwin(*call.Call) (*call.Call, error)    { return nil, nil }
func (h *history) Doubts(string) ([]*call.Call, error)              { return nil, nil }
func (h *history) UndosOf(string) ([]*call.Call, error)             { return nil, nil }
func (h *history) WaitingBytes(string) (int64, error)               { return 0, nil }
func (h *history) PendingCount(string) (int, error)                 { return 0, nil }
func (h *history) Rejections(*call.Call, int) ([]*call.Call, error) { return nil, nil }
func (h *history) Request(*call.Call) ([]byte, error)               { return nil, nil }

func (h *history) Used(budget, _ string) (*big.Rat, *call.Charge, error) {
	return h.budgets[budget].used(h.now), nil, nil
}

func (h *history) KeyHolder(key string, _ *call.Call) (*call.Call, error) {
	switch first := h.keys[key]; {
	case first.state.Sent(), h.now.Before(first.until):
		return &call.Call{ID: first.id, State: first.state}, nil
	case first.failed != "":
		return &call.Call{ID: first.failed, State: call.Failed}, nil
	}
	return nil, nil
}

// An outcome is a judged call.
type outcome struct {
	call.Call
	known  check.Case
	result check.Result
	joins  *call.Call // the waiting twin whose fate it shares

	whyNoUndo string
}

// judge puts a call to the checks. Of c it uses the id, requester, server, tool, twin and fit to its schema.
func (h *history) judge(c *call.Call, facts policy.Facts, whyNoUndo string) *outcome {
	if facts.Now.After(h.now) {
		h.now = facts.Now
	}
	o := &outcome{Call: call.Call{ID: c.ID, Server: c.Server, Tool: c.Tool, Method: c.Method, RequestedAt: h.now}}
	o.Requester, o.Twin, o.Schema = c.Requester, c.Twin, c.Schema
	k := &o.known
	*k = check.Case{Call: &o.Call, Tool: h.policy.For(c), Facts: facts, Snapshot: &h.inForce}
	o.Class, o.Effects = k.Tool.ClassOf(facts)
	o.Undoable, o.whyNoUndo = whyNoUndo == "" && o.Class != call.Read, whyNoUndo
	k.Facts.Undoable = o.Undoable
	k.FindNeeds(h)
	if twin := h.twins[o.Twin]; twin != nil && !twin.Overdue(h.now) {
		switch o.RelationTo(twin, call.TwinTerms{Repeatable: k.Repeatable()}, h.now) {
		case call.Joins:
			o.joins = twin
		case call.Doubles:
			k.MayRepeat = check.SameArguments(twin)
		}
	}

	r, _ := check.Weigh(k, check.Judge(k), h) // a history in memory has no errors
	o.result, o.Verdict, o.By, o.Reason, o.Repeats, o.OverLimits = r, r.Verdict, r.By, r.Reason, r.Repeats, r.OverLimits
	switch {
	case o.joins != nil:
		o.Verdict, o.By, o.Reason, o.Repeats, o.OverLimits = call.Ask, o.joins.By, o.joins.Reason, "", o.joins.OverLimits
		o.Code = call.CodeApprovalPending
	case r.Refusal != nil:
		o.Verdict, o.Code, o.Reason = call.Deny, r.Refusal.Code, r.Refusal.Reason
	case r.Unanswered:
		o.Code = call.CodeApprovalPending
	}
	return o
}

// hold notes that a call waits until the given time, and then ends unsent.
func (h *history) hold(o *outcome, until time.Time) {
	if o.joins != nil {
		return
	}
	o.State, o.ExpiresAt = call.Pending, until
	for _, charge := range o.known.Needs.Charges {
		if charge.Known() && !slices.Contains(o.OverLimits, charge.Limit.Name) {
			h.budget(charge).take(charge.Amount, until)
		}
	}
	h.remember(o)
}

// send notes that a call left, and ended as succeeded or failed.
func (h *history) send(o *outcome, end call.State) {
	o.State, o.ChangedAt, o.ReceivedAt = end, h.now, h.now
	for _, charge := range o.known.Needs.Charges {
		if charge.Known() {
			h.budget(charge).take(charge.Amount, h.now.Add(time.Duration(charge.Limit.Per)))
		}
	}
	h.remember(o)
}

func (h *history) remember(o *outcome) {
	if key := o.known.Needs.OnceKey; key != "" {
		latest := holder{o.ID, o.State, o.ExpiresAt, h.keys[key].failed}
		if o.State == call.Failed {
			latest.failed = o.ID
		}
		h.keys[key] = latest
	}
	h.twins[o.Twin] = new(o.Call) // a copy, which lets go of the payloads
	if len(h.twins)+len(h.budgets) <= h.sweepAt {
		return
	}
	maps.DeleteFunc(h.twins, func(_ string, c *call.Call) bool {
		again := call.Call{Effects: c.Effects, RequestedAt: h.now}
		return c.Overdue(h.now) || again.RelationTo(c, call.TwinTerms{}, h.now) == call.Unrelated
	})
	maps.DeleteFunc(h.budgets, func(_ string, b *budget) bool { return b.used(h.now).Sign() == 0 })
	h.sweepAt = 2*(len(h.twins)+len(h.budgets)) + 1000
}

// A budget is a running total of the amounts that still count.
type budget struct {
	total   big.Rat
	amounts []amount // by until
}

type amount struct {
	value *big.Rat
	until time.Time
}

func (h *history) budget(charge policy.Charge) *budget {
	id := charge.Budget
	if h.budgets[id] == nil {
		h.budgets[id] = new(budget)
	}
	return h.budgets[id]
}

func (b *budget) take(value *big.Rat, until time.Time) {
	i, _ := slices.BinarySearchFunc(b.amounts, until, func(a amount, t time.Time) int { return a.until.Compare(t) })
	b.amounts = slices.Insert(b.amounts, i, amount{value, until})
	b.total.Add(&b.total, value)
}

func (b *budget) used(now time.Time) *big.Rat {
	if b == nil {
		return new(big.Rat)
	}
	for len(b.amounts) > 0 && !b.amounts[0].until.After(now) {
		b.total.Sub(&b.total, b.amounts[0].value)
		b.amounts = b.amounts[1:]
	}
	return new(big.Rat).Set(&b.total)
}
