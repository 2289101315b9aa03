package inbox

import (
	"errors"
	"fmt"
	"strings"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
)

// decide gives one answer to each call of a form, each under its own signature.
// It stops at the first that fails.
func (s *server) decide(v *visit, signer signature.Signer) (done string, err error) {
	form := v.PostForm
	answer := approval.Answer{Verdict: approval.Verdict(form.Get("verdict")), Reason: strings.TrimSpace(form.Get("reason"))}
	answer.Send = form.Has("send") && answer.Verdict == approval.Approve
	switch calls := form["call"]; {
	case answer.Verdict == approval.Reject && answer.Reason == "":
		return "", errors.New("say why, so that the agent can change course")
	case len(calls) == 0 || len(calls) > maxTogether:
		return "", fmt.Errorf("decide from 1 to %d calls at once", maxTogether)
	}
	for i, shown := range form["call"] {
		d, err := s.reopen(v, shown)
		if err != nil {
			return done, err
		}
		said, err := s.answer(v, d, signer, answer)
		if err != nil {
			return done, err
		}
		done = said
		if len(form["call"]) > 1 {
			done = fmt.Sprintf("Signed %d of %d.", i+1, len(form["call"]))
		}
	}
	return done, nil
}

var errNotAsShown = errors.New("this has changed since the page showed it, so nothing was signed for it; look at it again")

// reopen returns the call that a form names by its id and stamp, if it is still as it was shown.
func (s *server) reopen(v *visit, shown string) (*Detail, error) {
	id, stamp, _ := strings.Cut(shown, ".")
	d, err := s.open(v, id)
	switch {
	case err != nil:
		return nil, err
	case d.Case == nil:
		return nil, approval.ErrErased
	case d.Stamp != stamp:
		return nil, errNotAsShown
	}
	return d, nil
}

func (s *server) answer(v *visit, d *Detail, signer signature.Signer, answer approval.Answer) (done string, err error) {
	// Decide checks these too, but only after the passkey has been troubled.
	if err := errors.Join(approval.Takes(d.Call, answer.Verdict), d.Case.Permits(v.Member, answer.Verdict)); err != nil {
		return "", err
	}
	c, tally, err := s.Decide(d.Case, signer, answer)
	switch {
	case err != nil:
		return "", err
	case c.State == call.Pending:
		return "Signed. It waits for another approver.", nil
	case c.State == call.Approved && (tally.Send || approval.Summarize(c).AgentWaiting):
		return "Approved. It is being sent.", nil
	case c.State == call.Approved:
		return "Approved. It is sent when the agent comes back for it.", nil
	case answer.Verdict == approval.Reject:
		return stateWords(string(c.State)) + ". Nothing was sent, and the agent is told why.", nil
	}
	return "Recorded: " + strings.ToLower(stateWords(string(c.State))) + ".", nil
}
