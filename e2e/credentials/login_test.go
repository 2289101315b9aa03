package credentials

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestLoginIsStoredEncryptedAndACallersTokenIsNoSubstitute(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	w.Env = []string{"NORTH=" + TenantToken("north"), "HOLDER=" + AccessToken}
	w.TrustConfig(`
		agents:
		  north: {token: "${env:NORTH}"}
		  holder: {token: "${env:HOLDER}"}
		servers:
		  ledger: {url: "` + BehindLogin(t, ledger.Server) + `", oauth: {client_id: gateway, account: shared}, tools: {get_*: read}}`)
	gateway := w.Serve()
	// The server would accept this caller's token, if it ever saw it.
	harness.Contains(t, gateway.Connect("/mcp/ledger", AccessToken).Call("get_balance", `{}`).Text, "login")
	Want(t, "what the server received", ledger.Transcript(), "")

	login := w.Spawn(w.Argv("login", "ledger", "--no-browser")...)
	address := login.Await("the address", func(m harness.Message) bool { return strings.Contains(m.Raw, "/authorize?") })
	page, err := http.Get(strings.TrimSpace(address.Raw))
	if err != nil {
		t.Fatal(err)
	}
	page.Body.Close()
	Want(t, "login's exit code", login.ExitCode(), 0)

	host := gateway.Connect("/mcp/ledger", TenantToken("north"))
	harness.Eventually(t, "the gateway to use the login", func() bool { return !host.Call("get_balance", `{}`).IsError })
	harness.Lacks(t, fmt.Sprint(ledger.WantCalls("get_balance", 1)[0]), TenantToken("north"))

	visible := host.Transcript() + login.Transcript() + w.Logs() + w.CLI("audit", "export").OK().Stdout
	for _, dir := range []string{w.State, w.Home, w.Dir} {
		filepath.WalkDir(dir, func(path string, file fs.DirEntry, err error) error {
			if err == nil && file.Type().IsRegular() {
				visible += w.ReadFile(path)
			}
			return err
		})
	}
	Want(t, "whether the store was read", strings.Contains(visible, "SQLite format"), true)
	for _, token := range []string{AccessToken, RefreshToken} {
		for _, form := range []string{token, hex.EncodeToString([]byte(token)), base64.StdEncoding.EncodeToString([]byte(token[:24]))} {
			Want(t, "whether "+form+" can be read", strings.Contains(visible, form), false)
		}
	}
}
