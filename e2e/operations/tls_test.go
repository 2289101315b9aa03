package operations

import (
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestTLSFollowsItsFilesAndConnectChecksIt(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	w.Env = []string{"TOKEN=" + TenantToken("north")}
	w.TrustConfig(`
		agents: {north: {token: "${env:TOKEN}"}}
		servers:
		  ledger:
		    {{launch "ledger"}}
		    tools: {get_*: read}`)
	w.CLI("serve", "--listen", "0.0.0.0:0").Exits(2).Says("clear text", "--behind-proxy")

	file := func(name, text string) string {
		w.WriteFile(filepath.Join(w.Dir, name), text)
		return name
	}
	first, firstKey := SelfSigned(t)
	renewed, renewedKey := SelfSigned(t)
	gateway := w.Serve("--tls-cert", file("cert", first), "--tls-key", file("key", firstKey))
	host := w.Spawn(w.Argv("connect", gateway.URL+"/mcp/ledger", "--token-env", "TOKEN", "--ca", file("ca", renewed))...)
	host.Send(strings.Replace(InitializeRequest, `"id":1`, `"id":"early"`, 1))
	refusal := host.Await("a refusal", func(m harness.Message) bool { return m.ID == `"early"` })
	harness.Contains(t, refusal.Raw, "certificate", "Nothing was sent")

	file("cert", renewed+"\n")
	file("key", renewedKey)
	host.Speak("2025-06-18", `{"roots":{}}`)
	ledger.OnCall("get_balance", func(x *harness.Exchange) { harness.Text(ledger.Ask(x, "roots/list", "{}").Get("result"))(x) })
	reading := host.Begin("get_balance", `{}`)
	host.Answer(host.AwaitMethod("roots/list"), `{"roots":[]}`)
	harness.Contains(t, reading.Result().OK().Text, `{"roots":[]}`)
}
