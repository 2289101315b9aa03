// Package upstream speaks MCP to servers: every revision, on stdio, Streamable
// HTTP and HTTP+SSE. Revisions end here; what leaves is in package protocol's form.
//
// A Session keeps one server connected. A Conn is one process or one HTTP
// session of it, and never becomes another, so what was checked on a Conn holds
// for what is then sent on it. No tool call is ever sent twice, and every failure
// says whether the request can have reached the server.
package upstream

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/sandbox"
	"github.com/writehold/writehold/internal/secret/credential"
)

// An Endpoint is a command to run or, if URL is set, an address to call.
type Endpoint struct {
	Command []string
	Env     []string // the child's whole environment
	Dir     string
	Sandbox *sandbox.Spec // nil for none

	URL    string
	SSE    bool // the server is known to use HTTP+SSE
	Header http.Header
	Auth   Authorizer // nil for none

	// Held is removed from all that the server sends, and learns the tokens of Auth. It may be nil.
	Held *credential.Held
}

// An Authorizer supplies bearer tokens for one server.
type Authorizer interface {
	// Token returns the token to send, or "" to send none.
	Token(ctx context.Context) (string, error)
	// Challenged is told of a 401 or 403 in answer to token. It reports whether
	// another attempt may succeed; its error says what the person should do.
	Challenged(ctx context.Context, token string, status int, header http.Header) (retry bool, err error)
}

// Options describe a Session.
type Options struct {
	Endpoint
	// Client is the host that the server should see. Nil is writehold itself.
	Client *protocol.Client
	// Host gets what the server sends outside any request. It may be nil.
	Host protocol.Caller
	// MayAnswer is protocol.Request.MayAnswer for a question that the server asks outside any request.
	MayAnswer func() error
	// Shared is set when the calls come from hosts that must not see each other's messages.
	Shared bool
	// Timeout bounds a server's silence on a call. Zero is no bound.
	Timeout time.Duration
	// Stderr gets a child's standard error. Nil discards it.
	Stderr io.Writer
	// OnToolsChanged, if set, runs on a goroutine of its own after the server has
	// said that its tools changed and the Conn's Epoch has grown.
	OnToolsChanged func()
}
