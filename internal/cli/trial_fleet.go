package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/policy"
)

// triedPolicy adds --fleet, and returns what gives the policy that made-up calls are judged by:
// the file, under the baseline if this laptop has joined a company.
func (a *app) triedPolicy(command *cobra.Command) func(context.Context) (*policy.Policy, error) {
	ofFleet := command.Flags().Bool("fleet", false,
		"judge by the file's fleet section alone, as on a laptop whose own policy allows everything")
	return func(ctx context.Context) (*policy.Policy, error) {
		p, err := a.editedPolicy()
		if err != nil {
			return nil, err
		}
		if *ofFleet {
			lax := &config.File{Rules: []config.Rule{{Name: "laptop", Verdict: call.Allow, Tools: []string{"*"}}}}
			return policy.CompileUnder(lax, policy.NewBaseline(p.File.Fleet.Canonical(), ""))
		}
		snapshot, err := a.joinedSnapshot(ctx)
		if snapshot == nil {
			return p, err
		}
		return policy.CompileUnder(withTrustedLaunches(p.File, snapshot), snapshot.Fleet().Baseline())
	}
}

// joinedSnapshot returns what is in force on a laptop that has joined, and otherwise nil. It opens no other store.
func (a *app) joinedSnapshot(ctx context.Context) (*authority.Snapshot, error) {
	dir, err := a.stateDir()
	if err != nil || !fleet.SeemsJoined(dir) {
		return nil, nil
	}
	snapshot, err := a.inForceIfAny(ctx)
	if err != nil {
		return nil, fmt.Errorf("the company's baseline cannot be read: %w", err)
	}
	if snapshot.Fleet() == nil {
		return nil, nil
	}
	return snapshot, nil
}

// withTrustedLaunches fills in the launches that hosts give, so that a baseline's rules see their package and host.
func withTrustedLaunches(file *config.File, snapshot *authority.Snapshot) *config.File {
	filled := *file
	filled.Servers = map[string]config.Server{}
	maps.Copy(filled.Servers, file.Servers)
	for _, name := range snapshot.Servers() {
		if server, trusts := filled.Servers[name], snapshot.Trusts(name); len(trusts) > 0 && server.Command == nil {
			latest := trusts[len(trusts)-1].Shape
			server.Command, server.URL = latest.Command, cmp.Or(server.URL, latest.URL)
			filled.Servers[name] = server
		}
	}
	return &filled
}
