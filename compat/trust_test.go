//go:build compat

package compat

import (
	"fmt"
	"testing"

	"github.com/writehold/writehold/compat/realhost"
	"github.com/writehold/writehold/e2e/harness"
)

// A host connects although its server is not trusted yet. All but Codex take up
// the server's tools while the model goes on working.
func TestTrustWhileTheHostRuns(t *testing.T) {
	for _, host := range realhost.All {
		t.Run(host.Name, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			ledger := w.Ledger("ledger")
			w.WritePolicy(policy(""))
			w.As("dana", "apply").OK()
			host.Configure(w, realhost.Entry{Name: "ledger", Command: w.Argv("run", "ledger"), Allow: []string{"get_balance", waitTool}})
			b := books{World: w, ledger: ledger, model: host.Start(w)}
			if b.model.Offers("ledger", "get_balance") || len(ledger.Starts()) > 0 {
				t.Fatal("the server is in use before it is trusted")
			}

			w.As("dana", "trust", "ledger").OK()
			for turn := 0; turn < 50 && !b.model.Offers("ledger", "get_balance"); turn++ {
				harness.Contains(t, b.wait(fmt.Sprint("none", turn)).Text, "unknown_call")
			}
			if host != realhost.Codex {
				b.read()
			} else if b.model.Offers("ledger", "get_balance") {
				t.Error("Codex now takes up new tools; say so in docs/reference/hosts.md")
			}
			b.model.Finish()
		})
	}
}
