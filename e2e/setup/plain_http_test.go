package setup

import (
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// asRemote spells a server's address so that it reaches loopback but does not count as it.
func asRemote(server *harness.Server) string {
	return strings.Replace(server.URL, "127.0.0.1", "LOCALHOST", 1)
}

func TestCredentialsGoOverPlainHTTPOnlyWhereThePolicyAllows(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	w.Env = append(w.Env, "NO_PROXY=*", "ADDRESS="+asRemote(ledger.Server), "TOKEN=made-up-token")
	w.TrustConfig(People + `
		servers:
		  ledger: {url: "${env:ADDRESS}", headers: {Authorization: "Bearer ${env:TOKEN}"}, tools: {get_*: read}}`)
	refused := Bookkeeper(w).Call("get_balance", `{}`)
	refused.Refused("upstream_unavailable")
	harness.Eventually(t, "the remedy", func() bool { return strings.Contains(w.Logs(), "allow_http: true") })
	ledger.WantCalls("get_balance", 0)

	w.EditPolicy("${env:ADDRESS}", asRemote(ledger.Server))
	w.CLI("policy", "check").Exits(1).Says("unencrypted", "allow_http")

	w.EditPolicy("headers:", "allow_http: true, headers:")
	Bookkeeper(w).Call("get_balance", `{}`).OK()
	ledger.WantCalls("get_balance", 1)
}

func TestInitWrapsAnEntryThatUsesPlainHTTPAndSaysSo(t *testing.T) {
	l := NewLaptop(t)
	l.Env = append(l.Env, "NO_PROXY=*")
	l.List(l.Claude, `"books": {"type": "http", "url": "`+asRemote(l.Ledger.Server)+`", "headers": {"Authorization": "Bearer made-up-token"}}`)
	l.As("dana", "init").OK().Says("unencrypted", "allow_http")
	harness.Contains(t, l.ReadFile(l.Config), "allow_http: true")
	Want(t, "wrapped", l.Wrapped(l.Claude, "books"), true)
	l.Connect(l.Claude, "books").Call("get_balance", "{}").OK()
	l.Ledger.WantCalls("get_balance", 1)
}

func TestInitLeavesAPlainHTTPEntryThatThePolicyWouldRefuse(t *testing.T) {
	l := NewLaptop(t)
	l.Env = append(l.Env, "NO_PROXY=*")
	l.WritePolicy("servers:\n  books: {tools: {get_*: read}}\n")
	l.List(l.Claude, `"books": {"type": "http", "url": "`+asRemote(l.Ledger.Server)+`", "headers": {"Authorization": "Bearer made-up-token"}}`)
	before := l.ReadFile(l.Claude)
	l.As("dana", "init").Says("unencrypted", "allow_http")
	Want(t, "the host's file", l.ReadFile(l.Claude), before)
}
