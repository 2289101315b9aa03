package setup

import (
	"context"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/store"
)

// CheckTools checks what the file says of a server against the tools known of it.
func CheckTools(
	s *store.Store, snapshot *authority.Snapshot, source *config.Source, server string,
) (config.Problems, error) {
	if !snapshot.Surveyed(server) {
		return nil, nil
	}
	definitions, err := catalog.Latest(s, snapshot, server)
	if err != nil {
		return nil, err
	}
	// A class has to be in force before the tool that it is for is accepted.
	unaccepted, err := catalog.Unaccepted(s, snapshot, server)
	for _, t := range unaccepted {
		definitions = append(definitions, t.Offered)
	}
	schemas := map[string]policy.ToolSchemas{}
	for name := range snapshot.Pins(server) {
		schemas[name] = policy.ToolSchemas{} // revoked, but known
	}
	for _, d := range definitions {
		schemas[d.Name] = policy.ToolSchemas{Input: d.Object.Get("inputSchema"), Output: d.Object.Get("outputSchema")}
	}
	delete(schemas, pin.InstructionsName)
	return policy.CheckTools(source, server, schemas), err
}

// ListTools starts a server of the policy in force, or the launch given for it, and lists its tools.
func (p Paths) ListTools(
	ctx context.Context, s *store.Store, server string, given *config.Launch, warn func(string),
) ([]*pin.Definition, error) {
	file := p.InForce.File
	instance, err := launch.Resolve(s, launch.Request{
		Name: server, Server: file.Servers[server], Given: given,
		Policy: file, Private: launch.Private(file, server, p.Config),
	})
	if err != nil {
		return nil, err
	}
	return catalog.Survey(ctx, instance, warn)
}
