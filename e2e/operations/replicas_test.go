package operations

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func onPostgres(w *harness.World, _ *harness.Ledger) { w.OnPostgres() }

func TestReplicasServeOneHostAsIfTheyWereOne(t *testing.T) {
	w, ledger := Books{Signed: true, Prepare: onPostgres, Rules: []string{`{name: pay, allow: ledger.send_payment}`}}.Open(t)
	replicas := w.Replicas(3, "--anonymous")

	// Held on the first, approved by another process, joined on the second, collected on the third.
	first := replicas.Replica(0).Connect("/mcp/ledger", "")
	session := http.Header{"Mcp-Session-Id": {first.Greeting.Header.Get("Mcp-Session-Id")}}
	on := func(i int, tool, arguments string) string {
		_, body := replicas.Replica(i).Post("/mcp/ledger", "", session, `{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{"name":"`+tool+`","arguments":`+arguments+`}}`)
		return body
	}
	id := first.Call("post_entry", Entry).Held()
	harness.Contains(t, on(1, "post_entry", Entry), "approval_pending", id)
	w.As("dana", "approve", id).OK()
	harness.Contains(t, on(2, "writehold_wait", `{"id":"`+id+`"}`), "posted 1")
	harness.Contains(t, on(1, "writehold_wait", `{"id":"`+id+`"}`), "posted 1")
	harness.Contains(t, on(1, "writehold_wait", `{"id":"a\u0000b"}`), "unknown_call")
	ledger.WantCalls("post_entry", 1)
	w.WantEvents(id, "pending", "decision", "approved", "sending", "succeeded")

	// Behind the balancer, an answer or a cancellation goes to the replica after the one that has the call.
	host := replicas.Dial("/mcp/ledger", "").Initialize(`{"elicitation":{}}`)
	handler, resume := harness.Paused(harness.Text("drafted"))
	ledger.OnCall("draft_entry", func(x *harness.Exchange) {
		x.Send(`{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"message":"Which?","requestedSchema":{"type":"object","properties":{}}}}`)
		handler(x)
	})
	open := host.Begin("draft_entry", `{}`)
	host.Send(`{"jsonrpc":"2.0","id":` + host.AwaitMethod("elicitation/create").ID + `,"result":{"action":"decline"}}`)
	harness.Eventually(t, "the answer to reach the server", func() bool { return strings.Contains(ledger.Transcript(), "decline") })
	resume()
	open.Result().OK()

	ledger.OnCall("send_payment", harness.Hang)
	open = host.Begin("send_payment", `{}`)
	ledger.AwaitCalls("send_payment", 1)
	open.Cancel()
	host.Call("send_payment", `{}`).Refused("outcome_uncertain")
	ledger.WantCalls("send_payment", 1)

	// A rotation in two steps, with a call waiting. The replica that lacks the new secret stops.
	id = host.Call("post_entry", `{"amount":7}`).Held()
	w.CLI("key", "rotate").Exits(1).Says("writehold key new")
	keyFile := filepath.Join(w.State, "key")
	firstSecret := w.ReadFile(keyFile)
	w.WriteFile(keyFile, firstSecret+w.CLI("key", "new").OK().Stdout)
	replicas.Replace(0)
	w.CLI("key", "rotate").OK().Says("Secret 2 is in force")
	w.As("dana", "approve", id).OK()
	harness.Lacks(t, on(1, "post_entry", `{"amount":7}`), "posted")
	ledger.WantCalls("post_entry", 1)
	harness.Contains(t, on(0, "post_entry", `{"amount":7}`), "posted 2", id)
	w.CLI("audit", "verify").OK()

	for _, start := range ledger.Starts() {
		harness.Lacks(t, strings.Join(start.Env, " "), strings.TrimSpace(firstSecret), w.Postgres.Password)
	}
	harness.Lacks(t, w.Logs()+w.CLI("status").OK().Says("postgres://postgres@127.0.0.1").Text(), strings.TrimSpace(firstSecret), w.Postgres.Password)
}

func TestEveryCommandFindsTheStoreThatTheFileFirstNamed(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	db := harness.Postgres(t)
	w.Env = []string{"DB_PASSWORD=" + db.Password}
	line := "store: " + strings.Replace(db.URL, db.Password, "${env:DB_PASSWORD}", 1)
	ledger := w.Ledger("ledger")
	w.Signed(People + line + "\nservers:\n  ledger:\n    " + ledger.Launch())
	Want(t, "the server's DB_PASSWORD", ledger.Starts()[0].Getenv("DB_PASSWORD"), "")
	Want(t, "the statements in PostgreSQL", db.SQL(`SELECT count(*) > 0 FROM statements`)[0], "t")
	policy := w.ReadFile(w.Config)

	// An edit of the line, which nobody signs, leads nowhere. A damaged file does not lose the store.
	w.WriteFile(w.Config, strings.Replace(policy, "/postgres?", "/template1?", 1))
	w.CLI("serve").Exits(1).Says("is not the one that this state folder has been used with")
	w.WriteFile(w.Config, strings.Replace(policy, line, "", 1))
	w.CLI("serve").Exits(1).Says("is not the one that this state folder has been used with")
	w.WriteFile(w.Config, policy+"\n[")
	w.CLI("audit", "verify").OK()
	w.WriteFile(w.Config, policy)

	// Another machine needs the key, and gets no new one.
	key := filepath.Join(w.State, "key")
	w.State += "-elsewhere"
	w.CLI("serve").Exits(1).Says("a new one would not open it", "WRITEHOLD_STATE_KEY")
	if _, err := os.Stat(filepath.Join(w.State, "key")); err == nil {
		t.Error("a key was made for a store that has one")
	}
	w.Env = append(w.Env, "WRITEHOLD_STATE_KEY="+strings.Repeat("ab", 32))
	w.CLI("serve").Exits(1).Says("is not this store's")
	w.Env = []string{"DB_PASSWORD=wrong-password"}
	w.CLI("--state-key", key, "pending").Exits(1).Says("password authentication failed")
	w.Env = []string{"DB_PASSWORD=" + db.Password}
	w.CLI("--state-key", key, "pending").OK()
	harness.Lacks(t, w.Logs(), db.Password, "wrong-password")
}
