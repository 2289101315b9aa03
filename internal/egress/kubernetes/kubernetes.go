// Package kubernetes makes requests to a cluster's API server into calls that are named for their
// verbs, and previews its writes. Package policy/request says what such a call would do.
package kubernetes

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/request"
)

// Protocol is what a site with `speaks: kubernetes` speaks. Every request to such a site is its own.
type Protocol struct{}

// Name gives a request its verb, and the arguments from which a write is sent.
func (Protocol) Name(ctx context.Context, site egress.Site, r *egress.Request) (*egress.Named, *call.Refusal) {
	parts, plain := segments(r.URL)
	query, err := url.ParseQuery(r.URL.RawQuery)
	if !plain || err != nil {
		return nil, call.Refuse(call.CodeInvalidArguments,
			"the cluster might read its path or query in another way; send it without empty, escaped or dot segments")
	}
	verb, target := parse(r.Method, parts, query, r.Header.Get("Upgrade") != "")
	as := impersonation(r.Header)
	named := &egress.Named{Tool: verb, Args: target.Args(), NoRetry: true}
	named.Args["dry_run"] = false
	reads := verb == "get" || verb == "list" || verb == "watch"
	if reads && as == nil {
		return named, nil
	}

	b, refusal := readBody(r, verb)
	if refusal != nil {
		return nil, refusal
	}
	b.keepIn(named.Args)
	keepRequest(named.Args, verb, r)
	named.Build = builder(r)
	switch {
	case verb == "create" && target.Name == "": // a rule about a name should hold for creating it too
		named.Args["name"], _ = wire.At(b.value, "metadata", "name").(string)
	case verb == "exec", verb == "attach":
		named.Args["command"], named.Args["container"] = anyList(query["command"]), query.Get("container")
		named.Args["stdin"] = isTrue(query["stdin"])
	}
	if asksForDryRun(verb, query, b) && honoursDryRun(ctx, site, target) {
		named.Args["dry_run"], reads = true, true
	}
	if as != nil {
		named.Args["as"] = as
		if reads { // it goes with the write credential, so no rule that allows reads may allow it
			named.Tool = "impersonate"
		}
	}
	return named, nil
}

// Recall implements egress.Recaller.
func (Protocol) Recall(tool string, args map[string]any) *egress.Named {
	if args[request.Restores] != nil {
		return &egress.Named{Tool: tool, Build: buildUndo, Answered: explainConflict}
	}
	return &egress.Named{Tool: tool, Build: builder(new(egress.Request))}
}

func builder(collecting *egress.Request) func(context.Context, egress.Site, map[string]any) (*egress.Request, error) {
	return func(_ context.Context, _ egress.Site, args map[string]any) (*egress.Request, error) {
		return build(args, collecting)
	}
}

// impersonation returns what the headers that name another identity say, or nil.
func impersonation(header http.Header) (as map[string]any) {
	for name, values := range header {
		for _, prefix := range []string{"Impersonate-", "X-Remote-"} {
			if what, found := strings.CutPrefix(name, prefix); found {
				if as == nil {
					as = map[string]any{"user": header.Get("Impersonate-User")}
				}
				if name != "Impersonate-User" {
					as[strings.ToLower(strings.TrimPrefix(prefix, "Impersonate-")+what)] = anyList(values)
				}
			}
		}
	}
	return as
}

func anyList(texts []string) []any {
	list := make([]any, len(texts))
	for i, text := range texts {
		list[i] = text
	}
	return list
}

// Outcome leaves it to the status.
func (Protocol) Outcome(string, map[string]any, int, []byte) call.State { return "" }

// Refuse answers with a Status, whose message kubectl prints.
func (Protocol) Refuse(w http.ResponseWriter, _ *egress.Request, status int, message string) bool {
	reason := "Forbidden"
	if status >= http.StatusInternalServerError {
		reason = "ServiceUnavailable"
	} else { // clients answer 409, 422 and 429 by trying again, or by deleting the object to make it anew
		status = http.StatusForbidden
	}
	web.Reply(w, status, wire.Object{}.
		With("kind", wire.String("Status")).With("apiVersion", wire.String("v1")).
		With("status", wire.String("Failure")).With("message", wire.String(message)).
		With("reason", wire.String(reason)).With("code", wire.Int(int64(status))).
		Value())
	return true
}
