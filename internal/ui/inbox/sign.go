package inbox

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/authority/passkey"
	"github.com/writehold/writehold/internal/authority/signature"
)

// An action is what a form asks for. It returns what to tell the person, even if it also fails.
type action func(v *visit, signer signature.Signer) (done string, err error)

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
func (s *server) perform(act action) func(http.ResponseWriter, *visit) {
	return func(w http.ResponseWriter, v *visit) {
		if err := v.ParseForm(); err != nil {
			http.Error(w, "The form is malformed or too large.", http.StatusBadRequest)
			return
		}
		w.Header().Set("X-Accel-Buffering", "no") // a proxy must pass each prompt on at once
		signer := signature.Signer{Approver: v.Name, Key: browserKey{&s.prompts, w, v}}
		if v.key != nil {
			signer.Key = v.key
		}
		done, err := act(v, signer)
		result := outcome{Done: done}
		if err != nil {
			result.Error = sentence(err.Error())
		}
		reply(w, result)
	}
}

// prompts are those that wait for their answer.
type prompts struct{ waiting sync.Map } // ticket -> chan passkey.Assertion

// answer needs no session: the ticket went only to the browser that has one.
func (p *prompts) answer(w http.ResponseWriter, r *http.Request) {
	var a answer
	err := json.UnmarshalRead(r.Body, &a)
	waiter, ok := p.waiting.LoadAndDelete(a.Ticket)
	if err != nil || !ok {
		http.Error(w, "Nothing waits for that signature any more. Try again.", http.StatusGone)
		return
	}
	waiter.(chan passkey.Assertion) <- a.Assertion
}

// A browserKey signs by asking the passkey at the other end of a request.
type browserKey struct {
	prompts *prompts
	w       http.ResponseWriter
	visit   *visit
}

func (k browserKey) Sign(statement string) (string, error) {
	ticket, answered := rand.Text(), make(chan passkey.Assertion, 1)
	k.prompts.waiting.Store(ticket, answered)
	defer k.prompts.waiting.Delete(ticket)
	reply(k.w, prompt{ticket, passkey.Challenge(statement), k.visit.passkey})
	if err := http.NewResponseController(k.w).Flush(); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(k.visit.Context(), challengeLife)
	defer cancel()
	select {
	case assertion := <-answered:
		return assertion.Armor(), nil
	case <-ctx.Done():
		return "", errors.New("the passkey did not answer")
	}
}
