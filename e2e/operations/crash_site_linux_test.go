package operations

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// An errand is one part of a call's life, in which a process meets a fault.
type errand struct {
	name   string
	server string   // plain, or leased, which has a write credential
	tool   string   // send_payment is allowed, and post_draft is held
	from   string   // the state that the call is in, if it has been made
	decide []string // the command that meets the fault; with none, the gateway does
}

func (e errand) rejects() bool { return slices.Contains(e.decide, "reject") }

// A crashSite is a World with state folders to start from. It takes one trial at a time.
type crashSite struct {
	world   *harness.World
	ledger  *harness.Ledger
	issuer  ScriptIssuer
	folders map[string]string // by the state of the calls in it
	calls   map[string]string // their ids, by server
}

// onEachStore runs f for SQLite and for PostgreSQL.
func onEachStore(t *testing.T, f func(t *testing.T, onPostgres bool)) {
	t.Run("SQLite", func(t *testing.T) { f(t, false) })
	t.Run("PostgreSQL", func(t *testing.T) { f(t, true) })
}

func newCrashSite(t *testing.T, onPostgres bool) *crashSite {
	w := harness.New(t)
	if onPostgres {
		w.OnPostgresByWire()
	} else {
		w.NeedsSQLite()
	}
	s := &crashSite{w, w.Ledger("plain"), NewScriptIssuer(w), map[string]string{}, map[string]string{}}
	s.ledger.SetDraft("d1", `{"total":900}`)
	const tools = `tools: {get_draft: read, send_payment: act, post_draft: {class: act, preview: {tool: get_draft, args: {id: args.draft_id}}}}`
	w.Signed(People + `
		approval: {wait: 0s, expires: 24h, collect: 24h}
		servers:
		  plain:
		    {{launch "plain"}}
		    ` + tools + `
		  leased:
		    {{launch "plain"}}
		    credentials: {write: {` + s.issuer.Command("write") + `, env: {TOKEN: "{token}"}}}
		    ` + tools + `
		rules: [{name: payments, allow: "*.send_payment"}]`)
	w.As("dana", "trust", "leased").OK()
	keep := func(state string) {
		s.folders[state] = copyFolder(t, w.State)
		if onPostgres {
			w.Postgres.Keep("calls " + state)
		}
	}
	keep("")

	servers := []string{"plain", "leased"}
	host := w.Run("--agent", "bookkeeper")
	for _, server := range servers {
		s.calls[server] = host.Call(server+"__post_draft", Draft).Held()
	}
	host.Close()
	keep("pending")
	for _, server := range servers {
		w.As("dana", "approve", s.calls[server]).OK()
	}
	keep("approved")

	s.ledger.OnCall("post_draft", harness.Drop)
	host = w.Run("plain", "--agent", "bookkeeper")
	host.Wait(s.calls["plain"]).Refused("outcome_uncertain")
	host.Close()
	keep("uncertain")
	return s
}

// rewind takes a database back to when its calls were in that state.
func (s *crashSite) rewind(state string) {
	if s.world.Postgres != nil {
		s.world.Postgres.Rewind("calls " + state)
	}
}

func copyFolder(t *testing.T, from string) string {
	to := filepath.Join(t.TempDir(), "state")
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		t.Fatal(err)
	}
	return to
}
