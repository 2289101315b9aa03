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
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority/passkey"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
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
	Stay  bool   `json:"stay,omitzero"` // there is more to read, so the page does not go on to the next thing
	Next  string `json:"next,omitzero"` // the page to go on to, whatever the form says
}

// errStay ends an action that has been done, and whose result the person has yet to see.
var errStay = errors.New("stay on the page")

// leadTo ends an action that has been done, and goes on at that address.
type leadTo string

func (address leadTo) Error() string { return "go on to " + string(address) }

// perform runs an action. Its reply is lines of JSON: a prompt if
// a passkey must sign, and then the outcome.
func (act action) perform(v *visit) {
	if err := v.ParseForm(); err != nil {
		http.Error(v.w, "The form is malformed or too large.", http.StatusBadRequest)
		return
	}
	v.w.Header().Set("X-Accel-Buffering", "no") // a proxy must pass each prompt on at once
	done, err := act(v)
	next, leads := errors.AsType[leadTo](err)
	result := outcome{Done: done, Stay: errors.Is(err, errStay), Next: string(next)}
	if err != nil && !result.Stay && !leads {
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
	assertion, err := k.ask(passkey.Challenge(statement))
	return assertion.Armor(), err
}

// SignAll makes it a signature.BatchKey.
func (k browserKey) SignAll(statements []string) ([]string, error) {
	return passkey.SignAll(statements, k.ask)
}

func (k browserKey) ask(challenge []byte) (none passkey.Assertion, err error) {
	ticket, answered := rand.Text(), make(chan passkey.Assertion, 1)
	k.prompts.Store(ticket, answered)
	defer k.prompts.Delete(ticket)
	reply(k.w, prompt{ticket, challenge, k.passkey})
	if err := http.NewResponseController(k.w).Flush(); err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(k.Context(), challengeLife)
	defer cancel()
	select {
	case assertion := <-answered:
		return assertion, nil
	case <-ctx.Done():
		return none, errors.New("the passkey did not answer, so nothing was signed")
	}
}

// decide gives one answer to all the calls of a form, or to none.
func (s *server) decide(v *visit) (done string, err error) {
	form := v.PostForm
	answer := approval.Answer{Verdict: approval.Verdict(form.Get("verdict")), Send: form.Has("send")}
	answer.Reason = strings.TrimSpace(form.Get("reason"))
	switch calls := form["call"]; {
	case answer.Verdict == approval.Reject && answer.Reason == "":
		return "", errors.New("say why, so that the agent can change course")
	case len(calls) == 0 || len(calls) > approval.MaxTogether:
		return "", fmt.Errorf("decide from 1 to %d calls at once", approval.MaxTogether)
	}
	var cases []*approval.Case
	for _, shown := range form["call"] {
		d, err := s.reopen(v, shown)
		if err == nil {
			err = d.takes(v, answer.Verdict)
		}
		if err != nil && len(form["call"]) > 1 {
			id, _, _ := strings.Cut(shown, ".")
			err = approval.NothingSigned(id, err)
		}
		if err != nil {
			return "", err
		}
		cases = append(cases, d.Case)
	}
	if err := s.DecideAll(cases, v.signer, answer, nil); err != nil {
		return "", err
	}
	s.sendUndos(v, cases)
	return s.tell(v, answer, cases...)
}

// takes returns why the person cannot give a verdict on the call, if they cannot.
// The service checks most of this too, but only after the passkey has been troubled.
func (d *Detail) takes(v *visit, verdict approval.Verdict) error {
	err := errors.Join(approval.Takes(d.Call, verdict), d.Case.Permits(v.Member, verdict))
	if err == nil && verdict == approval.Approve {
		return d.unaccepted(v)
	}
	return err
}

// outcomePatience is how long an answer waits for the outcomes of its calls. The page shows any that come later.
const outcomePatience = 5 * time.Second

// maxNamed is how many of the calls that were answered together are named.
const maxNamed = 4

// tell says what has become of calls that have just been given an answer. It fails if an approved one went wrong.
func (s *server) tell(v *visit, answer approval.Answer, cases ...*approval.Case) (done string, err error) {
	var ids []string
	for _, k := range cases {
		ids = append(ids, k.Call.ID)
	}
	views, err := s.FollowAll(v.Context(), ids, outcomePatience)
	if err != nil {
		return "", err
	}
	// The page may have gone on to another call by the time this is read, so it names its own.
	signed := "Signed for " + count(len(views), "call") + ": " + phrase.List(ids, maxNamed, "more") + "."
	became := approval.Outcomes(views)
	if len(views) == 1 {
		answer.Seat = cases[0].SeatOf(v.Member)
		deed := answer.Plain().Deed(v.Name, cases[0].Call, views[0].State)
		signed = escape.Line(cases[0].Row().Label()) + ": " + sentence(deed.String())
		became = escape.Line(views[0].Standing.String())
	}
	var unfinished error
	for _, view := range views {
		switch {
		case answer.Verdict != approval.Approve, view.Standing.Fine():
		case view.Standing.Fate == approval.FateUnderway:
			unfinished = errStay
		default:
			return signed, errors.New(became)
		}
	}
	return signed + " " + became, unfinished
}

// unaccepted refuses an approval whose second step is missing.
func (d *Detail) unaccepted(v *visit) error {
	if !d.NeedsSecondStep() || slices.Contains(v.PostForm["risks"], d.ID) {
		return nil
	}
	return errors.New("a risky call needs its box ticked, under its risks, before anything is signed")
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
