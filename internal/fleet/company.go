package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// maxHold is how long a laptop's request waits for new orders. It is less than proxies wait for an answer.
const maxHold = 25 * time.Second

// A Company is a gateway's side of its fleet.
type Company struct {
	Store     *store.Store
	Authority *authority.Authority
}

// A Refusal is a gateway's answer that is no Answer.
type Refusal struct {
	Status int
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }

func refuse(status int, format string, args ...any) error {
	return &Refusal{status, fmt.Sprintf(format, args...)}
}

// ServeJoin enrols the laptop of the person whose token the request has.
func (c Company) ServeJoin(w http.ResponseWriter, r *http.Request) { c.serve(w, r, c.join) }

// ServeSync answers a laptop that has joined. It checks for itself who asks.
func (c Company) ServeSync(w http.ResponseWriter, r *http.Request) { c.serve(w, r, c.sync) }

type exchange func(context.Context, authority.Envelope, *request, *authority.Snapshot) (*row, error)

func (c Company) serve(w http.ResponseWriter, r *http.Request, handle exchange) {
	answer, err := c.answer(w, r, handle)
	if refusal, refused := errors.AsType[*Refusal](err); refused {
		http.Error(w, refusal.Reason, refusal.Status)
	} else if err != nil {
		http.Error(w, "the gateway's store cannot be used; try again later", http.StatusServiceUnavailable)
	} else {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Write(enclose(c.Store.Key, authority.FromCompany, answer))
	}
}

func (c Company) answer(w http.ResponseWriter, r *http.Request, handle exchange) (*Answer, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessage))
	if errors.Is(err, budget.ErrMemory) {
		return nil, refuse(http.StatusServiceUnavailable, "%s", budget.Explain(err))
	}
	if err != nil {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the request is cut off, or over %d bytes", maxMessage)
	}
	message, asked := authority.Envelope(body), new(request)
	if json.Unmarshal(message.Message(), asked) != nil || len(asked.Nonce) > maxText {
		return nil, refuse(http.StatusBadRequest, "this is for `writehold join` and `writehold sync`")
	}
	snapshot, err := c.Authority.Refresh()
	if err != nil {
		return nil, err
	}
	l, err := handle(r.Context(), message, asked, snapshot)
	if err == nil {
		snapshot, err = c.Authority.Current() // the request may have waited
	}
	if err != nil {
		return nil, err
	}
	answer := l.answer(snapshot)
	answer.Nonce, answer.Laptop, answer.Key = asked.Nonce, l.ID, authority.KeyInForce(c.Store.Key)
	return answer, nil
}

func (l *row) answer(snapshot *authority.Snapshot) *Answer {
	if l.isRemoved(snapshot) {
		return &Answer{Orders: snapshot.OrdersForLeaver(l.Person), Person: l.Person, Removed: true}
	}
	return &Answer{
		Orders: snapshot.OrdersFor(l.Person), Epoch: snapshot.Epoch, Person: l.Person,
		Turn: l.Turn, Has: Head{l.Records, l.Hash}, Heard: Word{l.Baseline, l.Problem, !l.LeftAt.IsZero()},
		Fault: l.Fault, ReportDue: call.Now().Sub(l.ReportedAt) > Heartbeat-2*maxHold,
	}
}

func (c Company) join(
	ctx context.Context, message authority.Envelope, asked *request, snapshot *authority.Snapshot,
) (l *row, err error) {
	caller := bearer.From(ctx)
	agent, listed := snapshot.File.Agents[caller.Agent]
	switch _, issuer := caller.Subject(); {
	case issuer == "" && (!listed || agent.Token == "" || agent.For == ""):
		return nil, refuse(http.StatusForbidden,
			"that token names no person; an admin makes one with `writehold agent add NAME --for PERSON`")
	case asked.Store == c.Store.Key.Public():
		return nil, refuse(http.StatusForbidden, "a gateway cannot join itself; give the laptop's store with --state")
	case CheckMachine(asked.Machine) != nil:
		return nil, refuse(http.StatusBadRequest, "%v", CheckMachine(asked.Machine))
	}
	err = c.Store.Update(func(tx *store.Tx) error {
		l, err = rowOf(tx.Reader, idOf(asked.Store))
		if err != nil {
			return err
		}
		l = cmp.Or(l, &row{Laptop: Laptop{ID: idOf(asked.Store)}, Key: authority.StoreKey{Public: asked.Store}})
		if err := l.verify(message, asked); err != nil {
			return err
		}
		// What it did before it joined, or while it had left, is not the company's.
		if l.JoinedAt.IsZero() || !l.LeftAt.IsZero() || !l.RemovedAt.IsZero() {
			l.Records, l.Hash, l.JoinedAt = asked.After.Seq, phrase.Clip(asked.After.Hash, maxText), tx.Now
		}
		l.Machine, l.Person, l.LeftAt, l.RemovedAt = asked.Machine, caller.For, time.Time{}, time.Time{}
		joined := l.record(audit.LaptopJoined, fmt.Sprintf("its log is followed from record %d", l.Records+1))
		joined.Agent = caller.Agent
		return l.put(tx, joined)
	})
	return l, err
}

// CheckMachine refuses a name that would not read as one in a list.
func CheckMachine(name string) error {
	if strings.TrimSpace(name) == "" || len(name) > 100 || strings.ContainsFunc(name, escape.Hidden) {
		return errors.New("a machine's name is 1 to 100 bytes of plain text; give one with --machine")
	}
	return nil
}

// verify also moves on to the laptop's newest key.
func (l *row) verify(message authority.Envelope, asked *request) (err error) {
	l.Key, err = message.Verify(authority.FromLaptop, l.Key, asked.Key)
	if err != nil {
		return refuse(http.StatusUnauthorized, "the request is not signed by this laptop's key")
	}
	return nil
}

// member returns the laptop that has signed a request.
func member(r store.Reader, message authority.Envelope, asked *request) (*row, error) {
	l, err := rowOf(r, idOf(asked.Store))
	if err != nil {
		return nil, err
	}
	if l == nil {
		return nil, refuse(http.StatusUnauthorized, "the company does not know this laptop; run `writehold join` again")
	}
	return l, l.verify(message, asked)
}

func (c Company) sync(
	ctx context.Context, message authority.Envelope, asked *request, snapshot *authority.Snapshot,
) (*row, error) {
	l, err := member(c.Store.Reader, message, asked)
	switch {
	case err != nil || l.isRemoved(snapshot):
		return l, err
	case asked.Turn == l.Turn:
		return c.take(l, asked)
	case asked.Seen != snapshot.Epoch:
		return l, nil
	}
	if err := c.awaitChange(ctx, snapshot); err != nil {
		return nil, err
	}
	return member(c.Store.Reader, message, asked)
}

func (c Company) awaitChange(ctx context.Context, seen *authority.Snapshot) error {
	ctx, cancel := context.WithTimeout(ctx, maxHold)
	defer cancel()
	for {
		changed := c.Store.Changed()
		if now, err := c.Authority.Current(); err != nil || now.Epoch != seen.Epoch || ctx.Err() != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// take stores a laptop's records and its new place in one transaction. A crash leaves both or neither.
func (c Company) take(signer *row, asked *request) (l *row, err error) {
	records, last, err := signer.follow(asked.After, asked.Records)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	err = c.Store.Update(func(tx *store.Tx) error {
		l, err = rowOf(tx.Reader, signer.ID)
		if l == nil {
			return cmp.Or(err, refuse(http.StatusUnauthorized, "the company has forgotten this laptop"))
		}
		if l.Turn != asked.Turn { // another of its processes was first, or this request has been here before
			return nil
		}
		fault := phrase.Clip(asked.Fault, maxText)
		if fault == "" {
			fault = divergence(Head{l.Records, l.Hash}, asked.After)
			l.Records, l.Hash = last.Seq, phrase.Clip(last.Hash, maxText)
		} else {
			records = nil
		}
		if fault != "" && (fault != l.Fault || asked.Fault == "") {
			l.Fault, records = fault, append([]*audit.Record{l.record(audit.LaptopFault, fault)}, records...)
		}
		if asked.Left && l.LeftAt.IsZero() {
			l.LeftAt, records = tx.Now, append(records, l.record(audit.LaptopLeft, ""))
		} else if !asked.Left {
			l.LeftAt = time.Time{}
		}
		l.Key, l.Baseline, l.Problem = signer.Key, phrase.Clip(asked.Baseline, maxText), phrase.Clip(asked.Problem, maxText)
		l.takeReport(asked.Report, tx.Now)
		return l.put(tx, records...)
	})
	return l, err
}

// takeReport keeps the last report in place of one that cannot be used.
func (l *row) takeReport(text []byte, now time.Time) {
	var report Report
	if text != nil && len(text) <= maxReport && json.Unmarshal(text, &report) == nil {
		l.Report, l.ReportedAt = report, now
	}
}

// put stores a laptop that has just been heard from, and ends its turn.
func (l *row) put(tx *store.Tx, records ...*audit.Record) error {
	l.HeardAt, l.Forgotten = tx.Now, false
	return l.keep(tx, records...)
}

func (l *row) keep(tx *store.Tx, records ...*audit.Record) error {
	l.Turn = rand.Text()
	for _, r := range records {
		if err := tx.Record(r); err != nil {
			return err
		}
	}
	return tx.PutLaptop(l.ID, encode(l))
}

// RemoveLaptops has the gateway refuse some people's laptops from now on, and returns those that it did not before.
// They keep the baseline and the freezes that they have, and hear only of a freeze of their person.
func RemoveLaptops(s *store.Store, is func(person string) bool) (removed []Laptop, err error) {
	err = s.Update(func(tx *store.Tx) error {
		all, err := Laptops(tx.Reader)
		for _, laptop := range all {
			if !is(laptop.Person) || !laptop.RemovedAt.IsZero() {
				continue
			}
			l, err := rowOf(tx.Reader, laptop.ID)
			if err != nil {
				return err
			}
			l.RemovedAt = tx.Now
			if err := l.keep(tx, l.record(audit.LaptopRemoved, "")); err != nil {
				return err
			}
			removed = append(removed, l.Laptop)
		}
		return err
	})
	return removed, err
}
