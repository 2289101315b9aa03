package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/store/statekey"
)

// patience is how long a laptop waits for an answer that the gateway is not holding back.
const patience = 20 * time.Second

// A Link is a laptop's side of the protocol.
type Link struct {
	Key  *statekey.Key
	HTTP *http.Client
}

// NewClient returns a client that trusts the PEM certificates in ca besides the system's.
func NewClient(ca string) *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = web.AlsoTrusting(ca)
	return &http.Client{Transport: transport, CheckRedirect: web.NoRedirect}
}

// Join enrols the laptop, whose log stands at head, and completes the terms. Their Gateway and Machine must be set.
// The company's key is taken on the word of TLS this once.
func (l Link) Join(ctx context.Context, terms *authority.Terms, token string, head Head) (authority.Envelope, error) {
	asked := &request{Machine: terms.Machine, After: head}
	answer, message, err := l.post(ctx, terms.Gateway+JoinPath, token, asked)
	if err == nil {
		terms.Company, terms.Laptop, terms.Person = answer.Key, idOf(asked.Store), answer.Person
	}
	return message, err
}

// ask returns an answer that the company has signed for this very request.
func (l Link) ask(ctx context.Context, m *authority.Membership, asked *request) (*Answer, authority.Envelope, error) {
	answer, message, err := l.post(ctx, m.Gateway+SyncPath, "", asked)
	if err == nil {
		_, err = m.Open(message)
	}
	return answer, message, err
}

func (l Link) post(ctx context.Context, to, token string, asked *request) (*Answer, authority.Envelope, error) {
	wait := patience
	if asked.Seen != 0 {
		wait += maxHold
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	asked.Store, asked.Key, asked.Nonce = l.Key.Public(), authority.KeyInForce(l.Key), rand.Text()
	header := http.Header{"Content-Type": {"text/plain; charset=utf-8"}}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	response, err := web.Do(ctx, l.HTTP, http.MethodPost, to, header, enclose(l.Key, authority.FromLaptop, asked))
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return nil, "", fmt.Errorf("%w; give the company's certificate authority to `writehold join` with --ca", err)
	} else if err != nil {
		return nil, "", fmt.Errorf("no answer came from the gateway: %w", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 4*maxMessage))
	if err != nil {
		return nil, "", fmt.Errorf("the gateway's answer was cut off: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		return nil, "", &Refusal{response.StatusCode, reasonIn(response, body)}
	}
	message, answer := authority.Envelope(body), new(Answer)
	if json.Unmarshal(message.Message(), answer) != nil || answer.Nonce != asked.Nonce {
		return nil, "", errors.New("what came back is no answer to this request; is that the address of `writehold serve`?")
	}
	return answer, message, nil
}

// reasonIn reads a refusal, which may be a proxy's and is not signed. It is only ever shown.
func reasonIn(response *http.Response, body []byte) string {
	reason := wire.ObjectOf(body).Object("error").Text("message") // of the check of a token
	if web.HasType(response.Header, "text/plain") {
		reason = strings.TrimSpace(string(body))
	}
	if status := response.StatusCode; status == http.StatusNotFound || status == http.StatusMethodNotAllowed {
		reason = "no fleet is served there; is that the address of a `writehold serve` of this version?"
	}
	return escape.Line(phrase.Clip(cmp.Or(reason, "the gateway answered "+response.Status), maxText))
}

// A Side is what a laptop gives the protocol.
type Side interface {
	// Membership returns the latest, also if the laptop has left it.
	Membership() (*authority.Membership, error)
	Obey(orders authority.Envelope) error
	// Records returns those after a place, or after the nearest one that the log has.
	Records(after int64) (Batch, error)
	Report() Report
}

// A Batch is some of a laptop's log.
type Batch struct {
	After   Head
	Records []wire.Value
	More    bool
	Fault   string // why the log cannot be read, in place of all else
}

// maxRounds bounds one Sync, whatever the gateway answers. The next goes on from there.
const maxRounds = 2000

// Sync takes the company's orders, and sends all that the company lacks. It returns the last answer,
// and how many records were taken. With report set, a report goes even if none is due.
func (l Link) Sync(ctx context.Context, side Side, report bool) (answer *Answer, sent int64, err error) {
	asked := &request{}
	for range maxRounds {
		answer, err = l.exchange(ctx, side, asked)
		if err != nil {
			return nil, sent, err
		}
		if n := int64(len(asked.Records)); answer.Has.Seq >= asked.After.Seq+n {
			sent += n
		}
		report = report || answer.ReportDue && asked.Turn == ""
		asked, err = next(side, answer, report, asked.Turn != "" && !asked.more)
		if asked == nil {
			break
		}
		report = false
	}
	return answer, sent, err
}

// exchange makes one request, and obeys its answer.
func (l Link) exchange(ctx context.Context, side Side, asked *request) (*Answer, error) {
	m, err := side.Membership()
	if err != nil {
		return nil, err
	}
	answer, orders, err := l.ask(ctx, m, asked)
	if err == nil {
		err = side.Obey(orders)
	}
	if err == nil && answer.Removed {
		person := escape.Line(answer.Person)
		err = refuse(http.StatusForbidden, "the company has removed %s, whose laptop this is, so its baseline and "+
			"freezes stay as they are here; to end them, run `writehold leave`", person)
	}
	return answer, err
}

// next returns what there is to tell a company that has given this answer, or nil.
// Once it has caught up, records that are being written meanwhile wait for another time.
func next(side Side, answer *Answer, report, caughtUp bool) (*request, error) {
	batch, err := side.Records(answer.Has.Seq)
	if err != nil {
		return nil, err
	}
	m, err := side.Membership() // afterwards, so that the record of leaving never goes without that word
	if err != nil || m.Left && answer.Heard.Left {
		return nil, err
	}
	asked := &request{Turn: answer.Turn, After: batch.After, Records: batch.Records, Fault: batch.Fault, more: batch.More}
	asked.Word = Word{m.Orders.Digest(), problemOf(m, answer), m.Left && !batch.More}
	if report {
		asked.Report = encode(side.Report())
	}
	news := len(batch.Records) > 0 && !caughtUp || batch.After != answer.Has
	if batch.Fault != "" {
		news = phrase.Clip(batch.Fault, maxText) != answer.Fault
	}
	if !news && !report && asked.Word == answer.Heard {
		return nil, nil
	}
	return asked, nil
}

// problemOf says why a laptop does not apply the baseline that it has been offered, if it does not.
func problemOf(m *authority.Membership, offered *Answer) string {
	switch err := m.Baseline().Err(); {
	case m.Left:
	case err != nil:
		return "every call that it bears on is denied: " + err.Error()
	case offered.Baseline != m.Orders.Baseline:
		return "the gateway offers an older baseline than the one in force, which stays; " +
			"after a restore, the next revision that the company's admins apply counts as newer"
	}
	return ""
}
