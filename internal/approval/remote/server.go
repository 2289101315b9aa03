package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/store"
)

// maxRequest has room for approval.MaxTogether decisions, each with its reason.
const maxRequest = 256 << 10

type server struct {
	approval.Service
	origin string
}

// Handler serves the API, with those operations. Origin is the gateway's public address; if it is empty,
// whatever mounts the handler must have checked the request's own host.
func Handler(service approval.Service, origin string, operations ...Offered) http.Handler {
	s, mux := server{service, origin}, http.NewServeMux()
	mux.HandleFunc("GET "+Prefix+"calls", s.answer(Members, maxRequest, s.pending))
	mux.HandleFunc("GET "+Prefix+"calls/{id}", s.answer(Members, maxRequest, s.show))
	mux.HandleFunc("POST "+Prefix+"calls/{id}/decision", s.answer(Approvers, maxRequest, s.decide))
	mux.HandleFunc("POST "+Prefix+"decisions", s.answer(Approvers, maxRequest, s.decideAll))
	for _, operation := range operations {
		operation.mount(mux, s)
	}
	return mux
}

// A request is one from somebody who has the role that it needs.
type request struct {
	approval.Access
	ctx   context.Context
	id    string
	query url.Values
	body  []byte
}

func (s server) answer(role Role, limit int64, handle func(request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var answer any
		signed, status, err := s.authenticate(w, r, role, limit)
		if err == nil {
			answer, err = handle(signed)
			if write, streams := answer.(stream); streams {
				write.to(w, r)
				return
			}
			if errors.Is(err, approval.ErrHidden) {
				status = http.StatusNotFound
			} else if _, is := errors.AsType[forbidden](err); is {
				status = http.StatusForbidden
			} else if err != nil {
				status = http.StatusUnprocessableEntity
			}
		}
		if err != nil {
			answer = failure{err.Error()}
		}
		if status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", scheme)
		}
		body, _ := json.Marshal(answer, lenient) // a client takes what is cut short for garbled
		web.Reply(w, status, packed(w, r, body))
	}
}

var errStore = errors.New("the gateway's store cannot be used; see `writehold status` there")

func (s server) authenticate(
	w http.ResponseWriter, r *http.Request, role Role, limit int64,
) (signed request, status int, err error) {
	p, ok := parseProof(r.Header.Get("Authorization"))
	if !ok && !role.keyless {
		return signed, http.StatusUnauthorized, errors.New("this is for approvers, who sign each request with their key; no token opens it")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if errors.Is(err, budget.ErrMemory) {
		return signed, http.StatusServiceUnavailable, errors.New(budget.Explain(err))
	}
	if err != nil {
		return signed, http.StatusRequestEntityTooLarge, fmt.Errorf("the request is cut off, or over the limit of %d bytes", limit)
	}
	snapshot, err := s.Authority.Refresh()
	if err != nil {
		return signed, http.StatusServiceUnavailable, errStore
	}
	if role.keyless {
		return request{Access: s.Access(snapshot, config.Member{}, ""), ctx: r.Context(), body: body}, http.StatusOK, nil
	}
	_, host, _ := strings.Cut(s.origin, "://")
	host = cmp.Or(host, r.Host)
	name, listed := snapshot.File.Keyholder(p.Key)
	signedFor := func(host string) bool {
		statement := p.statement(r.Method, host, r.URL.RequestURI(), body)
		return listed && signature.Signature{Armored: p.Signature}.Verify(p.Key, statement) == nil
	}
	if !signedFor(host) {
		// Not even localhost stands for 127.0.0.1: another program may listen at ::1, and pass requests on.
		if signedFor(r.Host) {
			return signed, http.StatusUnauthorized, fmt.Errorf("this gateway takes signed requests only at "+
				"its own address; use --gateway %s, or give `writehold serve` another with --public-url", s.origin)
		}
		return signed, http.StatusUnauthorized, fmt.Errorf("that is not the key of an approver or auditor "+
			"in the policy in force, or it did not sign this request for %s", host)
	}
	if call.Now().Sub(time.Unix(p.Time, 0)).Abs() > approval.MaxSkew {
		return signed, http.StatusUnauthorized, fmt.Errorf("the request was not signed within %s of the gateway's time; check your clock", approval.MaxSkew)
	}
	var first bool
	err = s.Store.Update(func(tx *store.Tx) (err error) {
		// The mark outlasts the window on either side, even if replicas' clocks differ.
		first, err = tx.SetMark(tx.MarkOf("request", p.Key, p.Nonce), 5*approval.MaxSkew)
		return err
	})
	switch {
	case err != nil:
		return signed, http.StatusServiceUnavailable, errStore
	case !first:
		return signed, http.StatusUnauthorized, errors.New("that request has been made before")
	}
	s.Store.Sweep() // if this fails, so will deciding, and that is reported
	access := s.Access(snapshot, snapshot.Keyholder(name), approval.ViaKey)
	if err := cmp.Or(snapshot.LockedOut(access.Member), role.Check(access)); err != nil {
		return signed, http.StatusForbidden, err
	}
	return request{access, r.Context(), r.PathValue("id"), r.URL.Query(), body}, http.StatusOK, nil
}

func (s server) pending(r request) (any, error) {
	open, err := r.OpenCalls()
	return s.Listed(open, approval.NewSearch(r.query.Get("search"))), err
}

// maxPatience is less than proxies wait for an answer.
const maxPatience = 50 * time.Second

// await does the waiting that a request asks for, and returns the call as it then stands.
func (s server) await(r request, view *approval.View) (*approval.View, error) {
	if patience, err := time.ParseDuration(r.query.Get("follow")); err == nil {
		return s.Follow(r.ctx, view.ID, min(patience, maxPatience))
	}
	if patience, err := time.ParseDuration(r.query.Get("look")); err == nil {
		return s.ViewAfterLook(r.ctx, view, min(patience, maxPatience))
	}
	return view, nil
}

func (s server) show(r request) (any, error) {
	view, err := r.View(r.id)
	if err == nil {
		view, err = s.await(r, view)
	}
	if err != nil {
		return nil, err
	}
	shown := Shown{View: view, Salt: s.Store.Key.Salt(view.ID), Store: s.Store.Key.Public(), Approver: r.Name}
	if view.Case != nil {
		params := wire.Object{{Name: "name", Value: wire.String(view.Tool)}, {Name: "arguments", Value: view.Arguments}}
		payload := call.Payload{Params: params}
		view.Case.Preview.KeepIn(&payload)
		shown.Payload, shown.Seat = payload.Encode(), view.Case.SeatOf(r.Member)
		view.Arguments, view.Preview = nil, nil
	}
	return shown, nil
}

func (s server) decide(r request) (any, error) {
	var d decision
	if json.Unmarshal(r.body, &d) != nil {
		return nil, errors.New("that is not a decision")
	}
	signed, err := r.submission(r.id, d)
	if err != nil {
		return nil, err
	}
	c, tally, err := s.Submit(signed)
	if err != nil {
		return nil, err
	}
	return Outcome{approval.Summarize(c), tally.Needs, tally.Send}, nil
}

// submission returns the approver's decision as the service takes it, if they may see the call.
func (r request) submission(prefix string, d decision) (approval.Submission, error) {
	view, err := r.View(prefix)
	if err != nil {
		return approval.Submission{}, err
	}
	signed := store.Decision{Statement: d.Statement, Signature: signature.Signature{Approver: r.Name, Armored: d.Signature}}
	return approval.Submission{ID: view.ID, Decision: signed, UntoldOfSend: d.UntoldOfSend}, nil
}
