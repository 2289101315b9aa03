package catalog

import (
	"context"
	"fmt"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/upstream"
	"github.com/writehold/writehold/internal/secret/lease"
)

// capableClient claims every capability, since some servers offer a tool only to a
// host that can answer its questions.
var capableClient = &protocol.Client{
	Version: protocol.LatestLegacy,
	Capabilities: wire.Value(`{"roots":{"listChanged":true},"sampling":{},"elicitation":{"form":{},"url":{}},` +
		`"tasks":{"requests":{"sampling":{"createMessage":{}},"elicitation":{"create":{}}}}}`),
	Info: wire.Value(`{"name":"writehold","version":"1"}`),
}

// Survey starts an instance for a person who is deciding whether to trust it,
// and returns its tools and instructions. It calls no tool. Tools that cannot
// be pinned are left out, and reported to warn.
func Survey(ctx context.Context, instance *launch.Instance, warn func(string)) ([]*pin.Definition, error) {
	options := upstream.Options{Endpoint: instance.Endpoint, Client: capableClient, Timeout: listTimeout}
	session := lease.Open(options, instance.Credentials.Read, call.Requester{})
	defer session.Close()
	conn, err := session.Connect(ctx)
	if err != nil {
		return nil, err
	}
	list, err := List(ctx, conn, capableClient)
	if err != nil {
		return nil, err
	}
	if list.Dropped != "" {
		warn("some tools have an invalid x-mcp-header, so they stay hidden: " + list.Dropped)
	}
	definitions, err := Parse(list.Tools)
	if err != nil {
		warn(fmt.Sprintf("some tools cannot be pinned, so they stay hidden: %v", err))
	}
	if instructions := conn.Greeting().Instructions; instructions != "" {
		definitions = append(definitions, pin.Instructions(instructions))
	}
	return definitions, nil
}
