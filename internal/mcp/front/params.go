package front

import (
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// decisiveKeys are the params that writehold decides on. A server that matches
// keys whatever their case, as Go's does, must not find a second one.
var decisiveKeys = []string{"name", "arguments", "uri", "_meta", "task", "requestState", "inputResponses"}

func checkParams(params wire.Object) error {
	seen := map[string]bool{}
	for _, member := range params {
		if seen[member.Name] {
			return fmt.Errorf("the key %.64q appears twice in params", member.Name)
		}
		seen[member.Name] = true
		for _, key := range decisiveKeys {
			if member.Name != key && strings.EqualFold(member.Name, key) {
				return fmt.Errorf("the key %q in params differs from %q only by case", member.Name, key)
			}
		}
	}
	return nil
}

// hopKeys are the _meta members that are meant for the next hop alone.
var hopKeys = []string{"progressToken", protocol.MetaVersion, protocol.MetaCapabilities, protocol.MetaClientInfo, protocol.MetaLogLevel}

// read puts a request into the neutral form, or refuses it.
func (x *exchange) read(m wire.Message) (refusal protocol.Reply) {
	x.request = protocol.Request{Method: m.Method, Params: m.Params, ReadAt: call.Now()}
	if err := checkParams(m.Params); err != nil {
		return invalidParams(err.Error())
	}
	meta := m.Params.Object("_meta")
	if token := meta.Get("progressToken"); token.Kind() == '"' || token.Kind() == '0' {
		x.progressToken, x.request.WantsProgress = token, true
	}
	switch kept := meta.Without(hopKeys...); len(kept) {
	case len(meta):
	case 0:
		x.request.Params = m.Params.Without("_meta")
	default:
		x.request.Params = m.Params.With("_meta", kept.Value())
	}
	x.version = meta.Text(protocol.MetaVersion)
	x.modern = isModern(x.version)
	if !x.modern {
		return protocol.Reply{}
	}
	client := &protocol.Client{
		Version:      x.version,
		Capabilities: meta.Get(protocol.MetaCapabilities),
		Info:         meta.Get(protocol.MetaClientInfo),
		LogLevel:     meta.Text(protocol.MetaLogLevel),
	}
	x.request.Client = client
	switch {
	case x.version != protocol.Modern:
		return unsupportedVersion(x.version)
	case client.Capabilities.Kind() != '{':
		return invalidParams("_meta needs an object under " + protocol.MetaCapabilities)
	case client.LogLevel != "" && !slices.Contains(protocol.LogLevels, client.LogLevel):
		return invalidParams(protocol.MetaLogLevel + " must be one of " + strings.Join(protocol.LogLevels, ", "))
	}
	return protocol.Reply{}
}

// isModern takes a revision that it does not know for a newer one.
func isModern(version string) bool { return version != "" && !protocol.IsLegacy(version) }

// wantsLog reports whether a modern host asked for messages of this level.
func wantsLog(client *protocol.Client, level string) bool {
	return client.LogLevel != "" &&
		slices.Index(protocol.LogLevels, level) >= slices.Index(protocol.LogLevels, client.LogLevel)
}

func invalidParams(message string) protocol.Reply {
	return protocol.Failure(wire.CodeInvalidParams, message)
}

func methodNotFound(method string) protocol.Reply {
	return protocol.Failure(wire.CodeMethodNotFound, fmt.Sprintf("Method not found: %.64q", method))
}

func unsupportedVersion(requested string) protocol.Reply {
	data := wire.Object{{Name: "supported", Value: supportedVersions()}, {Name: "requested", Value: wire.String(requested)}}
	return protocol.Reply{Error: wire.NewError(protocol.CodeUnsupportedVersion, "Unsupported protocol version", data.Value())}
}

func supportedVersions() wire.Value {
	versions := []wire.Value{wire.String(protocol.Modern)}
	for _, version := range protocol.Legacy {
		versions = append(versions, wire.String(version))
	}
	return wire.Array(versions...)
}
