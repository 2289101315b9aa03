package inbox

import (
	"errors"
	"fmt"
	"strings"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy/narrow"
	"github.com/writehold/writehold/internal/policy/trial"
	"github.com/writehold/writehold/internal/setup"
)

// An alwaysPage proposes the rule under which a held call would have passed.
type alwaysPage struct {
	*Detail
	When     string // the person's own condition, if they have written one
	MayWrite bool
	Proposal *narrow.Proposal
	Problem  string // why there is no proposal
	Edit     *policyEdit
	Revision string // that signing would put in force

	Replay    *trial.Replay
	CountsAll bool       // and not only the calls that the person may see
	Loosened  []loosened // those that the person may see
}

type loosened struct {
	approval.Summary
	This    bool
	Concern *trial.Concern // nil for an ordinary call
}

// allowable reports whether a rule could have let pass a call that waits for the person.
func (s *server) allowable(d *Detail) bool {
	if d.Case == nil || d.State != call.Pending || !d.Decides {
		return false
	}
	_, err := narrow.Propose(s.Store, d.Case, "")
	return err == nil
}

func (s *server) proposeRule(v *visit, d *Detail, when string) *alwaysPage {
	p := &alwaysPage{Detail: d, When: strings.TrimSpace(when)}
	if d.Case == nil {
		p.Problem = approval.ErrErased.Error()
		return p
	}
	proposal, err := narrow.Propose(s.Store, d.Case, p.When)
	if err != nil {
		p.Problem = err.Error()
		return p
	}
	var command []string
	if p.When == "" && proposal.Rule.Despite == nil {
		command = []string{"policy", "allow", d.ID}
	}
	p.Proposal, p.Edit = proposal, s.showEdit(v, setup.RuleEdit(proposal.Rule, proposal.Comment), command...)
	p.Revision = p.Edit.revision()
	return p
}

// Condition is what the rule's field holds.
func (p *alwaysPage) Condition() string {
	if p.When == "" && p.Proposal != nil {
		return p.Proposal.Rule.When
	}
	return p.When
}

// Approves reports whether signing the rule also answers the call. A risk is accepted only on the call's own page.
func (p *alwaysPage) Approves() bool {
	return p.Decides && p.State == call.Pending && !p.Signed && !p.NeedsSecondStep()
}

func (s *server) alwaysPage(v *visit) (string, any, error) {
	d, err := s.open(v, v.PathValue("id"))
	if err != nil {
		return "", nil, err
	}
	d.layOut(nil)
	d.Like, err = s.like(v, d.Call)
	if err != nil {
		return "", nil, err
	}
	when := v.URL.Query().Get("when")
	if !v.Admin {
		when = ""
	}
	p := s.proposeRule(v, d, when)
	p.MayWrite = v.Admin && (p.Proposal != nil || p.When != "")
	if p.Proposal == nil {
		return "always", p, nil
	}
	// Whoever signs has the store at hand, and must know all that the rule does, as apply tells them.
	p.CountsAll = v.SeesAll() || p.Revision != ""
	counts := func(c *call.Call) bool { return p.CountsAll || v.Sees(c) }
	p.Replay, err = setup.ChangeTo(p.Proposal.File, v.Snapshot).Replay(v.Context(), s.Store.Reader, counts)
	if err != nil {
		return "", nil, fmt.Errorf("the retained calls could not be replayed: %w", err)
	}
	for _, change := range p.Replay.Changes {
		if c, err := s.Store.Call(change.ID); err == nil && change.Loosened && !change.Stopped && v.Sees(c) {
			row := loosened{approval.Summarize(c), c.ID == d.ID, change.Concern}
			s.Describe(&s.descriptions, &row.Summary)
			p.Loosened = append(p.Loosened, row)
		}
	}
	return "always", p, nil
}

// alwaysAllow signs the rule that the page showed, and then approves the call that it was made from.
func (s *server) alwaysAllow(v *visit) (string, error) {
	d, err := s.reopen(v, v.PostForm.Get("call"))
	if err != nil {
		return "", err
	}
	p := s.proposeRule(v, d, v.PostForm.Get("when"))
	switch {
	case p.Proposal != nil && p.Edit.Barred != "":
		return "", errors.New(p.Edit.Barred)
	case p.Proposal == nil || p.Revision != v.PostForm.Get("revision"):
		return "", errNotAsShown
	case p.Proposal.Rule.Despite != nil && !v.PostForm.Has("despite"):
		return "", errors.New("tick the box about untrusted content first; nothing was signed")
	}
	err = p.Edit.change.Sign(s.Service, v.signer)
	done := "The rule " + p.Proposal.Rule.Name + " is in force." + p.Edit.change.EndedText()
	if short, ok := errors.AsType[*authority.Shortfall](err); ok {
		done = fmt.Sprintf("The rule is in the policy file, which is not yet in force: %v.", short)
	} else if err != nil {
		return "", err
	}
	if !p.Approves() || !v.PostForm.Has("approves") { // the button must have said so too
		return done, nil
	}
	// The call is the one that was shown, but it is now judged under another revision.
	d, err = s.open(v, d.ID)
	if err != nil || d.Case == nil {
		return done, err
	}
	answer := approval.Answer{Verdict: approval.Approve}
	if err := s.DecideAll([]*approval.Case{d.Case}, v.signer, answer, nil); err != nil {
		return done, err
	}
	approved, err := s.tell(v, answer, d.Case)
	return strings.TrimSpace(done + " " + approved), err
}
