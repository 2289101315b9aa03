// Package approval is the one service through which people decide on calls,
// and through which the gate checks that they did.
package approval

import (
	"errors"
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/store/statekey"
)

// A Case is a stored call with its payload, judged by today's policy. The
// payload has been checked against the call's digests, so what a person is
// shown from a Case is what they sign, and what the gate sends.
type Case struct {
	Call     *call.Call
	Payload  call.Payload
	Snapshot *authority.Snapshot
	Tool     *policy.Tool
	Preview  preview.Preview
	Facts    policy.Facts // as they were when the call was made, but for the time and who has been seen
	Decision check.Result
	DryRun   bool // it asks its tool to change nothing

	// UntoldOfSend is set by whatever shows the case to a person, if by then no approval would have sent it.
	UntoldOfSend bool

	reader      store.Reader // that it was loaded with; a transaction's serves only while that lasts
	store       string
	lacksCallID bool // today's policy names an argument for the id, and the stored call does not have it there
}

// Errors of Open.
var (
	ErrErased  = errors.New("the call's arguments have been erased")
	ErrAltered = errors.New("the stored call does not match its digests")
)

// A CutError is the ErrErased of a refused call that was too large to be kept whole.
type CutError struct{ Kept call.Payload }

func (e *CutError) Error() string {
	return fmt.Sprintf("the call was refused and had %s, so only the beginning of each argument was kept",
		phrase.Bytes(e.Kept.CutFrom))
}

func (e *CutError) Unwrap() error { return ErrErased }

// Open loads the payload of c and judges it under snapshot.
func Open(r store.Reader, snapshot *authority.Snapshot, c *call.Call) (*Case, error) {
	k, err := Load(r, snapshot, c)
	if err == nil {
		k.Decision = check.Judge(new(k.Checked()))
	}
	return k, err
}

// Load is Open without the Decision, for judging c under other policies.
func Load(r store.Reader, snapshot *authority.Snapshot, c *call.Call) (*Case, error) {
	stored, err := r.Request(c)
	if err != nil {
		return nil, err
	}
	k := &Case{Call: c, Snapshot: snapshot, Tool: snapshot.Policy.For(c), reader: r, store: r.Key.Public()}
	if stored == nil && c.Disproved { // its payloads may have gone while it was resolved, and it has to be resolved again
		k.Facts = check.NewFacts(c, k.Tool, nil, k.Preview, &k.Payload.Paths, call.Now())
		return k, nil
	}
	if stored == nil {
		return nil, ErrErased
	}
	k.Payload, err = call.DecodePayload(stored)
	if err != nil {
		return nil, ErrAltered
	}
	if k.Payload.CutFrom > 0 {
		return nil, &CutError{k.Payload}
	}
	shown := preview.Stored(k.Payload)
	arguments, err := wire.DecodeObject(k.Payload.Arguments())
	if err != nil || !matches(r.Key, c, k.Payload, shown) {
		return nil, ErrAltered
	}
	if name := k.Tool.CallID; name != "" {
		k.lacksCallID = arguments[name] != c.ID
		if !k.lacksCallID {
			delete(arguments, name) // it was judged without
		}
	}
	k.Preview, k.Facts = shown, check.NewFacts(c, k.Tool, arguments, shown, &k.Payload.Paths, call.Now())
	k.Facts.Seen, k.Facts.Guards = r.Seen(c, k.Facts.Now), k.Payload.Guards
	k.DryRun = asksForDryRun(r, k)
	return k, nil
}

// Checked returns the case as the checks take it.
func (k *Case) Checked() check.Case {
	today := *k.Call
	today.Class, today.Effects = k.Tool.ClassOf(k.Facts)
	return check.Case{Call: &today, Earlier: k.Call, Tool: k.Tool, Facts: k.Facts, Snapshot: k.Snapshot, LacksCallID: k.lacksCallID}
}

// Matches reports whether a payload is the one that c's digests stand for.
func Matches(key statekey.Digester, c *call.Call, payload call.Payload) bool {
	shown := preview.Stored(payload)
	return (payload.Preview == nil) == (shown.Raw == nil) && matches(key, c, payload, shown)
}

func matches(key statekey.Digester, c *call.Call, payload call.Payload, shown preview.Preview) bool {
	return key.Digest(c.ID, payload.Arguments()) == c.ArgumentsDigest && payload.Params.Text("name") == c.Tool &&
		(c.PreviewDigest == "" && shown.Failed() || shown.Digest(key, c.ID) == c.PreviewDigest)
}

// Objection returns the change of policy, trust or pins that ends a waiting
// call, if there has been one. A change that asks no more of it is none.
func (k *Case) Objection() *call.Refusal {
	if refusal := k.Decision.Refusal; refusal != nil && !refusal.Temporary() {
		return refusal
	}
	if k.Decision.Verdict == call.Ask && slices.ContainsFunc(k.Decision.Demands, k.asksMore) {
		return call.Refuse(call.CodePolicyChanged, "the policy changed, and now asks for other approvers")
	}
	return nil
}

// asksMore reports whether meeting what was demanded at first could fall short of today.
func (k *Case) asksMore(today config.Demand) bool {
	needed := k.need(call.Demand(today)).Who()
	return !slices.ContainsFunc(k.Call.Demands, func(first call.Demand) bool {
		outsider := func(who string) bool { return !slices.Contains(needed, who) }
		return first.Quorum >= today.Quorum && !slices.ContainsFunc(k.need(first).Who(), outsider)
	})
}

func (k *Case) need(d call.Demand) Need { return NeedOf(k.Snapshot.File, config.Demand(d), k.Call.For) }

// demands are today's. If today's policy would not ask at all, it has no say
// in who answers, and the demands that the call was held under stand.
func (k *Case) demands() []call.Demand {
	if removal := k.Snapshot.Removed(k.Call.Server, k.Call.Revision); removal != nil {
		return k.demandsBefore(removal)
	}
	if k.Decision.Verdict != call.Ask && len(k.Call.Demands) > 0 {
		return k.Call.Demands
	}
	return Demands(k.Decision.Decision)
}

// Demands returns a decision's demands as a call holds them.
func Demands(d policy.Decision) (demands []call.Demand) {
	for _, demand := range d.Demands {
		demands = append(demands, call.Demand(demand))
	}
	return demands
}
