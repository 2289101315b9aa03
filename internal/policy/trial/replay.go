package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// A Replay is what an edit would do to the calls that a store has retained. It holds no payloads.
type Replay struct {
	Replayed  int      `json:"replayed"`
	Loosened  int      `json:"loosened"`
	Tightened int      `json:"tightened"`
	Changes   []Change `json:"changes"` // loosened ones first, each kind oldest first

	// The calls that could not be replayed.
	Reads   int `json:"reads"` // within the retention period; they passed, and so kept no arguments
	Erased  int `json:"erased"`
	Lacking int `json:"lacking_facts"` // a policy needs a preview or roots that were not kept with them
	Altered int `json:"altered"`       // they do not match their digests

	CutShort   bool `json:"cut_short"` // Reads is then too low
	NotReached int  `json:"not_reached"`

	Stopped int `json:"-"` // of the loosened; see Change
}

// LetThrough counts the loosened calls that nothing beside the policy refused.
func (replay *Replay) LetThrough() int { return replay.Loosened - replay.Stopped }

// A Change is a call to which the two policies give different verdicts.
type Change struct {
	ID          string     `json:"id"`
	RequestedAt time.Time  `json:"requested_at"`
	Server      string     `json:"server"`
	Tool        string     `json:"tool"`
	Agent       string     `json:"agent"`
	Shown       wire.Value `json:"shown,omitzero"`
	Loosened    bool       `json:"loosened"`
	Before      Ruling     `json:"before"`
	After       Ruling     `json:"after"`
	Stopped     bool       `json:"-"` // it was refused for a cause that holds for an allowed call too
}

// A Ruling is a verdict and what is behind it.
type Ruling struct {
	Verdict call.Verdict `json:"verdict"`
	By      []string     `json:"by"`
}

var strictness = map[call.Verdict]int{call.Allow: 0, call.Ask: 1, call.Deny: 2}

// Compare judges each retained call under the policy in force and under the
// edited one, and lists up to most changes. It stops early if ctx ends.
func Compare(ctx context.Context, r store.Reader, inForce *authority.Snapshot, edited *policy.Policy, most int) (*Replay, error) {
	stored, retained, err := r.CallCounts()
	if err != nil {
		return nil, err
	}
	replay, altered, err := judgeTwice(ctx, r, inForce, edited, most, func(*call.Call) bool { return true })
	if err != nil {
		return nil, err
	}
	replay.Erased, replay.Altered = stored-retained, altered
	if replay.CutShort {
		replay.NotReached = max(0, retained-replay.Replayed-replay.Lacking-altered)
		return replay, nil
	}
	return replay, replay.countReads(ctx, r, inForce.Policy.File)
}

// CompareAmong is Compare for somebody who may see only some calls. No other is judged or counted,
// since the count for a condition of their choosing would tell them what is in it.
func CompareAmong(
	ctx context.Context, r store.Reader, inForce *authority.Snapshot, edited *policy.Policy, most int,
	sees func(*call.Call) bool,
) (*Replay, error) {
	replay, _, err := judgeTwice(ctx, r, inForce, edited, most, sees)
	return replay, err
}

func judgeTwice(
	ctx context.Context, r store.Reader, inForce *authority.Snapshot, edited *policy.Policy, most int,
	sees func(*call.Call) bool,
) (replay *Replay, altered int, err error) {
	replay = new(Replay)
	before, after := newHistory(inForce.Policy), newHistory(edited)
	var loosened, tightened []Change
	altered, err = eachRetained(ctx, r, inForce, func(k *approval.Case) bool {
		if !sees(k.Call) {
			return true
		}
		was, lackedBefore := before.rejudge(r, k)
		is, lackedAfter := after.rejudge(r, k)
		before.follow(was, k.Call)
		after.follow(is, k.Call)
		if lackedBefore != "" || lackedAfter != "" {
			replay.Lacking++
			return true
		}
		replay.Replayed++
		if was.Verdict == is.Verdict {
			return true
		}
		c := k.Call
		change := Change{c.ID, c.RequestedAt, c.Server, c.Tool, c.Agent, c.Shown,
			strictness[is.Verdict] < strictness[was.Verdict], Ruling{was.Verdict, was.By}, Ruling{is.Verdict, is.By},
			refusedEvenIfAllowed(c)}
		list, count := &tightened, &replay.Tightened
		if change.Loosened {
			list, count = &loosened, &replay.Loosened
		}
		if change.Loosened && change.Stopped {
			replay.Stopped++
		}
		*count++
		if *count <= most {
			*list = append(*list, change)
		}
		return true
	})
	replay.Changes = slices.Concat(loosened, tightened[:min(len(tightened), most-len(loosened))])
	replay.CutShort = ctx.Err() != nil
	return replay, altered, err
}

// countReads goes back only as far as other calls are retained, and not through the whole log.
func (replay *Replay) countReads(ctx context.Context, r store.Reader, file *config.File) error {
	since := call.Now().Add(-cmp.Or(time.Duration(file.Retention.Details), config.DefaultRetention))
	return r.VisitRecords(math.MaxInt64, math.MaxInt, func(_ int64, line []byte) bool {
		if audit.TimeOf(line).Before(since) {
			return false
		}
		if string(audit.EventOf(line)) == audit.Read {
			replay.Reads++
		}
		replay.CutShort = ctx.Err() != nil
		return !replay.CutShort
	})
}

// eachRetained visits the retained calls, oldest first, until visit returns
// false or ctx ends. It holds the payloads of one at a time.
func eachRetained(ctx context.Context, r store.Reader, inForce *authority.Snapshot, visit func(*approval.Case) (more bool)) (altered int, err error) {
	const page = 500
	for after := int64(0); ; {
		calls, err := r.RetainedCalls(after, page)
		if err != nil {
			return altered, err
		}
		for _, c := range calls {
			after = c.Seq
			if ctx.Err() != nil {
				return altered, nil
			}
			switch k, err := approval.Load(r, inForce, c); {
			case errors.Is(err, approval.ErrErased): // just now
			case errors.Is(err, approval.ErrAltered):
				altered++
			case err != nil:
				return altered, err
			case !visit(k):
				return altered, nil
			}
		}
		if len(calls) < page {
			return altered, nil
		}
	}
}

// ExplainRetained judges a real call under the edited policy, as Compare does.
func ExplainRetained(ctx context.Context, r store.Reader, inForce *authority.Snapshot, edited *policy.Policy, c *call.Call) (*Explanation, error) {
	k, err := approval.Load(r, inForce, c)
	if err != nil {
		return nil, err
	}
	h := newHistory(edited)
	if _, err := eachRetained(ctx, r, inForce, func(earlier *approval.Case) bool {
		if earlier.Call.Seq >= c.Seq {
			return false
		}
		o, _ := h.rejudge(r, earlier)
		h.follow(o, earlier.Call)
		return true
	}); err != nil {
		return nil, err
	}
	o, lacked := h.rejudge(r, k)
	if lacked != "" {
		return nil, fmt.Errorf("the file needs %s that the call was not stored with; describe the call with `writehold policy explain %s.%s`", lacked, c.Server, c.Tool)
	}
	e := h.explain(o)
	e.Recorded = c
	return e, nil
}

// rejudge judges a stored call on the facts of its time, and names any that
// this policy needs but that were not kept.
func (h *history) rejudge(r store.Reader, k *approval.Case) (o *outcome, lacked string) {
	c := *k.Call
	tool, labels := h.policy.For(&c), slices.DeleteFunc(slices.Clone(c.Labels), h.noLongerBrought)
	facts := check.NewFacts(k.Call, tool, k.Facts.Args, k.Preview, &k.Payload.Paths, c.RequestedAt)
	facts.Seen, facts.Guards = r.Seen(k.Call, c.RequestedAt), k.Facts.Guards
	facts.Labels = func() ([]call.Label, bool) { return labels.Names(), true }
	facts.Roots = func() ([]string, bool) {
		roots, known := k.Facts.Roots()
		if !known {
			lacked = "roots"
		}
		return roots, known
	}
	c.Class, c.Effects = tool.ClassOf(facts)
	if tool.NeedsPreview(c.Class) && (c.PreviewDigest == "" || !sameRead(tool.Preview, k.Tool.Preview)) {
		lacked = "a preview"
	}
	if !tool.Checked(&c) {
		facts.Guards.Check = call.Opinion{}
	}
	o = h.judge(&c, facts)
	return o, lacked
}

func sameRead(a, b *config.Preview) bool {
	return b != nil && a.Tool == b.Tool && a.Pick == b.Pick && a.Take == b.Take && maps.Equal(a.Args, b.Args)
}

// noLongerBrought reports a label that its tool no longer returns.
func (h *history) noLongerBrought(l call.RunLabel) bool {
	server, name := h.policy.File.Split(l.Tool)
	lookUp := h.policy.Tool
	if config.NamesMethod(name) {
		lookUp = h.policy.Method
	}
	return !slices.Contains(lookUp(server, name).Returns, l.Label)
}

// follow notes what would have become of a call: people and the server are
// taken to answer as they did.
func (h *history) follow(o *outcome, real *call.Call) {
	switch {
	case o.Verdict == call.Deny, refusedBesidePolicy(real), real.State == call.NotSent, real.TrueState() == call.NotHappened:
	case real.State == call.Failed:
		h.send(o, call.Failed)
	case o.Verdict == call.Allow, real.State.Sent():
		h.send(o, call.Succeeded)
	case real.State.Waiting():
		h.hold(o, real.Deadline())
	default:
		h.hold(o, real.ChangedAt)
	}
}

// refusedEvenIfAllowed is refusedBesidePolicy without the refusals that only a call that asks can meet.
func refusedEvenIfAllowed(c *call.Call) bool {
	return refusedBesidePolicy(c) && c.Code != call.CodeRejected
}

// refusedBesidePolicy reports whether c was denied for a cause that no edit would have removed, such as a freeze.
func refusedBesidePolicy(c *call.Call) bool {
	switch c.Code {
	case call.CodePolicyDenied, call.CodeGuardrail, call.CodeAutonomyExceeded, call.CodeLimitExceeded, call.CodeDuplicate:
		return false
	}
	return c.State == call.Denied
}
