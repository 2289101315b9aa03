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

// inPolicy returns what in a policy keeps a server from being enforced, if anything does.
// Box is nil unless every agent is under exec.
func inPolicy(file *config.File, name string, box *Box) call.Cause {
	server := file.Servers[name]
	// A site's requests get their credentials from the gateway, so no agent or program holds even the one for reads.
	site := server.IsSite() || name == config.Internet
	switch write := server.Credentials.Write; {
	case server.Intents:
		return call.CauseIntents
	case server.Unopened:
		return call.CauseUnopened
	case site && box != nil: // the box has no way to it but the gate, with or without a credential
	case write == nil:
		return call.CauseNoWriteCredential
	case !site && launch.MayHoldCredential(server.Launch):
		return call.CauseStandingCredential
	case !site && isShared(file, write):
		return call.CauseSharedCredential
	case slices.ContainsFunc(launch.SecretsOf(write), inOpenFile):
		return call.CauseReadableSecret
	}
	if box != nil {
		if cause := box.wayRound(server); cause != "" {
			return cause
		}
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
	cause, boxed, err := inGateways(s)
	var box *Box
	if boxed {
		box = boxOf(file.Exec)
	}
	if own := inPolicy(file, name, box); own != "" {
		return own, nil
	}
	return cause, err
}

// confining is what an exec tells the store while nothing about it makes servers advisory.
const confining call.Cause = "confining"

// inGateways returns what about the gateways that run on a store keeps every server from
// being enforced, and whether no sound `serve` is among them, whose agents are in no box. The weakest decides.
func inGateways(s *store.Store) (cause call.Cause, boxed bool, err error) {
	causes, err := s.Serving()
	if err != nil {
		return call.CauseNotServing, false, err
	}
	gateways, err := s.Gateways()
	switch {
	case err != nil || gateways == 0:
		return call.CauseNotServing, true, err
	case gateways > len(causes):
		return call.CauseRun, true, nil
	}
	boxed = !slices.Contains(causes, "")
	return cmp.Or(slices.DeleteFunc(causes, func(c call.Cause) bool { return c == confining })...), boxed, nil
}
