package calls

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// stagedBooks has two stageable tools: book, with a preview, and mail, without.
func stagedBooks(rules ...string) Books {
	return Books{
		Tool: `book: {class: act, stage: true, preview: {tool: get_draft, args: {id: args.draft_id}}}
		      mail: {class: act, stage: true, repeatable: true}`,
		Rules: rules,
		Prepare: func(w *harness.World, ledger *harness.Ledger) {
			ledger.AddTool(`{"name":"book","description":"Books it.","inputSchema":{"type":"object","required":["draft_id"]},"outputSchema":{"type":"object"}}`, harness.Structured(`{}`))
			WithTool("mail", "")(w, ledger)
		},
	}
}

func submission(staged harness.Result) string { return `{"id":"` + staged.Call.ID + `"}` }

func TestStagedChangeGoesThroughTheGateByteForByte(t *testing.T) {
	const arguments = `{"z":1.10,  "draft_id":"d1","memo":"confidential-rent"}`
	w, ledger := stagedBooks().Open(t)
	host := Bookkeeper(w)
	harness.Contains(t, host.Tools()["stage_book"], "Books it.", `"required":["draft_id"]`)
	harness.Lacks(t, host.Tools()["stage_book"], "outputSchema")
	host.Call("stage_book", `{}`).Refused("invalid_arguments")
	host.Call("stage_post_entry", Entry).Refused("unknown_tool")

	staged := host.Call("stage_book", arguments).OK()
	harness.Contains(t, staged.Text, "Northwind", staged.Call.ID)
	Want(t, "the calls that wait", len(w.Pending()), 0)
	files, _ := filepath.Glob(filepath.Join(w.State, "writehold.db*"))
	for _, file := range files {
		stored, _ := os.ReadFile(file)
		harness.Lacks(t, string(stored), "confidential-rent")
	}

	w.Run("ledger", "--agent", "clerk").Call("writehold_submit", submission(staged)).Refused("unknown_call")
	id := host.Call("writehold_submit", `{"id":"`+staged.Call.ID+`","memo":"swapped"}`).Held()
	Want(t, "the call that a repeat joins", host.Call("writehold_submit", submission(staged)).Held(), id)
	host.Call("writehold_submit", `{"id":"`+id+`"}`).Refused("unknown_call")
	ledger.WantCalls("book", 0)

	w.CLI("show", id, "--full").OK().Says(staged.Call.ID)
	w.As("dana", "approve", id).OK()
	host.Wait(id).OK()
	harness.Contains(t, host.Call("writehold_submit", submission(staged)).OK().Text, "replay")
	Want(t, "the arguments sent", ledger.WantCalls("book", 1)[0].Arguments(), arguments)
	w.WantEvents(staged.Call.ID, "staged", "submitted")
	w.CLI("audit", "verify").OK()
}

func TestRacingSubmissionsSendOnce(t *testing.T) {
	w, ledger := stagedBooks(AllowEverything).Open(t)
	hosts := []*harness.Host{Bookkeeper(w), Bookkeeper(w), Bookkeeper(w)}
	staged := hosts[0].Call("stage_mail", `{}`).OK() // repeatable, so twins alone would not stop it
	ledger.WantCalls("mail", 0)
	var calls []harness.Open
	for i := range 12 {
		calls = append(calls, hosts[i%3].Begin("writehold_submit", submission(staged)))
	}
	for _, call := range calls {
		call.Result().OK()
	}
	ledger.WantCalls("mail", 1)
}

func TestSubmissionIsJudgedOnTheStateAndPolicyOfItsOwnTime(t *testing.T) {
	w, ledger := stagedBooks(AllowEverything, `{name: never, deny: ledger.mail, when: "has(args.bcc)"}`).Open(t)
	host := Bookkeeper(w)
	host.Call("stage_mail", `{"bcc":"x"}`).Refused("policy_denied")
	book, mail := host.Call("stage_book", Draft).OK(), host.Call("stage_mail", `{"cc":"x"}`).OK()

	ledger.SetDraft("d1", `{"total":90000,"payee":"Northwind"}`)
	host.Call("writehold_submit", submission(book)).Refused("stale_preview")
	w.EditPolicy("args.bcc", "args.cc")
	Bookkeeper(w).Call("writehold_submit", submission(mail)).Refused("policy_denied")
	ledger.WantCalls("book", 0)
	ledger.WantCalls("mail", 0)
}

func TestStagingShowsNoPreviewThatTheAgentMayNotRead(t *testing.T) {
	w, _ := stagedBooks(`{name: private, deny: ledger.get_draft, when: "agent == 'clerk'"}`).Open(t)
	harness.Contains(t, Bookkeeper(w).Call("stage_book", Draft).OK().Text, "Northwind")
	clerk := w.Run("ledger", "--agent", "clerk")
	staged := clerk.Call("stage_book", Draft).OK()
	w.CLI("show", clerk.Call("writehold_submit", submission(staged)).Held()).OK().Says("Northwind")
	harness.Lacks(t, clerk.Transcript(), "Northwind")
}

func TestStagedDiffCountsAgainstTheLimitsOfItsRead(t *testing.T) {
	b := stagedBooks()
	b.Top = `limits: [{name: reads, tools: ledger.get_draft, max: 1, per: 1h, over: deny}]`
	w, _ := b.Open(t)
	host := Bookkeeper(w)
	harness.Contains(t, host.Call("stage_book", Draft).OK().Text, "Northwind")
	host.Call("get_draft", `{"id":"d1"}`).Refused("limit_exceeded")
	harness.Lacks(t, host.Call("stage_book", Draft).OK().Text, "Northwind")
}

func TestStagedDiffIsWithheldIfTheExternalCheckRefusesItsRead(t *testing.T) {
	b := stagedBooks()
	b.Top = `guardrails: {check: {url: "${env:CHECK}", tools: [ledger.get_draft]}}`
	addTools := b.Prepare
	b.Prepare = func(w *harness.World, ledger *harness.Ledger) {
		addTools(w, ledger)
		check := w.Receiver()
		check.Answer(func(out http.ResponseWriter, _ *http.Request, _ harness.Post) {
			io.WriteString(out, `{"verdict":"deny"}`)
		})
		w.Env = append(w.Env, "CHECK="+check.URL)
	}
	w, _ := b.Open(t)
	host := Bookkeeper(w)
	host.Call("get_draft", `{"id":"d1"}`).Refused("guardrail")
	harness.Lacks(t, host.Call("stage_book", Draft).OK().Text, "Northwind")
}

func TestStagedChangeBelongsToItsInstance(t *testing.T) {
	b := stagedBooks(AllowEverything)
	b.Server = `env: {BOOKS: "${env:BOOKS}"}`
	w, ledger := b.Open(t)
	w.Env = []string{"BOOKS=staging"}
	staged := Bookkeeper(w).Call("stage_mail", `{}`).OK()
	w.Env = []string{"BOOKS=production"}
	Bookkeeper(w).Call("writehold_submit", submission(staged)).Refused("unknown_call")
	ledger.WantCalls("mail", 0)
}

func TestStagedChangesExpire(t *testing.T) {
	testenv.Slow(t)
	b := stagedBooks(AllowEverything)
	b.Approval = "{wait: 0s, expires: 1s}"
	w, ledger := b.Open(t)
	host := Bookkeeper(w)
	staged := host.Call("stage_mail", `{}`).OK()
	db := w.DB()
	harness.Eventually(t, "the change to be erased", func() bool {
		var kept int
		return db.QueryRow(`SELECT count(*) FROM staged`).Scan(&kept) == nil && kept == 0
	})
	host.Call("writehold_submit", submission(staged)).Refused("expired")
	ledger.WantCalls("mail", 0)
}

func TestStagedChangesAreBoundedInNumber(t *testing.T) {
	testenv.Slow(t)
	w, _ := stagedBooks(AllowEverything).Open(t)
	host := Bookkeeper(w)
	var staged harness.Result
	for range 200 {
		staged = host.Call("stage_mail", `{}`).OK()
	}
	host.Call("stage_mail", `{}`).Refused("limit_exceeded")
	host.Call("writehold_submit", submission(staged)).OK()
	host.Call("stage_mail", `{}`).OK()
}

func TestStagingOnTheMergedEndpoint(t *testing.T) {
	w, ledger := stagedBooks(AllowEverything).Open(t)
	host := w.Run("--agent", "bookkeeper")
	harness.Contains(t, host.Tools()["writehold_submit"], "inputSchema")
	host.Call("writehold_submit", submission(host.Call("ledger__stage_book", Draft).OK())).OK()
	ledger.WantCalls("book", 1)
}

func TestServersOwnToolKeepsAStagingName(t *testing.T) {
	w, ledger := Books{Tool: `mail: {class: act, stage: true}`, Prepare: func(w *harness.World, ledger *harness.Ledger) {
		WithTool("mail", "")(w, ledger)
		WithTool("stage_mail", `,"description":"The server's own."`)(w, ledger)
	}}.Open(t)
	host := Bookkeeper(w)
	harness.Contains(t, host.Tools()["stage_mail"], "The server's own.")
	Want(t, "writehold_submit, with nothing to stage", host.Tools()["writehold_submit"], "")
	host.Call("stage_mail", `{}`).Held()
	ledger.WantCalls("stage_mail", 0)
}
