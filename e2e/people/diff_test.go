package people

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/setup/wellknown"
)

// withReadyPreviews puts a reference server behind a policy that has the ready
// entry of each tool that is recognised in the server's own list.
func withReadyPreviews(t *testing.T, server, reads string) (*harness.World, *harness.Host) {
	t.Parallel()
	command := harness.ReferenceServer(t, server)
	w := harness.New(t)
	command = append(command, filepath.Dir(w.Dir))
	w.Env = append(w.Env, "MEMORY_FILE_PATH="+filepath.Join(w.Dir, "memory.jsonl"))
	direct := w.Spawn(command...).Initialize("{}")
	schemas := map[string]wire.Value{}
	for name, definition := range direct.Tools() {
		schemas[name] = wire.Value(harness.Get(definition, "inputSchema"))
	}
	direct.Close()

	policy := People + "\napproval: {wait: 0s}\nservers:\n  s:\n    command: [" +
		harness.Quote(command[0]) + ", " + harness.Quote(command[1]) + ", " + harness.Quote(command[2]) + "]\n    tools:\n      " + reads + ": read"
	for name := range schemas {
		if e := wellknown.For(name, schemas); e != nil {
			policy += "\n      " + name + ":" + strings.ReplaceAll("\nclass: act\n"+e.YAML(true), "\n", "\n        ")
		}
	}
	w.TrustConfig(policy)
	return w, w.Run("s", "--agent", "bookkeeper")
}

func editing(path, from, to string) string {
	return `{"path":` + harness.Quote(path) + `,"edits":[{"oldText":` + harness.Quote(from) + `,"newText":` + harness.Quote(to) + `}]}`
}

func TestFileDiffsAreWhatTheRealServerDoes(t *testing.T) {
	w, host := withReadyPreviews(t, "filesystem", "read_*")
	path := filepath.Join(w.Dir, "notes.txt")
	for _, step := range []struct {
		tool, arguments, leaves string
		shows                   []string
	}{
		{"write_file", Writing(path, "one\r\ntwo\r\n"), "one\r\ntwo\r\n", []string{"New file, 2 lines", "2 + two", "Scope"}},
		{"edit_file", editing(path, "two\n", "$&\n"), "one\n$&\n", []string{"from CRLF to LF", "- two", "+ $&"}},
		{"edit_file", editing(path, "  one", "1"), "1\n$&\n", []string{"No diff", "not in the file exactly", `"oldText": "  one"`}},
		{"write_file", Writing(path, "1\n$&"), "1\n$&", []string{"no newline at the end"}},
	} {
		id := host.Call(step.tool, step.arguments).Held()
		w.As("dana", "approve", id).OK().Says(step.shows...)
		host.Wait(id).OK()
		Want(t, "the file", w.ReadFile(path), step.leaves)
	}
	// The server says this of a missing folder too.
	created := host.Call("write_file", Writing(filepath.Join(w.Dir, "a", "b"), "x")).Held()
	w.CLI("show", created).OK().Says("New file")
	receipt, receiptFile := w.CLI("audit", "receipt", created, "--view").OK().Stdout, filepath.Join(w.Dir, "receipt.json")
	w.WriteFile(receiptFile, receipt)
	w.CLI("audit", "verify", receiptFile, "--key", harness.TextAt(receipt, "public_key")).OK().Says("did not exist yet")
}

func TestEditingTheFileAfterApprovalSendsNothing(t *testing.T) {
	w, host := withReadyPreviews(t, "filesystem", "read_*")
	old, fresh := filepath.Join(w.Dir, "old.txt"), filepath.Join(w.Dir, "new.txt")
	w.WriteFile(old, "a\n")
	for _, c := range []struct{ tool, arguments, path, byHand string }{
		{"write_file", Writing(old, "b\n"), old, "a \n"},
		{"edit_file", editing(old, "a", "b"), old, "a\nmore\n"},
		{"write_file", Writing(fresh, "b\n"), fresh, ""},
	} {
		id := host.Call(c.tool, c.arguments).Held()
		w.As("dana", "approve", id).OK()
		w.WriteFile(c.path, c.byHand)
		host.Wait(id).Refused("stale_preview")
		Want(t, "the file", w.ReadFile(c.path), c.byHand)
	}
	Want(t, "the number of sends", len(RecordsOf(w, "sending")), 0)
}

func TestFiveMegabyteChangeIsReviewable(t *testing.T) {
	w, host := withReadyPreviews(t, "filesystem", "read_*")
	var text strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&text, "%0249d\n", i)
	}
	path := filepath.Join(w.Dir, "large.txt")
	id := host.Call("write_file", Writing(path, text.String())).Held()
	w.CLI("show", id).OK().Says("New file, 20000 lines", "19600 more changed lines", "show "+id+" --full")
	w.CLI("show", id, "--full").OK().Says("20000 + 0")

	w.WriteFile(path, strings.Replace(text.String(), "12345\n", "needle\n", 1))
	shown := w.CLI("show", host.Call("edit_file", editing(path, "needle", "thread")).Held()).OK().Says("1 line added, 1 removed", "12346 + 0", "thread")
	if len(shown.Stdout) > 5000 {
		t.Errorf("one changed line took %d bytes to show", len(shown.Stdout))
	}
}

func TestMemoryDiffsAreWhatTheRealServerDoes(t *testing.T) {
	w, host := withReadyPreviews(t, "memory", "open_nodes")
	const knows = `{"relations":[{"from":"Ada","to":"Bo","relationType":"knows"}]}`
	for _, step := range []struct{ tool, arguments, adds, removes string }{
		{"create_entities", `{"entities":[{"name":"Ada","entityType":"person","observations":["tea"]}]}`, "person Ada tea", ""},
		{"create_entities", `{"entities":[{"name":"Ada","entityType":"skipped","observations":[]},{"name":"Bo","entityType":"cat","observations":["fish"]}]}`, "cat Bo fish", ""},
		{"add_observations", `{"observations":[{"entityName":"Ada","contents":["tea","chess"]}]}`, "chess", ""},
		{"delete_observations", `{"deletions":[{"entityName":"Ada","observations":["tea","absent"]}]}`, "", "tea"},
		{"create_relations", knows, "Ada knows Bo", ""},
		{"delete_relations", knows, "", "Ada Bo knows"},
		{"create_relations", knows, "Ada knows Bo", ""},
		{"delete_entities", `{"entityNames":["Bo"]}`, "", "Bo cat fish Ada Bo knows"},
	} {
		graph := func() string { return host.Call("open_nodes", `{"names":["Ada","Bo"]}`).OK().Text }
		id, before := host.Call(step.tool, step.arguments).Held(), graph()
		var view struct {
			Change struct {
				Fields []struct {
					Before, After string
					Changed       bool
				}
			}
		}
		w.CLI("show", id, "--json").OK().JSON(&view)
		w.As("dana", "approve", id).OK()
		host.Wait(id).OK()

		var adds, removes []string
		for _, f := range view.Change.Fields {
			if f.Changed {
				adds, removes = append(adds, strings.Fields(f.After)...), append(removes, strings.Fields(f.Before)...)
			}
		}
		Want(t, step.tool+"'s additions", strings.Join(adds, " "), step.adds)
		Want(t, step.tool+"'s removals", strings.Join(removes, " "), step.removes)
		after := graph()
		for word := range strings.FieldsSeq("person Ada tea skipped Bo cat fish chess knows") {
			count := func(text string) int { return strings.Count(text, word) }
			Want(t, "how often the graph has "+word, count(after), count(before)+count(step.adds)-count(step.removes))
		}
	}
}

func TestIgnoredFieldsMayChangeAfterApprovalAndNoOthers(t *testing.T) {
	w, ledger := Books{
		Prepare: WithTool("book", ""),
		Tool:    `book: {class: act, preview: {tool: get_draft, args: {id: args.id}, pick: {from: drafts, where: item.n == args.n}, ignore: seen}}`,
	}.Open(t)
	set := func(seen, amount, other int) {
		ledger.SetDraft("d", fmt.Sprintf(`{"drafts":[{"n":1,"seen":%d,"lines":[{"amount":%d.50}]},{"n":2,"lines":[{"amount":%d}]}]}`, seen, amount, other))
	}
	host := Bookkeeper(w)
	approved := func() string {
		set(1, 10, 1)
		id := host.Call("book", `{"id":"d","n":1}`).Held()
		harness.Lacks(t, w.As("dana", "approve", id).OK().Says("1 row", "10.50").Stdout, "seen")
		return id
	}
	id := approved()
	set(1, 11, 1)
	host.Wait(id).Refused("stale_preview")
	ledger.WantCalls("book", 0)
	id = approved()
	set(2, 10, 2)
	host.Wait(id).OK()
}

func TestRulesCanAllowWhatDoesNotExistYet(t *testing.T) {
	w, ledger := Books{
		Prepare: WithTool("save", ""),
		Tool:    `save: {class: act, preview: {tool: get_draft, args: {id: args.id}, missing: error == "no such draft"}}`,
		Rules:   []string{`{name: new, allow: ledger.save, when: preview_missing}`},
	}.Open(t)
	host := Bookkeeper(w)
	host.Call("save", `{"id":"d1"}`).Held()
	ledger.OnCall("get_draft", harness.ToolError("the disk is on fire"))
	host.Call("save", `{"id":"d2"}`).Held()
	ledger.OnCall("get_draft", harness.ToolError("no such draft"))
	host.Call("save", `{"id":"d3"}`).OK()
	ledger.WantCalls("save", 1)
}

func TestPreviewNeverReachesAnAgentThatMayNotReadIt(t *testing.T) {
	w, ledger := Books{
		Prepare: WithTool("book", ""),
		Tool:    `book: {class: act, show: [preview.payee], preview: {tool: get_draft, args: {id: args.id}}}`,
		Rules: []string{
			`{name: blind, deny: ledger.get_draft}`,
			`{name: broken, deny: ledger.book, when: "args.n == 1 && int(preview.payee) > 0"}`,
			`{name: fine, allow: ledger.book, when: args.n == 2}`,
		},
	}.Open(t)
	ledger.SetDraft("d", `{"payee":"secret-1"}`)
	host := Bookkeeper(w)
	host.Call("book", `{"id":"d","n":1}`).Refused("policy_denied")
	host.Call("book", `{"id":"d","n":2}`).OK()
	id := host.Call("book", `{"id":"d","n":3}`).Held()
	w.As("dana", "approve", id).OK().Says("secret-1")
	ledger.SetDraft("d", `{"payee":"secret-2"}`)
	host.Wait(id).Refused("stale_preview")
	ledger.OnCall("get_draft", harness.ToolError("secret-3"))
	host.Call("book", `{"id":"d","n":4}`).Held()
	harness.Lacks(t, host.Transcript()+host.Stderr(), "secret-")
}

func TestTerminalShowsChangesInert(t *testing.T) {
	const hostile = `"\u001b]0;x\u0007\u202e<b>\r\nScope  forged"`
	w, ledger := Books{
		Prepare: WithTool("save", ""),
		Tool:    `save: {class: act, scope: to, preview: {tool: get_draft, args: {id: args.id}}}`,
	}.Open(t)
	ledger.SetDraft("d", `{"memo":"plain",`+hostile+`:1}`)
	id := Bookkeeper(w).Call("save", `{"id":"d","to":`+hostile+`,"memo":`+hostile+`}`).Held()
	for _, flags := range [][]string{nil, {"--raw"}, {"--json"}} {
		shown := w.CLI(append([]string{"show", id}, flags...)...).OK().Says(`\u202e`, "plain")
		harness.Lacks(t, shown.Stdout, "\x1b", "\a", "\u202e", "\r", "\nScope")
	}
}
