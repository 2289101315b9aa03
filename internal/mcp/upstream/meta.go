package upstream

import (
	"cmp"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

var ownInfo = sync.OnceValue(func() wire.Value {
	version := "unknown"
	if build, ok := debug.ReadBuildInfo(); ok {
		version = cmp.Or(build.Main.Version, version)
	}
	return protocol.Info("writehold", version)
})

var emptyObject = wire.Value("{}")

func capabilitiesOf(client *protocol.Client) wire.Value {
	if client.Capabilities.Kind() != '{' {
		return emptyObject
	}
	return client.Capabilities
}

// protocolMeta returns the _meta members that a modern server expects of client,
// or of the Session's if that is nil.
func (c *Conn) protocolMeta(client *protocol.Client) wire.Object {
	client = cmp.Or(client, c.session.options.Client)
	meta := append(make(wire.Object, 0, 5),
		wire.Member{Name: protocol.MetaVersion, Value: wire.Value(`"` + protocol.Modern + `"`)},
		wire.Member{Name: protocol.MetaCapabilities, Value: capabilitiesOf(client)})
	if client.Info != nil {
		meta = append(meta, wire.Member{Name: protocol.MetaClientInfo, Value: client.Info})
	}
	if level := cmp.Or(client.LogLevel, c.session.settings.level()); level != "" {
		meta = append(meta, wire.Member{Name: protocol.MetaLogLevel, Value: wire.String(level)})
	}
	return meta
}

// withMeta adds members to the _meta of params, in place of any of their names.
func withMeta(params, members wire.Object) wire.Object {
	if len(members) == 0 {
		return params
	}
	if kept := params.Object("_meta"); len(kept) > 0 {
		kept = slices.DeleteFunc(kept, func(m wire.Member) bool { return members.Get(m.Name) != nil })
		members = append(kept, members...)
	}
	return params.With("_meta", members.Value())
}

// withoutMeta removes one member from the _meta of params.
func withoutMeta(params wire.Object, name string) wire.Object {
	meta := params.Object("_meta")
	switch {
	case meta.Get(name) == nil:
		return params
	case len(meta) == 1:
		return params.Without("_meta")
	}
	return params.With("_meta", meta.Without(name).Value())
}
