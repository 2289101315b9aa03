package grant

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/store"
)

// The bounds of an exception.
const (
	maxException = 24 * time.Hour
	maxReason    = 1000
)

// An Exception makes a grant one that allows nothing: it lifts deny rules to an
// ask, for one run. Such a grant has no bounds and no count of uses.
type Exception struct {
	Run     string          `json:"run_id"`
	Rules   []string        `json:"rules"`
	Reason  string          `json:"reason"`
	Demands []config.Demand `json:"demands"` // of the call that the signers were shown, once lifted
}

// DraftException returns the exception for a denied call, to be shown and then
// signed. If others have begun to sign the same one, it returns theirs.
func (s Service) DraftException(k *approval.Case, reason string, lasts time.Duration) (*View, error) {
	c, checked, reason := k.Call, k.Checked(), strings.TrimSpace(reason)
	checked.Facts.Guards.Lifted = k.Decision.Excepted
	lifted := check.Judge(&checked)
	switch {
	case reason == "" || len(reason) > maxReason:
		return nil, fmt.Errorf("an exception needs a written reason of at most %d bytes; give it with --reason", maxReason)
	case lasts <= 0 || lasts > maxException:
		return nil, fmt.Errorf("an exception lasts for some time, and at most %s; for longer, change the rule", config.Duration(maxException))
	case c.Code != call.CodePolicyDenied:
		return nil, fmt.Errorf("an exception is made from a call that a rule denied, and call %s is not one", c.ID)
	case lifted.Verdict == call.Deny:
		return nil, fmt.Errorf("no exception can be made: the call is denied by %s, and only a rule that has `exceptions: true` and did not fail can be lifted", call.ByText(lifted.By[0]))
	case lifted.Excepted == nil:
		return nil, errors.New("no exception is needed: the policy in force does not deny this call")
	case !k.Snapshot.Pinned(c.Server, c.Tool, c.ToolDigest):
		return nil, errors.New("no exception can be made: the tool's definition is no longer accepted")
	}
	open, err := s.List()
	if err != nil {
		return nil, err
	}
	for _, v := range open {
		if v.State == Unsigned && v.From == c.ID && v.Exception != nil && v.Exception.Reason == reason && v.ExpiresAt.Sub(v.MadeAt) == lasts {
			return v, nil
		}
	}
	terms := termsFrom(k, lasts)
	terms.Exception = &Exception{Run: c.RunID, Rules: lifted.Excepted, Reason: reason, Demands: lifted.Demands}
	return terms.view(k.Snapshot, nil, history{}), nil
}

// Exceptions returns the live exceptions for a call's run that are signed by the
// people who would have to approve that call, whatever their own terms demand.
func (f *Finder) Exceptions(r store.Reader, snapshot *authority.Snapshot, ask Ask) (found []*Valid, err error) {
	open, err := f.openFor(r, snapshot, ask.Call)
	if err != nil {
		return nil, err
	}
	for _, g := range open {
		if g.Exception == nil || g.Exception.Run != ask.Call.RunID || !g.stands || !g.isFor(ask.Call) {
			continue
		}
		ask.Facts.Guards.Lifted = g.Exception.Rules
		live, err := g.Live(r, call.Now())
		if err != nil {
			return nil, err
		}
		if live && approval.TallyOf(snapshot.File, slices.Concat(g.Exception.Demands, ask.Tool.Decide(ask.Facts).Demands), g.For, g.Approvers).Met() {
			found = append(found, g)
		}
	}
	return found, nil
}

// Live reports whether the grant has neither ended nor expired.
func (t Terms) Live(r store.Reader, now time.Time) (bool, error) {
	h, err := t.history(r)
	return err == nil && t.open(h, now), err
}

// Lifted returns the rules that the exceptions lift, sorted.
func Lifted(exceptions []*Valid) (rules []string) {
	for _, g := range exceptions {
		rules = append(rules, g.Exception.Rules...)
	}
	slices.Sort(rules)
	return slices.Compact(rules)
}

func (v *View) describeException() []Row {
	e := v.Exception
	return []Row{
		{"Lifts", fmt.Sprintf("rule %s from deny to ask, for calls to %s.%s, until %s", strings.Join(e.Rules, " and "), v.Server, v.Tool, phrase.Time(v.ExpiresAt))},
		{"For", fmt.Sprintf("%s, for %s, in run %s; each call still needs an approval", v.Agent, v.For, e.Run)},
		{"Reason", e.Reason},
	}
}

// Extent says how much of the grant is used.
func (v *View) Extent() string {
	if v.Exception != nil {
		return "exception"
	}
	return fmt.Sprintf("%d of %d", v.Used, v.Uses)
}

// Brief says in a few words what the grant is limited to.
func (v *View) Brief() string {
	if e := v.Exception; e != nil {
		return fmt.Sprintf("lifts %s in run %s", strings.Join(e.Rules, ", "), e.Run)
	}
	return v.Bounds.Brief()
}
