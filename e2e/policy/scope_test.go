package policy

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/lib/wire"
)

// workspaceOnly has a tool, save, that is denied outside the roots and asks inside them.
var workspaceOnly = Books{
	Prepare: WithTool("save", ""),
	Tool:    "save: {class: act, scope: path}",
	Rules:   []string{`{name: workspace, deny: ledger.save, when: "!inside(args.path, roots)"}`},
}

func saving(dir, name string) string {
	return `{"path":` + harness.Quote(dir+string(filepath.Separator)+name) + `}`
}

func relink(t *testing.T, target, link string) {
	t.Helper()
	os.Remove(link)
	if err := os.Symlink(target, link); err != nil {
		t.Fatal(err)
	}
}

func TestWithoutRootsTheWorkspaceIsTheWorkingDirectory(t *testing.T) {
	w, _ := workspaceOnly.Open(t)
	relink(t, w.Home, filepath.Join(w.Dir, "exit"))
	host := Bookkeeper(w)
	for _, outside := range []string{saving(w.Home, "x"), saving(w.Dir, "../x"), saving(w.Dir, "exit/x"), saving("~", "x"), `{"path":"x"}`} {
		host.Call("save", outside).Refused("policy_denied")
	}
	id := host.Call("save", saving(w.Dir, "x")).Held()
	harness.Contains(t, w.CLI("audit", "export").OK().Stdout, `"scope":`+saving(w.Dir, "x"))
	w.As("dana", "approve", id).OK().Says("Scope")
	host.Wait(id).OK()

	w.Dir = w.Home
	Bookkeeper(w).Call("save", saving(w.Home, "x")).Refused("policy_denied")
}

func TestPathThatCannotBeFollowedGetsPastNoRule(t *testing.T) {
	w, ledger := Books{Prepare: WithTool("save", ""), Tool: "save: act", Rules: []string{
		`{name: private, deny: ledger.get_balance, when: "inside(args.path, roots)"}`,
		`{name: elsewhere, allow: ledger.save, when: "!inside(args.path, roots)"}`,
	}}.Open(t)
	host := Bookkeeper(w)
	for _, path := range []string{`{"path":"x"}`, saving("~", "x"), saving(w.Dir, "none/../x")} {
		harness.Contains(t, host.Call("get_balance", path).Refused("policy_denied").Text, "absolute")
		host.Call("save", path).Held()
	}
	for _, tool := range []string{"get_balance", "save"} {
		host.Call(tool, saving(w.Home, "x")).OK()
		ledger.WantCalls(tool, 1)
	}
}

func TestApproverIsToldWhereALinkLeads(t *testing.T) {
	w, _ := workspaceOnly.Open(t)
	dir, err := filepath.EvalSymlinks(w.Dir)
	if err != nil {
		t.Fatal(err)
	}
	relink(t, filepath.Join(dir, "deploy-key"), filepath.Join(dir, "notes"))
	host := Bookkeeper(w)
	w.CLI("show", host.Call("save", saving(dir, "notes")).Held()).OK().Says("through a link", "deploy-key")
	harness.Lacks(t, w.CLI("show", host.Call("save", saving(dir, "plain")).Held()).OK().Stdout, "through a link")
}

func TestLinkMovedAfterApprovalSendsNothing(t *testing.T) {
	w, ledger := workspaceOnly.Open(t)
	link := filepath.Join(w.Dir, "link")
	relink(t, w.Dir, link)
	host := Bookkeeper(w)
	id := host.Call("save", saving(link, "x")).Held()
	w.As("dana", "approve", id).OK()
	relink(t, w.Home, link)
	host.Wait(id).Refused("stale_preview")
	ledger.WantCalls("save", 0)
}

func TestRootsAreAskedForWhenNeededAndKeptUntilTheyChange(t *testing.T) {
	w, _ := workspaceOnly.Open(t)
	host := w.StartRun("ledger", "--agent", "bookkeeper").Initialize(`{"roots":{"listChanged":true}}`)
	asked := 0
	answer := func(member string) {
		asked++
		harness.Eventually(t, "roots/list", func() bool { return len(host.Requests("roots/list")) == asked })
		host.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, host.Requests("roots/list")[asked-1].Get("id"), member))
	}
	roots := func(dir string) string {
		return fmt.Sprintf(`"result":{"roots":[{"uri":%q}]}`, &url.URL{Scheme: "file", Path: dir})
	}
	first, second := filepath.Join(w.Home, "my project"), filepath.Join(w.Home, "other")

	host.Call("get_balance", `{}`).OK()
	Want(t, "questions before a rule needs roots", len(host.Requests("roots/list")), 0)
	open := host.Begin("save", saving(w.Dir, "x"))
	answer(`"error":{"code":-32603,"message":"no"}`)
	open.Result().Refused("policy_denied")

	open = host.Begin("save", saving(first, "x"))
	answer(roots(first))
	held := open.Result().Held()
	host.Call("save", saving(w.Dir, "x")).Refused("policy_denied")

	host.Send(`{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`)
	open = host.Begin("save", saving(first, "y"))
	answer(roots(second))
	open.Result().Refused("policy_denied")

	w.As("dana", "approve", held).OK()
	host.Wait(held).OK()
	Want(t, "questions in all", len(host.Requests("roots/list")), 3)
}

func TestUnderServeThereAreNoRoots(t *testing.T) {
	w, _ := workspaceOnly.Open(t)
	host := w.Serve("--anonymous").Dial("/mcp/ledger", "").Initialize(`{"roots":{}}`)
	host.Call("save", saving(w.Dir, "x")).Refused("policy_denied")
	Want(t, "questions", len(host.Requests("roots/list")), 0)
}

func TestModernHostIsAskedForRootsWithEachCall(t *testing.T) {
	b := workspaceOnly
	b.Server = "bridge: true"
	w, _ := b.Open(t)
	host := w.StartRun("ledger", "--agent", "bookkeeper")
	save := func(root string) harness.Result {
		params := `{"name":"save","arguments":` + saving(w.Dir, "x") + `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
			`"io.modelcontextprotocol/clientCapabilities":{"roots":{}}}`
		round := host.Request("tools/call", params+"}")
		questions, _ := wire.ParseObject([]byte(round.Get("result", "inputRequests")))
		if len(questions) != 1 {
			t.Fatalf("want one question: %s", round.Raw)
		}
		return host.BeginRequest("tools/call", fmt.Sprintf(`%s,"requestState":%s,"inputResponses":{%q:{"roots":[{"uri":%q}]}}}`,
			params, round.Get("result", "requestState"), questions[0].Name, &url.URL{Scheme: "file", Path: root})).Result()
	}
	save(w.Home).Refused("policy_denied")
	save(w.Dir).Held()
}
