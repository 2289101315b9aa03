package gated

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/changetoken"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// MetaKey is writehold's member of _meta. Neither a host nor a server can set it.
const MetaKey = protocol.MetaCall

// correlation is what a server is told of a call.
func correlation(c *call.Call) wire.Object {
	return append(make(wire.Object, 0, 7), wire.Member{Name: "id", Value: wire.String(c.ID)})
}

// callMeta is what a host is told of a call.
func callMeta(c *call.Call, code call.Code, retry bool) wire.Object {
	meta := append(correlation(c), wire.Member{Name: "state", Value: wire.String(string(c.State))})
	if code != "" {
		meta = append(meta, wire.Member{Name: "code", Value: wire.String(string(code))})
	}
	if c.Behind != "" {
		meta = append(meta, wire.Member{Name: "behind", Value: wire.String(c.Behind)})
	}
	sent := c.State.Sent() && c.State != call.Forwarded || code == call.CodeRestored
	return append(meta, wire.Member{Name: "sent", Value: wire.Bool(sent)}, wire.Member{Name: "retry", Value: wire.Bool(retry)})
}

// withCallMeta returns params or a result whose _meta holds ours under MetaKey,
// or with nil holds nothing there. It never holds a change token.
func withCallMeta(object, ours wire.Object) wire.Object {
	object = withoutLookalikes(object, "_meta")
	if ours == nil && object.Get("_meta") == nil {
		return object
	}
	// With also overwrites a second _meta, which another parser might have preferred.
	given := object.Object("_meta")
	meta := withoutLookalikes(given, changetoken.MetaKey).Without(changetoken.MetaKey)
	if ours != nil {
		return object.With("_meta", meta.With(MetaKey, ours.Value()).Value())
	}
	if meta.Get(MetaKey) == nil && len(meta) == len(given) {
		return object.With("_meta", object.Get("_meta"))
	}
	return object.With("_meta", meta.Without(MetaKey).Value())
}

// withoutLookalikes drops members that Go's encoding/json would take for name.
func withoutLookalikes(object wire.Object, name string) wire.Object {
	lookalike := func(m wire.Member) bool { return m.Name != name && strings.EqualFold(m.Name, name) }
	if !slices.ContainsFunc(object, lookalike) {
		return object
	}
	return slices.DeleteFunc(slices.Clone(object), lookalike)
}

func lookalikeOf(name string) func(string) bool {
	return func(other string) bool { return strings.EqualFold(name, other) }
}
