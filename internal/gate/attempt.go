package gate

import (
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/upstream"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/record/audit"
)

// An attempt is one pass of a call down the path, under one snapshot.
type attempt struct {
	link    *Link
	request protocol.Request
	call    call.Call
	staged  *call.Call
	staging bool // it only prepares a change
	first   bool

	route      *route
	tool       *policy.Tool
	arguments  map[string]any
	conn       *upstream.Conn
	inventory  *catalog.Inventory
	pinned     *catalog.Tool
	preview    preview.Preview
	places     call.Places
	askedRoots bool
	facts      policy.Facts // that the decision was made on
	decision   policy.Decision
	grants     []*grant.Valid // that cover it, if the rules ask
	needs      needs
	exceptions []*grant.Valid // that lift its denies
	sawLabels  bool           // call.Labels has been read, or labelsErr says why not
	labelsErr  error
	opinion    call.Opinion // of the external check
	opinionOn  string       // the preview that it was given for
	baseline   string       // set if its probe's condition was false before it was claimed
}

// maxText bounds each text on a record that a host or model chose.
const maxText = 256

func newCall(from call.Origin, tool string) call.Call {
	if h := &from.Host; *h != (call.Host{}) {
		for _, text := range []*string{&h.Name, &h.Version, &h.Conversation, &h.Call, &h.ParentRun, &h.PermissionMode} {
			*text = phrase.Clip(*text, maxText)
		}
		h.SelfDeclared = true
	}
	return call.Call{Origin: from, Tool: tool, RequestedAt: call.Now()}
}

func (l *Link) newCall(from call.Origin, tool string) call.Call {
	c := newCall(from, tool)
	c.Server = l.options.Server
	return c
}

// identify gives the call its id, if it has none, and so its salt and digest.
func (a *attempt) identify(id string) {
	if c := &a.call; c.ID == "" {
		c.ID, c.ArgumentsDigest = id, a.link.gate.store.Key.Digest(id, a.digested())
	}
}

// digested returns the bytes that the call's digest covers.
func (a *attempt) digested() wire.Value {
	if a.request.Method == toolsCall {
		return a.request.Params.Get("arguments")
	}
	return a.request.Params.Without("_meta").Value()
}

// twin returns what calls with the same requester, tool and argument values have
// in common. It leaves the instance out, so that one look finds them on any.
func (a *attempt) twin() string {
	c := &a.call
	values := wire.AppendCanonical(make([]byte, 0, len(a.request.Params.Get("arguments"))+16), a.arguments)
	return a.link.gate.store.Key.Tag("twin", []byte(c.Agent), []byte(c.For), []byte(c.Tool), values)
}

func (a *attempt) record(event string) audit.Record {
	record := audit.Record{Event: event, Call: a.call}
	if a.request.Method != toolsCall {
		record.Method = phrase.Clip(a.request.Method, maxText)
	}
	return record
}

// launch says for the approver which instance this is.
func (a *attempt) launch() string {
	if a.call.Intent {
		return a.link.visit.launch()
	}
	r := a.route
	if dir := r.instance.Endpoint.Dir; dir != "" {
		return r.trust.Shape.String() + " (in " + dir + ")"
	}
	return r.trust.Shape.String()
}
