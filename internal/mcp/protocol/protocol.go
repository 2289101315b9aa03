// Package protocol is the form that MCP traffic takes between front and
// upstream, whichever revision each side speaks.
//
// In this form a request is one logical exchange with one Reply. Whatever a
// server needs on the way (a legacy server's own request, a modern
// input_required round, a task to poll) reaches the host through the Caller.
// So the gate between the two sees one call and its real outcome.
package protocol

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
)

// The revisions that writehold speaks.
const (
	Modern       = "2026-07-28"
	LatestLegacy = "2025-11-25"
)

// Legacy lists the revisions that open with initialize, newest first.
var Legacy = []string{LatestLegacy, "2025-06-18", "2025-03-26", "2024-11-05"}

// IsLegacy reports whether version is one of Legacy.
func IsLegacy(version string) bool { return slices.Contains(Legacy, version) }

// MayAsk reports whether a server may put questions to the host while it works on a request of this method.
func MayAsk(method string) bool {
	return method == "tools/call" || method == "prompts/get" || method == "resources/read"
}

// LogLevels are the levels of a log message, from the least severe.
var LogLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// The modern capability for tasks, and the legacy _meta key that ties a message to one.
const (
	TasksExtension  = "io.modelcontextprotocol/tasks"
	MetaRelatedTask = "io.modelcontextprotocol/related-task"
)

// Keys that the modern revision reserves in _meta.
const (
	MetaVersion        = "io.modelcontextprotocol/protocolVersion"
	MetaCapabilities   = "io.modelcontextprotocol/clientCapabilities"
	MetaClientInfo     = "io.modelcontextprotocol/clientInfo"
	MetaLogLevel       = "io.modelcontextprotocol/logLevel"
	MetaServerInfo     = "io.modelcontextprotocol/serverInfo"
	MetaSubscriptionID = "io.modelcontextprotocol/subscriptionId"
)

// RootsChanged is how a legacy host announces new roots.
const RootsChanged = "notifications/roots/list_changed"

// Error codes that MCP defines.
const (
	CodeNoResource         = -32002 // legacy; the modern revision uses wire.CodeInvalidParams
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022
)

// A Client is what a host says of itself. None of it is an identity.
type Client struct {
	Version      string
	Capabilities wire.Value
	Info         wire.Value  // nil if the host gave none
	Initialize   wire.Object // a legacy host's initialize params, whole; nil for a modern host
	LogLevel     string      // what a modern host asked for on this request, if anything
}

// IsModern reports whether the host speaks a revision without initialize.
func (c *Client) IsModern() bool { return c.Version >= Modern }

// Declared returns the host's capabilities, split one level deep.
func (c *Client) Declared() wire.Object { return wire.ObjectOf(c.Capabilities) }

// WithExtension returns a host's or a server's capabilities with one extension set.
func WithExtension(capabilities wire.Object, name string, settings wire.Value) wire.Object {
	return capabilities.With("extensions", capabilities.Object("extensions").With(name, settings).Value())
}

// Info returns a clientInfo or a serverInfo.
func Info(name, version string) wire.Value {
	return wire.Single("name", wire.String(name)).With("version", wire.String(version)).Value()
}

// A Greeting is what a server says of itself.
type Greeting struct {
	Version      string // the revision in use with it
	Capabilities wire.Object
	Info         wire.Value
	Instructions string
	Result       wire.Object // its whole initialize or server/discover result
}

// IsModern reports whether the server is spoken to in a revision without initialize.
func (g *Greeting) IsModern() bool { return g.Version >= Modern }

// A Request is one logical request of a host.
type Request struct {
	Method string
	// Params are as the host sent them, less the _meta members that belong to
	// one hop: the modern protocol keys (see Client) and progressToken.
	Params wire.Object
	// ReadAt is when the host's message was read, before anything that could put two out of order.
	ReadAt time.Time
	Client *Client
	Caller Caller // nil for writehold's own requests: a server's questions are then refused
	// WantsProgress is set when the host sent a progressToken.
	WantsProgress bool
	// RelayRounds lets a modern server's input_required result be the Reply to
	// a modern host, which then repeats the request itself. The gate sets it
	// where every round can be judged as a request of its own.
	RelayRounds bool
	// RootsChanges counts the changes of roots that a legacy host has announced
	// so far. The notification itself may reach the Backend after the request.
	RootsChanges uint64
	// InputSchema is a tool call's pinned schema, for its x-mcp-header marks.
	InputSchema wire.Value
	// NeedsTask is set for a tool that a legacy server runs only as a task.
	NeedsTask bool
	// Late, if set, may get the server's answer after the request has timed out
	// or been cancelled. It is called at most once, on a goroutine of its own.
	Late func(Reply)
	// Room, if set, is asked before more of the server's answer is kept, with its size so far. If it returns
	// an error the answer is dropped. MayWait is false where waiting would hold up other requesters.
	Room func(size int, mayWait bool) error
	// MayAnswer, if set, is called just before the server gets anything more for this request: the
	// answer to a question, or a further round. If it returns an error, the server does not get it.
	MayAnswer func() error

	// ChangeToken, if set, gives the token for each round of the request, counting from 1.
	ChangeToken func(round int) (string, error)
}

// Describe notes what the transport must know of the tool that r calls.
func (r *Request) Describe(tool wire.Object) {
	r.InputSchema, r.NeedsTask = tool.Get("inputSchema"), tool.Object("execution").Text("taskSupport") == "required"
}

// A Reply is a result or a JSON-RPC error, as its sender wrote it.
type Reply struct {
	Result wire.Object
	Error  wire.Value
	// Receipt, if set, must be called once, saying whether the reply was
	// written to a host that was still waiting for it.
	Receipt func(received bool)
}

// GiveReceipt calls the reply's Receipt, if it has one.
func (r Reply) GiveReceipt(received bool) {
	if r.Receipt != nil {
		r.Receipt(received)
	}
}

// Empty is the Reply of a request that succeeded and has nothing to say.
var Empty = Reply{Result: wire.Object{}}

// Unreadable returns the Reply to a message that package wire refused with fault.
func Unreadable(fault error) Reply {
	_, tooLarge := errors.AsType[*wire.TooLargeError](fault)
	if tooLarge || errors.Is(fault, wire.ErrTooDeep) || errors.Is(fault, wire.ErrInvalidMessage) {
		return Failure(wire.CodeInvalidRequest, fault.Error())
	}
	return Failure(wire.CodeParse, "the message is not valid JSON")
}

// Failure returns a Reply that is a JSON-RPC error.
func Failure(code int, message string) Reply {
	return Reply{Error: wire.NewError(code, message, nil)}
}

// An Input is something that a server needs from the host: sampling, an
// elicitation or roots.
type Input struct {
	Key    string // its name in a modern inputRequests; "" from a legacy server
	Method string
	Params wire.Object
}

// A Caller is the host, as a server may reach it. It is safe for concurrent use.
type Caller interface {
	// Notify passes on a notification without waiting for the host. Progress
	// comes without its token: the Caller adds the host's own.
	Notify(method string, params wire.Object)
	// Ask returns the host's replies to the inputs, in their order.
	Ask(ctx context.Context, inputs ...Input) ([]Reply, error)
	// Task reports that the server runs the request as a task, and then each
	// change of its status short of the end, as a task object in the given revision.
	Task(version string, task wire.Object)
}

// A HostIdentifier is a Caller that can say which host it reaches. Where a
// server does not say which call a message belongs to, the message is passed on
// only if every call in flight has the same HostID. A Caller without one counts
// as a host of its own.
type HostIdentifier interface{ HostID() string }

// A Rejoiner is a Caller whose host may drop a question and repeat its request.
type Rejoiner interface {
	// AllowRejoin says that a repetition of the request is the same call, and so
	// should get any question that is open rather than wait behind it.
	AllowRejoin()
}

// MetaCall is writehold's member of _meta, and of an error's data.
const MetaCall = "dev.writehold/call"

// Overloaded returns the Reply to a request for which there was no room, and which never became a call.
func Overloaded(text string) Reply {
	data := wire.Single(MetaCall, wire.Value(`{"code":"overloaded","sent":false,"retry":true}`))
	return Reply{Error: wire.NewError(wire.CodeInvalidRequest, text, data.Value())}
}
