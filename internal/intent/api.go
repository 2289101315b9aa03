// Package intent is the HTTP API for programs that make their own writes and
// ask first, and its client. It decides nothing: the gate does.
package intent

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A Service takes one requester's intents: Local in this process, a Client in another.
type Service interface {
	Submit(context.Context, Intent, Options) (Status, error)
	Report(ctx context.Context, id string, outcome call.State) (Status, error)
	Replace(ctx context.Context, id string, ran Intent) (Status, error)
}

const (
	root = "/v1/intents"
	// DocumentPattern is where ServeDocument belongs.
	DocumentPattern = "GET " + root + "/openapi.json"
	// RestPattern is where ServeUnknown belongs.
	RestPattern = root + "/"
	// maxWait is the longest that one request waits for people.
	maxWait = 5 * time.Minute
	// maxPlace is the most bytes in a place, as in a path on Linux.
	maxPlace = 4096
)

//go:embed openapi.json
var document []byte

// ServeDocument answers with the API's description.
func ServeDocument(w http.ResponseWriter, _ *http.Request) { web.Reply(w, http.StatusOK, document) }

// ServeUnknown answers a path or a method that the API does not have.
func ServeUnknown(w http.ResponseWriter, _ *http.Request) {
	writeError(w, http.StatusNotFound, "the intents API has no such path, or not with this method; a claim and a report take POST. See "+root+"/openapi.json")
}

// A Handler serves a request whose origin has been authenticated.
type Handler = func(http.ResponseWriter, *http.Request, call.Origin)

// An operation's status is that of its answer, and counts only without an error.
type operation func(Local, *http.Request) (answer Status, status int, err error)

// Handlers returns the API by the patterns of http.ServeMux. No request waits beyond the end of serving.
func Handlers(serving context.Context, g *gate.Gate) map[string]Handler {
	handler := func(do operation) Handler {
		return func(w http.ResponseWriter, r *http.Request, from call.Origin) {
			r, done := web.Until(serving, r)
			defer done()
			r.Body = http.MaxBytesReader(w, r.Body, wire.MaxMessage)
			answer, status, err := do(Local{g, from}, r)
			if full, overloaded := errors.AsType[budget.Overload](err); overloaded {
				w.Header().Set("Retry-After", "1")
				err = errors.New(budget.Explain(full))
			}
			if err != nil {
				writeError(w, httpStatusOf(err), err.Error())
				return
			}
			arguments := answer.Arguments
			answer.Arguments = nil
			web.Reply(w, status, withArguments(answer, arguments))
		}
	}
	return map[string]Handler{
		"POST " + root:                   handler(lasting(submit)),
		"GET " + root + "/{id}":          handler(lasting(wait)),
		"POST " + root + "/{id}/claim":   handler(lasting(claim)),
		"POST " + root + "/{id}/report":  handler(report),
		"POST " + root + "/{id}/replace": handler(replace),
	}
}

// lasting is for an operation that may wait. A report is never refused a place, since it brings an outcome.
func lasting(do operation) operation {
	return func(intents Local, r *http.Request) (Status, int, error) {
		if err := budget.From(r.Context()).Admit(); err != nil {
			return Status{}, 0, err
		}
		return do(intents, r)
	}
}

func submit(intents Local, r *http.Request) (answer Status, status int, err error) {
	options, err := optionsOf(r.URL.Query())
	if err != nil {
		return answer, 0, err
	}
	if text := r.URL.Query().Get("claim"); text != "" {
		options.Claim, err = strconv.ParseBool(text)
		if err != nil {
			return answer, 0, badRequest("claim must be true or false")
		}
	}
	intent, err := readIntent(r)
	if err != nil {
		return answer, 0, err
	}
	answer, err = intents.Submit(r.Context(), intent, options)
	return answer, httpStatusAfter(options, answer), err
}

func replace(intents Local, r *http.Request) (answer Status, status int, err error) {
	ran, err := readIntent(r)
	if err == nil {
		answer, err = intents.Replace(r.Context(), r.PathValue("id"), ran)
	}
	return answer, http.StatusOK, err
}

func readIntent(r *http.Request) (intent Intent, err error) {
	switch err := read(r, &intent); {
	case err != nil:
		return intent, err
	case intent.Server == "" || intent.Tool == "":
		return intent, badRequest("an intent needs a server and a tool")
	case len(intent.Place) > maxPlace:
		return intent, badRequest(fmt.Sprintf("place is over the limit of %d bytes", maxPlace))
	}
	return intent, nil
}

func wait(intents Local, r *http.Request) (Status, int, error) {
	return follow(intents, r, false)
}

func claim(intents Local, r *http.Request) (Status, int, error) {
	return follow(intents, r, true)
}

func follow(intents Local, r *http.Request, claim bool) (answer Status, status int, err error) {
	options, err := optionsOf(r.URL.Query())
	options.Claim = claim
	if err == nil {
		answer, err = intents.Follow(r.Context(), r.PathValue("id"), options)
	}
	return answer, httpStatusAfter(options, answer), err
}

type reportBody struct {
	Outcome call.State `json:"outcome"`
}

func report(intents Local, r *http.Request) (answer Status, status int, err error) {
	var body reportBody
	if err = read(r, &body); err == nil {
		answer, err = intents.Report(r.Context(), r.PathValue("id"), body.Outcome)
	}
	return answer, http.StatusOK, err
}

// httpStatusAfter keeps a client that looks only at the status from taking a refused claim for a claim.
func httpStatusAfter(options Options, answer Status) int {
	if options.Claim && answer.Next != StepRun {
		return http.StatusConflict
	}
	return http.StatusOK
}

func optionsOf(query url.Values) (options Options, err error) {
	if !query.Has("wait") {
		return options, nil
	}
	seconds, err := strconv.ParseUint(query.Get("wait"), 10, 16)
	options.Wait = time.Duration(seconds) * time.Second
	if err != nil || options.Wait > maxWait {
		return options, badRequest(fmt.Sprintf("wait must be a whole number of seconds, from 0 to %.0f", maxWait.Seconds()))
	}
	return options, nil
}

type badRequest string

func (e badRequest) Error() string { return string(e) }

var errTooLarge = fmt.Errorf("the request is over the limit of %d MiB", wire.MaxMessage>>20)

func read(r *http.Request, into any) error {
	if r.ContentLength > wire.MaxMessage {
		return errTooLarge
	}
	body, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return errTooLarge
	}
	if errors.Is(err, budget.ErrMemory) {
		return err
	}
	if err == nil {
		err = json.Unmarshal(body, into, json.RejectUnknownMembers(true))
	}
	if misfit, ok := errors.AsType[*json.SemanticError](err); ok { // its own text names Go's types
		return badRequest(fmt.Sprintf("the body has an unknown member, or a value of the wrong type, at %q; see %s/openapi.json", misfit.JSONPointer, root))
	}
	if err != nil {
		return badRequest("the body is not one strict JSON object: " + err.Error())
	}
	return nil
}

func httpStatusOf(err error) int {
	_, bad := errors.AsType[badRequest](err)
	switch {
	case bad, errors.Is(err, gate.ErrOutcome):
		return http.StatusBadRequest
	case errors.Is(err, ErrNoIntent):
		return http.StatusNotFound
	case errors.Is(err, gate.ErrUnreportable):
		return http.StatusConflict
	case errors.Is(err, errTooLarge):
		return http.StatusRequestEntityTooLarge
	}
	return http.StatusServiceUnavailable
}

// withArguments encodes a message and adds the arguments as they are, since an encoder would respell them.
func withArguments(message any, arguments wire.Value) wire.Value {
	encoded, _ := json.Marshal(message, jsontext.AllowInvalidUTF8(true)) // only strings, booleans and times
	if arguments == nil {
		return encoded
	}
	object, _ := wire.ParseObject(encoded)
	return object.With("arguments", arguments).Value()
}

func writeError(w http.ResponseWriter, status int, message string) {
	web.Reply(w, status, wire.Object{{Name: "error", Value: wire.Object{{Name: "message", Value: wire.String(message)}}.Value()}}.Value())
}
