package inbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority/passkey"
	"github.com/writehold/writehold/internal/call"
)

// An action is what a form asks for. It returns what to tell the person, even if it also fails.
type action func(*visit) (done string, err error)

// doneUnless ends an action that is done wholly or not at all.
func doneUnless(err error, done string) (string, error) {
	if err != nil {
		return "", err
	}
	return done, nil
}

// A prompt asks the browser to have a passkey sign.
type prompt struct {
	Ticket    string `json:"ticket"`
	Challenge []byte `json:"challenge"`
	Passkey   []byte `json:"passkey,omitzero"` // which; any will do to sign in
}

// An answer is the browser's to a prompt.
type answer struct {
	Ticket    string            `json:"ticket"`
	Assertion passkey.Assertion `json:"assertion"`
}

// An outcome ends an action's reply.
type outcome struct {
	Done  string `json:"done"`
	Error string `json:"error"`
}

// perform runs an action. Its reply is lines of JSON: a prompt for each
// signature that a passkey must make, and then the outcome.
func (act action) perform(v *visit) {
	if err := v.ParseForm(); err != nil {
		http.Error(v.w, "The form is malformed or too large.", http.StatusBadRequest)
		return
	}
	v.w.Header().Set("X-Accel-Buffering", "no") // a proxy must pass each prompt on at once
	done, err := act(v)
	result := outcome{Done: done}
	if err != nil {
		result.Error = sentence(err.Error())
	}
	reply(v.w, result)
}

// takeAssertion needs no session: the ticket went only to the browser that has one.
func (s *server) takeAssertion(w http.ResponseWriter, r *http.Request) {
	var a answer
	err := json.UnmarshalRead(r.Body, &a)
	waiter, ok := s.prompts.LoadAndDelete(a.Ticket)
	if err != nil || !ok {
		http.Error(w, "Nothing waits for that signature any more. Try again.", http.StatusGone)
		return
	}
	waiter.(chan passkey.Assertion) <- a.Assertion
}

// A browserKey signs by asking the passkey at the other end of a request.
type browserKey struct {
	prompts *sync.Map
	*visit
}

func (k browserKey) Sign(statement string) (string, error) {
	ticket, answered := rand.Text(), make(chan passkey.Assertion, 1)
	k.prompts.Store(ticket, answered)
	defer k.prompts.Delete(ticket)
	reply(k.w, prompt{ticket, passkey.Challenge(statement), k.passkey})
	if err := http.NewResponseController(k.w).Flush(); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(k.Context(), challengeLife)
	defer cancel()
	select {
	case assertion := <-answered:
		return assertion.Armor(), nil
	case <-ctx.Done():
		return "", errors.New("the passkey did not answer")
	}
}

// decide gives one answer to each call of a form, each under its own signature.
// It stops at the first that fails.
func (s *server) decide(v *visit) (done string, err error) {
	form := v.PostForm
	answer := approval.Answer{Verdict: approval.Verdict(form.Get("verdict")), Reason: strings.TrimSpace(form.Get("reason"))}
	answer.Send = form.Has("send") && answer.Verdict == approval.Approve
	switch calls := form["call"]; {
	case answer.Verdict == approval.Reject && answer.Reason == "":
		return "", errors.New("say why, so that the agent can change course")
	case len(calls) == 0 || len(calls) > maxTogether:
		return "", fmt.Errorf("decide from 1 to %d calls at once", maxTogether)
	}
	if answer.Verdict == approval.Approve && len(form["call"]) > 1 {
		if err := s.allAccepted(v, form["call"]); err != nil {
			return "", err
		}
	}
	for i, shown := range form["call"] {
		d, err := s.reopen(v, shown)
		if err != nil {
			return done, err
		}
		said, err := s.answer(v, d, answer)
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

// allAccepted keeps a box that was not ticked from stopping several approvals halfway.
func (s *server) allAccepted(v *visit, calls []string) error {
	for _, shown := range calls {
		if d, err := s.reopen(v, shown); err == nil && d.unaccepted(v) != nil { // any other error shows in its turn
			return d.unaccepted(v)
		}
	}
	return nil
}

// unaccepted refuses an approval whose second step is missing.
func (d *Detail) unaccepted(v *visit) error {
	if !d.NeedsSecondStep() || slices.Contains(v.PostForm["risks"], d.ID) {
		return nil
	}
	return errors.New("a risky call needs its box ticked, under its risks; nothing was signed")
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

func (s *server) answer(v *visit, d *Detail, answer approval.Answer) (done string, err error) {
	// Decide checks these too, but only after the passkey has been troubled.
	if err := errors.Join(approval.Takes(d.Call, answer.Verdict), d.Case.Permits(v.Member, answer.Verdict)); err != nil {
		return "", err
	}
	if err := d.unaccepted(v); err != nil && answer.Verdict == approval.Approve {
		return "", err
	}
	c, tally, err := s.Decide(d.Case, v.signer, answer)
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
