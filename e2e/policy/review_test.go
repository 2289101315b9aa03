package policy

import (
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

const oneAdmin = "admins: {approvers: [dana], quorum: 1}  # only Dana"

// upgraded returns a signed ledger whose server has since added tools, by name and description.
func upgraded(t *testing.T, b Books, tools ...string) (*harness.World, *harness.Ledger, *harness.Host) {
	b.Signed = true
	w, ledger := b.Open(t)
	for i := 0; i < len(tools); i += 2 {
		AddDescribed(ledger.Server, tools[i], tools[i+1])
	}
	host := Bookkeeper(w)
	host.Tools()
	return w, ledger, host
}

func awaitTool(t *testing.T, host *harness.Host, tool string) {
	t.Helper()
	harness.Eventually(t, tool+" to be listed", func() bool { return host.Tools()[tool] != "" })
}

func TestPinsAcceptProposesClassesThatAPersonCanChange(t *testing.T) {
	w, ledger, host := upgraded(t, Books{Top: oneAdmin},
		"list_accounts", "Lists the accounts.", "show_report", "Shows a report.", "close_year", "Closes the year.")
	term := w.Terminal("pins", "accept", "ledger", "--key", w.Key("dana"))
	term.Answer(`(?s)list_accounts \(read, proposed.*Accept 3 definitions, and sign`, "show close_*")
	term.Answer(`(?s)"name": "close_year".*y/N`, "maybe show_report")
	term.Answer(`(?s)is no class.*y/N`, "act show_*")
	term.Answer(`y/N`, "drop close_year")
	term.Answer(`Accept 2 definitions`, "y").Finish().OK().Says("Accepted 2 definitions", "classes 2 more tools")

	harness.Contains(t, w.ReadFile(w.Config), "# only Dana", "list_accounts: read", "show_report: act")
	w.As("dana", "apply").OK().Says("already in force")
	awaitTool(t, host, "list_accounts")
	host.Call("list_accounts", `{}`).OK()
	host.Call("show_report", `{}`).Held()
	ledger.WantCalls("show_report", 0)
	Want(t, "the dropped tool", host.Tools()["close_year"], "")

	w.As("lena", "pins", "dismiss", "ledger", "close_year").Exits(1).Says("no admin")
	w.As("dana", "pins", "dismiss", "ledger", "close_year").OK()
	w.CLI("pins", "ledger").OK().Says("new (dismissed)")
	w.CLI("status").OK().Says("Dismissed: close_year")
	w.As("dana", "pins", "accept", "ledger").OK().Says("accepted only by name: close_year")
	before := w.ReadFile(w.Config)
	w.As("lena", "pins", "accept", "ledger", "close_year").Exits(1).Says("lena is no admin")
	w.As("dana", "pins", "accept", "ledger", "close_year", "--class", "close_year").Exits(2)
	w.As("dana", "pins", "accept", "ledger", "close_year", "--class", "close_year=none").OK()
	Want(t, "the file", w.ReadFile(w.Config), before)
	awaitTool(t, host, "close_year")
}

func TestAnUpgradeShowsAChangeThatToolsShareOnce(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	for _, tool := range []string{"get_balance", "get_draft", "post_entry"} {
		ledger.EditTool(tool, `"inputSchema"`, `"execution":{"taskSupport":"forbidden"},"inputSchema"`)
	}
	ledger.EditTool("get_draft", `"id":{"type":"string"}`, `"id":{"type":"string"},"locale":{"type":"string"}`)
	Bookkeeper(w).Tools()
	shown := w.As("dana", "pins", "accept", "ledger").OK().Says("ledger has 3 changed tools",
		"Changed in post_entry (act); get_balance, get_draft (read)\n  + execution",
		"Changed in get_draft (read)\n  + argument locale").Stdout
	Want(t, "mentions of the shared change", strings.Count(shown, "taskSupport"), 1)
}

func TestAServerTrustedLaterGetsWhatInitWouldPropose(t *testing.T) {
	l := NewLaptop(t)
	files := FilesServer(l.World, "files")
	l.List(l.Claude, Local("first", files.Command...))
	l.As("dana", "init", "--preset", "coding").OK()
	l.As("dana", append([]string{"trust", "second", "--"}, files.Command...)...).OK().Says("pins accept second")

	l.As("dana", "pins", "accept", "second").OK().Says("only by name: read_text_file, write_file")
	harness.Lacks(t, l.As("dana", "init").OK().Says("second has 2 tools to review").Text(), "Nothing was changed")
	l.CLI("init").OK().Says("pins accept second")
	l.Terminal("init", "--key", l.Key("dana")).Answer(`Sign this change`, "y").Finish().OK()
	l.As("dana", "init").OK().Says("Nothing was changed")

	entry := func(server string) string {
		_, text, _ := strings.Cut(l.ReadFile(l.Config), "\n  "+server+":\n")
		_, text, _ = strings.Cut(text, "    tools:\n")
		var lines []string
		for line := range strings.Lines(text) {
			if !strings.HasPrefix(line, "      ") {
				break
			}
			line, _, _ = strings.Cut(line, "#")
			lines = append(lines, strings.TrimRight(line, " \n"))
		}
		return strings.Join(lines, "\n")
	}
	harness.Contains(t, entry("second"), "scope: [path]", "tool: read_text_file")
	Want(t, "the later server's tools", entry("second"), entry("first"))

	host := l.Run(append([]string{"second", "--"}, files.Command...)...)
	host.Call("write_file", Writing(filepath.Join(l.Dir, "notes.txt"), "new")).OK() // the preset covers it too
}

func TestAGlobThatWouldPassAWriteIsWarnedOfAndOverruled(t *testing.T) {
	b := Books{Top: "admins: {approvers: [dana, lena], quorum: 2}", Tool: `"*_all": {class: read, purpose: In bulk.}`}
	w, ledger, host := upgraded(t, b, "delete_all", "Deletes every entry.", "list_accounts", "Lists the accounts.")

	w.As("dana", "pins", "accept", "ledger").Exits(1).
		Says(`the glob "*_all" makes delete_all a read, but it looks destructive`, "Accepted 1 definition",
			"1 of the 2 admins", "would let it pass: delete_all")
	awaitTool(t, host, "list_accounts")
	host.Call("list_accounts", `{}`).Held()
	Want(t, "the destructive tool", host.Tools()["delete_all"], "")

	w.As("lena", "apply").OK().Says("is in force")
	w.As("dana", "pins", "accept", "ledger").OK()
	awaitTool(t, host, "delete_all")
	w.CLI("show", host.Call("delete_all", `{}`).Held()).OK().Says("In bulk.", "destructive")
	ledger.WantCalls("delete_all", 0)

	w.EditPolicy("send_payment: {class: act, effects: [external]}", "send_*: read")
	w.As("dana", "apply").OK().Says(`the glob "send_*" makes send_payment a read`)
}

func TestAcceptingSignsNoOtherEditOfTheFile(t *testing.T) {
	w, _, host := upgraded(t, Books{Top: oneAdmin}, "list_accounts", "Lists the accounts.")
	w.EditPolicy("post_entry: act", "post_entry: read")
	edited := w.ReadFile(w.Config)
	w.As("dana", "pins", "accept", "ledger").OK().Says("other edits", "      list_accounts: read", "Accepted 1")
	Want(t, "the file", w.ReadFile(w.Config), edited)
	host.Call("post_entry", Entry).Held()
}

func TestAScriptGivesNoClassToAPinnedToolThatItsServerRewords(t *testing.T) {
	w, ledger := Books{Signed: true, Top: oneAdmin, Prepare: func(_ *harness.World, ledger *harness.Ledger) {
		AddDescribed(ledger.Server, "list_accounts", "Lists the accounts.")
	}}.Open(t)
	ledger.EditTool("list_accounts", "the accounts", "all accounts")
	host, before := Bookkeeper(w), w.ReadFile(w.Config)
	host.Tools()
	w.As("dana", "pins", "accept", "ledger").OK().Says("Accepted 1 definition")
	Want(t, "the file", w.ReadFile(w.Config), before)

	w.As("dana", "pins", "accept", "ledger", "list_accounts").OK().Says("classes 1 more tool")

	ledger.EditTool("list_accounts", "all accounts", "open accounts")
	Bookkeeper(w).Tools()
	w.As("dana", "pins", "accept", "ledger", "--class", "*=none").OK().Says("Accepted 1 definition")
}
