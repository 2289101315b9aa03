// Package egress makes an agent's HTTP request a kind of call. A site is a server, and a request is a call to it.
//
// It knows plain HTTP. What a site speaks besides is a Protocol, each in a package below this one.
package egress

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/call"
)

// A Protocol gives some of a site's requests names and arguments of their own.
// It keeps nothing between requests that a call depends on: a held call may be
// previewed again, and sent, on the strength of its stored tool and arguments.
type Protocol interface {
	// Name returns nil for a request that is not this protocol's, which is then plain HTTP.
	// It refuses one that is, and is past a limit or cannot be sent as it would be shown.
	// It is not asked about a request whose method, host or path is in doubt. By naming one, it says
	// that it has understood the rest: an encoded slash, a repeated query key, the body, an upgrade.
	Name(context.Context, Site, *Request) (*Named, *call.Refusal)
	// Preview returns nil if the call has none. It is a gate.Previewer's, and does no I/O itself.
	Preview(tool string, args map[string]any) (look func(context.Context, Site) preview.Preview)
	// Outcome says whether a write's answer means that it succeeded or failed, or leaves that open.
	// Body is the start of the answer, decompressed. The empty state leaves it to the status.
	Outcome(tool string, args map[string]any, status int, body []byte) call.State
	// Refuse answers a request that was not sent, in the form that this protocol's clients print.
	// The headers that name the call are set. It reports false to leave the answer to plain HTTP.
	Refuse(w http.ResponseWriter, r *Request, status int, message string) bool
}

// A Prober is a Protocol that can look whether an uncertain call happened. See gate.Prober and Tool.HasProbe.
type Prober interface {
	Probe(ctx context.Context, site Site, args map[string]any) (proved bool, e call.Evidence, err error)
}

// A Recaller is a Protocol that can send a call of its own without the agent's request. See request.IsWhole.
type Recaller interface {
	// Recall returns what Name did for a call that has a Build, but for its Args. It is nil for any other call.
	Recall(tool string, args map[string]any) *Named
}

// A Request is an agent's request, without its credentials and the headers of one hop.
type Request struct {
	Method string
	Host   string   // as dialled, in lower case, with its port unless that is the scheme's own
	URL    *url.URL // only its path and query
	Header http.Header
	Body   Body // nil if it has none
}

// A Body is all of a request's body. A large one is on the disk.
type Body interface {
	io.ReaderAt
	Size() int64
}

// Named is a request as a call.
type Named struct {
	// Tool, if empty, leaves the request to plain HTTP, with only Rewrite and BasicUser added.
	Tool string
	// Args are added to those of plain HTTP, of which they can replace only body.
	// Their values are as wire.Decode gives them.
	Args map[string]any
	// Build, if set, returns what is sent in place of the agent's request, from the call's stored arguments.
	// Those then leave out plain HTTP's method, body and headers, so the call's twin may have other bytes.
	Build func(ctx context.Context, site Site, args map[string]any) (*Request, error)
	// Rewrite, if set, changes the site's answer before the agent gets it. The body that it gets is decompressed.
	Rewrite func(*http.Response) error
	// Preview, if set, is used in place of the Protocol's, for a preview that needs the request's body.
	Preview func(context.Context, Site) preview.Preview
	// Answered, if set, is given the start of a write's answer. It returns a reason for the record, with no payload.
	Answered func(body []byte) string
	// NoRetry takes Retry-After from the answer to a write. Its client would send it again unasked, as a new call.
	NoRetry bool
	// WhyNoUndo, if set, says what the naming found that keeps a write from being undone. It follows "because".
	WhyNoUndo string
	// Close, if set, is called when the request is over.
	Close func()
	// BasicUser, if set, has a credential that names no headers sent as this user's password.
	BasicUser string
}

// A Site is a Protocol's only way to the site that a request is for.
type Site interface {
	// Read makes a request of writehold's own through the gate, with the read credential, and
	// refuses one that is not a read. The caller closes the answer's body, which is decompressed.
	// A request without a Host goes to that of the agent's.
	Read(context.Context, *Request) (*http.Response, error)
	// Cache returns a folder that is this site's alone, lasts between runs, and is out of the agent's reach.
	Cache() (string, error)
	// EndStale ends those of the site's waiting calls of a tool that what this request has seen makes stale.
	EndStale(tool string, isStale func(args map[string]any) bool)
}
