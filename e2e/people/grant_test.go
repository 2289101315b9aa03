package people

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestThirtyEditsNeedOneApprovalWithAFolderGrant(t *testing.T) {
	t.Parallel()
	server := harness.ReferenceServer(t, "filesystem")
	w := harness.New(t)
	w.Signed(People + `
		approval: {wait: 0s}
		servers:
		  files:
		    command: [` + harness.Quote(server[0]) + `, ` + harness.Quote(server[1]) + `, ` + harness.Quote(w.Dir) + `]
		    tools:
		      read_*: read
		      edit_file: {class: act, preview: {tool: read_text_file, args: {path: args.path}}}
		      move_file: act`)
	w.As("dana", "trust", "files").OK()
	at := func(name string) string { return w.Dir + string(filepath.Separator) + filepath.FromSlash(name) }
	for _, name := range []string{"src/0.go", "src/1.go", "src/deep/2.go", "deploy.yml", "src-old/0.go"} {
		os.MkdirAll(filepath.Dir(at(name)), 0o700)
		w.WriteFile(at(name), "v0")
	}
	host := w.Run("files", "--agent", "bookkeeper")
	edit := func(name string, from int) harness.Result {
		return host.Call("edit_file", fmt.Sprintf(`{"path":%s,"edits":[{"oldText":"v%d","newText":"v%d"}]}`, harness.Quote(at(name)), from, from+1))
	}

	sources := []string{"src/0.go", "src/1.go", "src/deep/2.go"}
	id := edit(sources[0], 0).Held()
	w.As("dana", "approve", id, "--grant").OK().Says("path inside", "Unbounded", "edits", "is live")
	host.Wait(id).OK()
	for i := 1; i < 30; i++ {
		edit(sources[i%3], i/3).OK()
	}
	Want(t, "the last file", w.ReadFile(at(sources[2])), "v10")
	Want(t, "the calls held", len(RecordsOf(w, "pending")), 1)
	Want(t, "the uses", GrantsOf(w)[0].Used, 29)

	elsewhere := []string{"deploy.yml", "src-old/0.go", "src/../deploy.yml"}
	if os.Symlink(at("deploy.yml"), at("src/link")) == nil {
		elsewhere = append(elsewhere, "src/link")
	}
	for _, name := range elsewhere {
		edit(name, 0).Held()
	}
	Want(t, "the file outside", w.ReadFile(at("deploy.yml")), "v0")

	move := func(from, to string) harness.Result {
		return host.Call("move_file", `{"source":`+harness.Quote(at(from))+`,"destination":`+harness.Quote(at(to))+`}`)
	}
	w.As("dana", "grant", move("src/0.go", "src/a.go").Held(), "--within", at("src")).OK().Says("destination and source inside")
	move("src/1.go", "out.go").Held()
	move("deploy.yml", "src/deploy.yml").Held()
	move("src/1.go", "src/b.go").OK()
	w.CLI("audit", "verify").OK()
}

func TestGrantOfNUsesGivesExactlyNUnderARace(t *testing.T) {
	w, ledger := Books{}.Open(t)
	hosts := []*harness.Host{Bookkeeper(w), Bookkeeper(w), Bookkeeper(w), Bookkeeper(w)}
	id := GrantEntries(w, hosts[0], "--uses", "7")
	var calls []harness.Open
	for i := range 40 {
		calls = append(calls, hosts[i%4].Begin("post_entry", Amount(i)))
	}
	held := 0
	for _, call := range calls {
		if result := call.Result(); result.IsError {
			result.Held()
			held++
		}
	}
	ledger.WantCalls("post_entry", 7)
	Want(t, "the calls held", held, 33)
	Want(t, "the uses recorded", len(RecordsOf(w, "grant_used")), 7)
	for _, sent := range RecordsOf(w, "sending") {
		harness.Contains(t, sent.Line, `"grant":"`+id+`"`, `"approvers":["dana"]`, `"by":["grant"]`)
	}
	Want(t, "the grants left", len(GrantsOf(w)), 0)
}

func TestGrantCoversOnlyWhatItsSignerWasTold(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", `{"amount":500,"memo":"rent","account":"secret-4711"}`).Held()
	w.As("dana", "approve", id).OK().Says("writehold grant " + id)
	w.As("dana", "grant", id).OK().Says("amount from 0 to 500", `account is "secret-4711"`, "Unbounded  memo")
	for _, outside := range []string{
		`{"amount":501,"account":"secret-4711"}`, `{"amount":-9000,"account":"secret-4711"}`,
		`{"amount":5,"account":"other"}`, `{"amount":5}`, `{"amount":5,"account":"secret-4711","override":true}`,
	} {
		host.Call("post_entry", outside).Held()
	}
	inside := `{"amount":499,"account":"secret-4711","memo":"anything"}`
	w.Run("ledger", "--agent", "clerk").Call("post_entry", inside).Held()
	host.Call("send_payment", inside).Held()
	ledger.WantCalls("post_entry", 0)
	host.Call("post_entry", inside).OK()
	harness.Lacks(t, w.CLI("audit", "export").OK().Stdout, "secret-4711")
}

func TestProposedGrantDoesNotCoverADraftThatHasGrown(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_draft", Draft).Held()
	w.As("dana", "approve", id, "--grant").OK().Says(`draft_id is "d1"`, "preview.total from 0 to 900", "the rest of what the preview shows")
	host.Wait(id).OK()
	ledger.SetDraft("d1", `{"total":899}`)
	host.Call("post_draft", Draft).OK()
	ledger.SetDraft("d1", `{"total":90000}`)
	host.Call("post_draft", Draft).Held()
	ledger.WantCalls("post_draft", 2)
	w.As("dana", "grant", id, "--same", "draft_id").OK().Says("Unbounded  what the preview shows")
}

func TestGrantAnswersOnlyTheAskThatItWasMadeFor(t *testing.T) {
	w, ledger := Books{Tool: `wipe: {class: act, always_ask: true}`, Prepare: WithTool("wipe", ""), Rules: []string{
		`{name: large, ask: ledger.post_entry, when: "args.amount > 1000"}`,
		`{name: huge, deny: ledger.post_entry, when: "args.amount > 9000"}`,
		`{name: fragile, ask: ledger.post_entry, when: "args.memo == 'x'"}`,
	}}.Open(t)
	host := Bookkeeper(w)
	GrantEntries(w, host, "--unbounded")
	host.Call("post_entry", Amount(1001)).Held()
	host.Call("post_entry", Amount(9001)).Refused("policy_denied")
	erroring := host.Call("post_entry", `{"amount":1}`).Held()
	w.As("dana", "grant", erroring).Exits(1).Says("could not be evaluated")
	w.As("dana", "approve", host.Call("wipe", `{}`).Held(), "--grant").Exits(1).Says("always_ask")
	ledger.WantCalls("post_entry", 0)

	w.As("dana", "grant", host.Call("post_draft", Draft).Held(), "--max", "preview.total=1000").OK()
	ledger.SetDraft("large", `{"total":1000.01}`)
	ledger.SetDraft("small", `{"total":1000}`)
	host.Call("post_draft", `{"draft_id":"large"}`).Held()
	host.Call("post_draft", `{"draft_id":"small"}`).OK()
	w.As("dana", "grant", host.Call("post_draft", Draft).Held(), "--unbounded").OK()
	host.Call("post_draft", `{"draft_id":"has no preview"}`).Held()
	ledger.WantCalls("post_draft", 1)

	w.As("dana", "grant", host.Call("send_payment", Amount(1)).Held(), "--unbounded").OK()
	host.Call("send_payment", Amount(2)).OK()
	host.Call("get_balance", `{}`).OK()
	host.Call("send_payment", Amount(2)).Held() // a recent twin
	ledger.OnCall("send_payment", harness.Fail(-32603, "lost"))
	host.Call("send_payment", Amount(3)).Refused("outcome_uncertain")
	host.Call("send_payment", Amount(4)).Held()
	ledger.WantCalls("send_payment", 2)
}

func TestGrantNeedsTheApproversAndQuorumOfTheCall(t *testing.T) {
	w, ledger := Books{Rules: []string{`{name: two, ask: ledger.post_entry, approvers: [finance], quorum: 2}`}}.Open(t)
	host := Bookkeeper(w)
	held := host.Call("post_entry", Entry).Held()
	w.As("omar", "grant", held).Exits(1).Says("may not")
	id := GrantEntries(w, host)
	w.As("dana", "grant", "sign", id).Exits(1).Says("already")
	w.As("omar", "grant", "sign", id).Exits(1)
	host.Call("post_entry", Amount(1)).Held()

	w.As("lena", "approve", held, "--grant").OK().Says("Grant " + id + " is live")
	host.Call("post_entry", Amount(2)).OK()
	ledger.WantCalls("post_entry", 1)
	harness.Contains(t, RecordsOf(w, "sending")[0].Line, `"approvers":["dana","lena"]`)
}

func TestGrantEndsWhenRevokedOrExpiredWhateverItsRowSays(t *testing.T) {
	w, ledger := Books{}.Open(t)
	w.NeedsSQLite()
	host := Bookkeeper(w)
	keepRow := func() { w.SQL(`DROP TABLE IF EXISTS kept`); w.SQL(`CREATE TABLE kept AS SELECT * FROM grants`) }
	restoreRow := func() {
		w.SQL(`INSERT OR REPLACE INTO grants SELECT id, agent, instance, tool, 1 << 62, sealed FROM kept`)
	}

	id := GrantEntries(w, host)
	keepRow()
	w.CLI("show", id).Exits(1).Says("is a grant")
	w.CLI("grant", "revoke", id[:6]).OK()
	restoreRow()
	host.Call("post_entry", Amount(1)).Held()
	Want(t, "the revocations recorded", len(RecordsOf(w, "grant_revoked")), 1)

	w.As("dana", "grant", host.Call("post_entry", Entry).Held(), "--for", "2s").OK()
	keepRow()
	harness.Eventually(t, "the grant to expire", func() bool { return len(GrantsOf(w)) == 0 })
	restoreRow()
	host.Call("post_entry", Amount(2)).Held()
	ledger.WantCalls("post_entry", 0)

	GrantEntries(w, host, "--uses", "1")
	keepRow()
	host.Call("post_entry", Amount(3)).OK()
	restoreRow()
	host.Call("post_entry", Amount(4)).Held()
	w.CLI("audit", "verify").OK()
	w.SQL(`UPDATE records SET call_id = '' WHERE line LIKE '%grant_used%'`)
	w.CLI("audit", "verify").Exits(1)
}

func TestGrantLapsesWithItsToolsEntryAndApplyOffersToRenewIt(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	host := Bookkeeper(w)
	id := GrantEntries(w, host, "--uses", "3")
	host.Call("post_entry", Amount(1)).OK()

	w.EditPolicy("post_entry: act", "post_entry: {class: act, show: [memo]}")
	w.As("dana", "apply").OK().Says("writehold grant renew " + id)
	Want(t, "its state", GrantsOf(w)[0].State, "lapsed")
	host.Call("post_entry", Amount(2)).Held()
	w.As("dana", "grant", "renew", id).OK()
	w.As("dana", "grant", "renew", id).Exits(1)
	host.Call("post_entry", Amount(3)).OK()

	w.EditPolicy("show: [memo]", "show: [amount]")
	w.Terminal("apply", "--key", w.Key("dana")).Answer(confirm, "y").Answer("Renew it.*"+confirm, "y").Finish().OK()
	host.Call("post_entry", Amount(4)).OK()
	host.Call("post_entry", Amount(5)).Held()
	ledger.WantCalls("post_entry", 3)
}

func TestReturningToARevisionRevivesNoGrant(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	host := Bookkeeper(w)
	id := GrantEntries(w, host)
	w.EditPolicy("post_entry: act", "post_entry: {class: act, show: [memo]}")
	w.As("dana", "apply").OK()
	w.EditPolicy("post_entry: {class: act, show: [memo]}", "post_entry: act")
	w.As("dana", "apply").OK()
	Want(t, "its state", GrantsOf(w)[0].State, "lapsed")
	host.Call("post_entry", Amount(1)).Held()
	w.As("dana", "grant", "renew", id).OK()
	host.Call("post_entry", Amount(2)).OK()
	ledger.WantCalls("post_entry", 1)
}

func TestTerminalInboxSignsAGrantThatLacksASignature(t *testing.T) {
	w, _ := Books{Rules: []string{`{name: two, ask: ledger.post_entry, approvers: [finance], quorum: 2}`}}.Open(t)
	host := Bookkeeper(w)
	id := GrantEntries(w, host)
	w.As("dana", "reject", w.AwaitPending(), "--reason", "only the grant").OK()

	s := inboxScreen(t, w, "--key", w.Key("lena"))
	s.shows("Grant " + id)
	s.shows("amount from 0 to 500")
	s.begin("a", "Sign grant").then("y", "is live").shows("Nothing is waiting")
	host.Call("post_entry", Amount(1)).OK()
}

func TestBadBoundsSignNothing(t *testing.T) {
	w, _ := Books{}.Open(t)
	id := Bookkeeper(w).Call("post_entry", Entry).Held()
	for _, row := range [][]string{
		{"add --grant", "--uses", "3"},
		{"from 1 to 1000", "--grant", "--uses", "0"},
		{"at most 30d", "--grant", "--for", "1y"},
		{"not a duration", "--grant", "--for", "soon"},
		{"no number", "--grant", "--max", "amuont=5"},
		{"plain number", "--grant", "--max", "amount=1,000"},
		{"no argument", "--grant", "--same", "meno"},
		{"would bound nothing", "--grant", "--within", w.Dir},
		{"would bound nothing", "--grant", "--within", ""},
		{"not a folder", "--grant", "--within", "absent"},
	} {
		w.As("dana", append([]string{"approve", id}, row[1:]...)...).Says(row[0])
	}
	w.WantState(id, "pending")
	Want(t, "the grants", len(GrantsOf(w)), 0)
}
