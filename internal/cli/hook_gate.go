package cli

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/intent"
	"github.com/writehold/writehold/internal/server"
	"github.com/writehold/writehold/internal/store"
)

// A localGate makes this process a gateway for one event, in the run of the host that started it.
type localGate struct {
	open func() (intent.Local, error)
	stop func() // nil until it is open
}

func (r *hookRun) localGate(ctx context.Context) *localGate {
	g := &localGate{}
	g.open = sync.OnceValues(func() (intents intent.Local, err error) {
		// The working directory is the root for rules, and the model can move the one that hooks start in.
		if err := os.Chdir(r.place.Machine.Dir); err != nil {
			return intents, err
		}
		intents, g.stop, err = server.OpenIntents(ctx, server.Options{Open: r.openInForce, Warn: r.warn}, r.agent)
		return intents, err
	})
	return g
}

// openInForce is the Open of a gateway that lasts for one command.
func (a *app) openInForce(ctx context.Context) (*store.Store, *authority.Authority, error) {
	snapshot, err := a.inForce(ctx)
	if err != nil {
		return nil, nil, err
	}
	return a.store, a.authority, snapshot.RequireKind(a.trustConfig)
}

func (g *localGate) close() {
	if g.stop != nil {
		g.stop()
	}
}

func (g *localGate) Intents() (intent.Service, error) { return g.open() }

func (g *localGate) Takes(server string) (bool, error) {
	intents, err := g.open()
	if err != nil {
		return false, err
	}
	snapshot, err := intents.Gate.Authority.Current()
	return err == nil && snapshot.File.Servers[server].Intents, err
}

// company returns the address of the gateway that this laptop has joined. If that cannot be read, it has none.
func (g *localGate) company() string {
	intents, err := g.open()
	if err != nil {
		return ""
	}
	snapshot, err := intents.Gate.Authority.Current()
	if err != nil || snapshot.Fleet() == nil {
		return ""
	}
	return snapshot.Fleet().Gateway
}

func (g *localGate) Resume(host call.Host) error {
	intents, err := g.open()
	if err != nil {
		return err
	}
	intents.From.Host = host
	return intents.Gate.Resume(intents.From)
}

// A remoteGate is the gateway at --url.
type remoteGate struct{ *hookRun }

func (g remoteGate) Intents() (intent.Service, error) {
	token := os.Getenv(g.tokenEnv)
	if g.tokenFile != "" {
		text, err := os.ReadFile(g.tokenFile)
		if err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
		token = strings.TrimPrefix(string(text), "\ufeff")
	}
	return intent.NewClient(g.url, strings.TrimSpace(token))
}

// Takes cannot see the gateway's policy.
func (remoteGate) Takes(string) (bool, error) { return false, nil }

// Resume has nothing to do, since a token's run outlasts the host's process.
func (remoteGate) Resume(call.Host) error { return nil }
