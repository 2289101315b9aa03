package gated

import (
	"fmt"
	"testing"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/testenv"
)

// A goroutine may be delayed between taking a snapshot and finding its route.
func TestAnOutdatedSnapshotNeitherStopsNorStartsAServer(t *testing.T) {
	const url = "http://localhost:1/mcp" // finding a route contacts nothing
	key := signature.RecoveryKey("dana")
	dana := signature.Signer{Approver: "dana", Key: key}
	s := testenv.Must(store.OpenOrCreate(t.Context(), t.TempDir()))
	defer s.Close()
	inForce := testenv.Must(authority.Open(s, authority.Options{}))
	g := testenv.Must(gate.New(gate.Options{Store: s, Authority: inForce, Secrets: launch.Credentials, Warn: func(string) {}}))
	servers := New(g, Options{})
	g.Start(servers)
	defer g.Close()
	link := servers.Link(LinkOptions{Server: "ledger"})
	after := func(err error) *authority.Snapshot {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return testenv.Must(inForce.Refresh())
	}

	text := fmt.Appendf(nil, "{approvers: {dana: {key: %q}}, servers: {ledger: {url: %q}}}", key.Public(), url)
	untrusted := after(inForce.Apply(after(nil), testenv.Must(config.Parse("policy", text)).File, dana))
	trusted := after(inForce.Trust(dana, "ledger", launch.Shape{URL: url}, "", nil))
	inUse, _ := link.resolve()
	link.routeUnder(untrusted)
	if now, refusal := link.resolve(); refusal != nil || now.running != inUse.running {
		t.Errorf("the server in use was replaced (%v)", refusal)
	}

	after(inForce.RevokeTrust(dana, "ledger", inUse.trust.Fingerprint))
	link.resolve()
	if r, _ := link.routeUnder(trusted); r != nil {
		t.Error("a server whose trust is revoked got a new session")
	}
}
