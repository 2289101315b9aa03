//go:build unix

package credentials

import (
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// BenchmarkWriteDelivery times an allowed write through `run`, with each way of delivering its credential.
func BenchmarkWriteDelivery(b *testing.B) {
	const secret, variable = `secret: "${env:WRITE}"`, `, env: {TOKEN: "{token}"}`
	overHTTP := func(_ *harness.World, l *harness.Ledger) string { l.UseHTTP(); return "" }
	for _, c := range []struct {
		name, write string
		prepare     func(*harness.World, *harness.Ledger) (provider string)
	}{
		{"stdio/none", "", nil},
		{"stdio/process", secret + variable, nil},
		{"stdio/vault", `, env: {TOKEN: "{password}"}`, func(w *harness.World, _ *harness.Ledger) string {
			vault := harness.Vault(w.T)
			vault.Manage(harness.Postgres(w.T), map[string]string{"writer": ""})
			w.Env = append(w.Env, "VAULT_TOKEN="+vault.Token)
			return `vault: {address: "` + vault.URL + `", token: "${env:VAULT_TOKEN}", path: database/creds/writer}`
		}},
		{"http/none", "", overHTTP},
		{"http/session", secret, overHTTP},
		{"http/header", secret, func(w *harness.World, l *harness.Ledger) string {
			speakWithoutSessions(l)
			return overHTTP(w, l)
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			w := harness.New(b)
			ledger, write := w.Ledger("ledger"), c.write
			ledger.OnCall("post_entry", harness.Text("posted"))
			if c.prepare != nil {
				write = c.prepare(w, ledger) + write
			}
			if write != "" {
				write = "credentials: {write: {" + write + "}}"
			}
			w.Env = append(w.Env, "WRITE="+Planted)
			w.TrustConfig(`
				servers:
				  ledger:
				    {{launch "ledger"}}
				    ` + write + writerTools)
			host := w.Run("ledger")
			host.Call("post_entry", `{"amount":1}`).OK()
			for b.Loop() {
				host.Call("post_entry", `{"amount":1}`).OK()
			}
		})
	}
}
