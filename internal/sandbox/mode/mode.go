// Package mode works out, from facts, whether a server is enforced or advisory.
// In doubt it is advisory.
package mode

import (
	"cmp"
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/store"
)

// InPolicy returns what in a policy keeps a server from being enforced, if anything does.
func InPolicy(file *config.File, name string) call.Cause {
	server := file.Servers[name]
	switch write := server.Credentials.Write; {
	case server.Intents:
		return call.CauseIntents
	case write == nil:
		return call.CauseNoWriteCredential
	case launch.MayHoldCredential(server.Launch):
		return call.CauseStandingCredential
	case isShared(file, write):
		return call.CauseSharedCredential
	case slices.ContainsFunc(launch.SecretsOf(write), inOpenFile):
		return call.CauseReadableSecret
	}
	// Any server's program runs as writehold's user, and so could read the state
	// folder, the secrets' files, and the environment of a write's own process.
	for _, other := range file.Servers {
		if other.Command != nil && other.Sandbox == nil {
			return call.CauseUnsandboxedChild
		}
	}
	return ""
}

// Of returns why a server is advisory now, if it is, for someone who looks at the store.
func Of(s *store.Store, file *config.File, name string) (call.Cause, error) {
	if cause := InPolicy(file, name); cause != "" {
		return cause, nil
	}
	return inGateways(s)
}

// inGateways returns what about the gateways that run on a store keeps every
// server from being enforced. The weakest of them decides.
func inGateways(s *store.Store) (call.Cause, error) {
	causes, err := s.Serving()
	if err != nil {
		return call.CauseNotServing, err
	}
	gateways, err := s.Gateways()
	switch {
	case err != nil || gateways == 0:
		return call.CauseNotServing, err
	case gateways > len(causes):
		return call.CauseRun, nil
	}
	return cmp.Or(causes...), nil
}
