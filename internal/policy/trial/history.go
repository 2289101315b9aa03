// Package trial judges calls under a policy without sending them: an author's
// cases, one call in detail, or the calls that a store has retained.
//
// Every verdict comes from the functions that the gate calls. This package only
// remembers, in place of the store, what earlier calls have used up.
package trial

import (
	"crypto/sha256"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy"
)

// A history is what the calls so far have left behind, under one policy.
type history struct {
	policy  *policy.Policy
	now     time.Time
	budgets map[digest]*budget
	keys    map[digest]holder
	twins   map[string]*call.Call // the latest of each, by call.Twin
	sweepAt int                   // how many budgets and twins there may be before the spent ones are dropped
}

// A digest stands for a key, which may be long.
type digest [sha256.Size]byte

func digestOf(parts ...string) digest { return sha256.Sum256([]byte(strings.Join(parts, "\x00"))) }

// A holder is the call that has a once_per key.
type holder struct {
	id     string
	state  call.State
	until  time.Time // if it is waiting
	failed string    // the latest call that had the key and failed, if any
}

func newHistory(p *policy.Policy) *history {
	return &history{policy: p, budgets: map[digest]*budget{}, keys: map[digest]holder{}, twins: map[string]*call.Call{}}
}

// An outcome is a judged call.
type outcome struct {
	call.Call
	tool     *policy.Tool
	facts    policy.Facts
	decision policy.Decision
	charges  []policy.Charge
	used     []*big.Rat // of each charge's budget, before this call
	onceKey  string
	joins    *call.Call // the waiting twin whose fate it shares
}

// judge takes a call down the gate's path, from the rules to the verdict. Of c
// it uses the id, server, tool and twin.
func (h *history) judge(c *call.Call, facts policy.Facts) *outcome {
	if facts.Now.After(h.now) {
		h.now = facts.Now
	}
	o := &outcome{Call: call.Call{ID: c.ID, Server: c.Server, Tool: c.Tool, RequestedAt: h.now}, tool: h.policy.Tool(c.Server, c.Tool), facts: facts}
	o.Twin, o.decision = c.Twin, o.tool.Decide(facts)
	o.Class, o.Effects = o.tool.ClassOf(facts.Args)
	o.Verdict, o.By, o.Reason = o.decision.Verdict, o.decision.By, o.decision.Reason
	o.onceKey, _ = o.tool.OnceKey(facts)
	over := h.weigh(o)

	refusal := o.decision.Denial()
	h.meetTwin(o)
	if o.joins != nil {
		o.Verdict, o.By, o.Reason, o.OverLimits, refusal = call.Ask, o.joins.By, o.joins.Reason, o.joins.OverLimits, nil
	} else if refusal == nil {
		var reasons []string
		refusal, reasons = policy.Tighten(&o.Call, h.holderOf(o), over)
		o.Reason = strings.TrimSpace(o.Reason + " " + strings.Join(reasons, " "))
	}
	if refusal != nil {
		o.Verdict, o.Code, o.Reason = call.Deny, refusal.Code, refusal.Reason
	} else if o.Verdict == call.Ask {
		o.Code = call.CodeApprovalPending
	}
	return o
}

// weigh returns the charges that do not fit.
func (h *history) weigh(o *outcome) (over []policy.Charge) {
	o.charges = o.tool.Charges(o.facts)
	for _, charge := range o.charges {
		used := h.budgets[digestOf(charge.Budget)].used(h.now)
		o.used = append(o.used, used)
		if !charge.Fits(used) {
			over = append(over, charge)
		}
	}
	return over
}

func (h *history) meetTwin(o *outcome) {
	twin := h.twins[o.Twin]
	if twin == nil || twin.Overdue(h.now) {
		return
	}
	switch o.RelationTo(twin, call.TwinTerms{Repeatable: o.tool.Repeatable}, h.now) {
	case call.Joins:
		o.joins = twin
	case call.Doubles:
		policy.Raise(&o.Call, policy.ByTwin)
	}
}

func (h *history) holderOf(o *outcome) *call.Call {
	switch first := h.keys[digestOf(o.onceKey)]; {
	case first.state.Sent(), h.now.Before(first.until):
		return &call.Call{ID: first.id, State: first.state}
	case first.failed != "":
		return &call.Call{ID: first.failed, State: call.Failed}
	}
	return nil
}

// hold notes that a call waits until the given time, and then ends unsent.
func (h *history) hold(o *outcome, until time.Time) {
	if o.joins != nil {
		return
	}
	o.State, o.ExpiresAt = call.Pending, until
	for i, charge := range o.charges {
		if charge.Fits(o.used[i]) {
			h.budget(charge).take(charge.Amount, until)
		}
	}
	h.remember(o)
}

// send notes that a call left, and ended as succeeded or failed.
func (h *history) send(o *outcome, end call.State) {
	o.State, o.ChangedAt, o.ReceivedAt = end, h.now, h.now
	for _, charge := range o.charges {
		if charge.Known() {
			h.budget(charge).take(charge.Amount, h.now.Add(time.Duration(charge.Limit.Per)))
		}
	}
	h.remember(o)
}

func (h *history) remember(o *outcome) {
	if o.onceKey != "" {
		key := digestOf(o.onceKey)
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
	maps.DeleteFunc(h.budgets, func(_ digest, b *budget) bool { return b.used(h.now).Sign() == 0 })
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
	id := digestOf(charge.Budget)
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
