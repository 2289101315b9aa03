package trial

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// A Replay is what an edit would do to the calls that a store has retained.
// Its summaries and risks are payload.
type Replay struct {
	Replayed  int      `json:"replayed"`
	Loosened  int      `json:"loosened"`
	Tightened int      `json:"tightened"`
	Concerns  int      `json:"concerns"` // how many of the loosened have one
	Changes   []Change `json:"changes"`  // those of concern, the other loosened ones, and the rest; each oldest first

	// The calls that could not be replayed.
	Reads   int `json:"reads"` // of agents, within the retention period; they passed, and so kept only a note
	Erased  int `json:"erased"`
	Lacking int `json:"lacking_facts"` // a policy needs a preview or roots that were not kept with them
	Altered int `json:"altered"`       // they do not match their digests
	Cut     int `json:"cut"`           // they were refused, and too large to be kept whole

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
	Summary     string     `json:"summary,omitzero"` // empty if Shown says it all
	Concern     *Concern   `json:"concern,omitzero"` // only of a call that the edit would allow
	Shown       wire.Value `json:"shown,omitzero"`
	Loosened    bool       `json:"loosened"`
	Before      Ruling     `json:"before"`
	After       Ruling     `json:"after"`
	Stopped     bool       `json:"-"` // it was refused for a cause that holds for an allowed call too
}

// rank is the change's place in a list.
func (c Change) rank() int {
	switch {
	case c.Concern != nil:
		return slices.Index(gravestFirst, c.Concern.Kind)
	case c.Loosened:
		return len(gravestFirst)
	}
	return len(gravestFirst) + 1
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
		replay.NotReached = max(0, retained-replay.Replayed-replay.Lacking-replay.Cut-altered)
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

// overtime is how long a replay that has run out of time goes on looking for calls of concern.
const overtime = 2 * time.Second

func judgeTwice(
	ctx context.Context, r store.Reader, inForce *authority.Snapshot, edited *policy.Policy, most int,
	sees func(*call.Call) bool,
) (replay *Replay, altered int, err error) {
	// Observing ends by itself, and would hide what a rule does. See newlyObserved.
	before, beforeErr := policy.CompileUnder(inForce.Policy.File.WithoutObserve(), inForce.Policy.Baseline)
	after, afterErr := policy.CompileUnder(edited.File.WithoutObserve(), inForce.Policy.Baseline)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return nil, 0, err
	}
	c := comparison{Reader: r, before: newHistory(before), after: newHistory(after), most: most}
	c.inForce, c.edited = inForce.Policy.File, edited.File
	w := walk{Reader: r, inForce: inForce, wanted: sees}
	err = w.each(ctx, c.add)
	c.CutShort = ctx.Err() != nil
	if err == nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		// The newest calls are reached last, and what was rejected today matters most to whoever signs.
		w.wanted = func(one *call.Call) bool {
			concern, err := recordedConcern(r, one)
			return (concern != nil || err != nil) && sees(one)
		}
		longer, cancel := context.WithTimeout(context.WithoutCancel(ctx), overtime)
		defer cancel()
		err = w.each(longer, c.add)
	}
	c.Changes = slices.Concat(c.ranked[:]...)
	c.Changes = c.Changes[:min(most, len(c.Changes))]
	c.Replay.Cut = w.cut
	return &c.Replay, w.altered, err
}

// A comparison is a replay under way.
type comparison struct {
	Replay
	store.Reader
	before, after   *history
	inForce, edited *config.File // with what they observe
	most            int
	ranked          [5][]Change // by Change.rank
}

func (c *comparison) add(k *approval.Case) (err error) {
	real := k.Call
	was, lackedBefore := c.before.rejudge(c.Reader, k)
	is, lackedAfter := c.after.rejudge(c.Reader, k)
	if c.newlyObserved(was, is) {
		is.Verdict, is.By = call.Allow, []string{call.ByObserve}
	}
	c.before.follow(was, real)
	c.after.follow(is, real)
	if lackedBefore != "" || lackedAfter != "" {
		c.Lacking++
		return nil
	}
	c.Replayed++
	if was.Verdict == is.Verdict {
		return nil
	}
	change := Change{
		ID: real.ID, RequestedAt: real.RequestedAt, Server: real.Server, Tool: real.Tool, Agent: real.Agent,
		Shown: real.Shown, Before: Ruling{was.Verdict, was.By}, After: Ruling{is.Verdict, is.By},
		Loosened: strictness[is.Verdict] < strictness[was.Verdict], Stopped: refusedEvenIfAllowed(real),
	}
	k.Facts.Memo = was.known.Facts.Memo // so that it is not parsed again
	if change.Loosened && is.Verdict == call.Allow {
		change.Concern, err = ConcernOf(c.Reader, k)
	}
	c.count(change)
	if list := &c.ranked[change.rank()]; len(*list) < c.most {
		change.Summary = summaryOf(k)
		*list = append(*list, change)
	}
	return err
}

// newlyObserved reports whether the edit lets a call pass as observed, at a time when the policy in force stops it.
// An edit does that by observing for longer, and also by taking away a rule that held the call.
func (c *comparison) newlyObserved(was, is *outcome) bool {
	until := c.edited.ObservedUntil(is.Server)
	if was.Verdict == call.Allow || !until.After(call.Now()) || !is.wouldBeObserved() {
		return false
	}
	return until.After(c.inForce.ObservedUntil(is.Server)) || !was.wouldBeObserved()
}

func (o *outcome) wouldBeObserved() bool {
	return o.Verdict == call.Ask && o.known.Tool.WouldObserve(&o.result.Decision, o.known.Facts)
}

// summaryOf leaves out wording, such as a memo. It is private, and seldom what a rule turns on.
func summaryOf(k *approval.Case) string {
	k.Tool.Text(k.Facts) // which has to see every argument
	c, facts := *k.Call, k.Facts
	c.Scope, facts.Args = nil, maps.Clone(facts.Args)
	maps.DeleteFunc(facts.Args, func(name string, _ any) bool { return grant.NamesWording(name) })
	return k.Tool.Gist(&c, facts)
}

func (replay *Replay) count(change Change) {
	if !change.Loosened {
		replay.Tightened++
		return
	}
	replay.Loosened++
	if change.Stopped {
		replay.Stopped++
	}
	if change.Concern != nil {
		replay.Concerns++
	}
}

// countReads goes back only as far as other calls are retained, and not through the whole log.
func (replay *Replay) countReads(ctx context.Context, r store.Reader, file *config.File) error {
	since := call.Now().Add(-cmp.Or(time.Duration(file.Retention.Details), config.DefaultRetention))
	return r.VisitRecords(math.MaxInt64, math.MaxInt, func(_ int64, line []byte) bool {
		if audit.TimeOf(line).Before(since) {
			return false
		}
		isOwn := bytes.Contains(line, []byte(`"preview_of":"`)) || bytes.Contains(line, []byte(`"probe_of":"`))
		if string(audit.EventOf(line)) == audit.Read && !isOwn {
			replay.Reads++
		}
		replay.CutShort = ctx.Err() != nil
		return !replay.CutShort
	})
}

// ExplainRetained judges a real call under the edited policy, as Compare does.
func ExplainRetained(ctx context.Context, r store.Reader, inForce *authority.Snapshot, edited *policy.Policy, c *call.Call) (*Explanation, error) {
	k, err := approval.Load(r, inForce, c)
	if err != nil {
		return nil, err
	}
	h := newHistory(edited)
	w := walk{Reader: r, inForce: inForce}
	if err := w.each(ctx, func(earlier *approval.Case) error {
		if earlier.Call.Seq >= c.Seq {
			return errEnough
		}
		o, _ := h.rejudge(r, earlier)
		h.follow(o, earlier.Call)
		return nil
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
	facts.Launch = func() (policy.Launch, bool) { return k.Snapshot.LaunchOf(k.Call, k.Facts.Args) }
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
	o = h.judge(&c, facts, whyNoUndoOfStored(tool, facts, k))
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
