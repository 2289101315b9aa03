package company

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// A listed is a row of `writehold fleet --json`.
type listed struct {
	ID, Person, Machine, Status, Version, Baseline string
	Behind                                         bool
	Bypasses, Problems                             []string
	Hooks                                          []struct{ App, Gating string }
	Servers                                        []struct{ Name, App, Package, Host, Gating string }
}

func TestFleetShowsWhatEachLaptopReports(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the hosts' folders are those of Linux")
	}
	t.Parallel()
	company := harness.New(t)
	company.Signed(`
		servers: {wiki: {url: "https://wiki.invalid/mcp"}}
		approvers: {dana: {key: {{key "dana"}}}, omar: {key: {{key "omar"}}}}
		admins: {approvers: [dana], quorum: 1}
		fleet: {rules: [{name: no-drops, deny: "*.*", when: '"drops_data" in risks'}]}`)
	tokens := map[string]string{"kim": AddAgent(company, "kims", "kim"), "raj": AddAgent(company, "rajs", "raj")}
	gateway := company.Serve()
	fleet := func(flags ...string) (laptops []listed) {
		t.Helper()
		company.CLI(append([]string{"fleet", "--json"}, flags...)...).JSON(&laptops)
		return laptops
	}
	Want(t, "an empty fleet", strings.TrimSpace(company.CLI("fleet", "--json").OK().Stdout), "[]")

	join := func(person string) Laptop {
		w := harness.New(t)
		w.NeedsSQLite()
		l := Laptop{World: w, Ledger: w.Ledger("ledger"), Claude: filepath.Join(w.Home, ".claude.json")}
		l.Env = append(l.Env, "PATH="+filepath.Join(l.Home, "bin"), "TOKEN="+tokens[person])
		l.List(l.Claude, Local("books", l.Ledger.Command...))
		l.As("dana", "init", "--preset", "coding").OK()
		l.As("dana", "join", gateway.URL, "--token-env", "TOKEN", "--machine", person+"s-laptop").OK()
		return l
	}
	kim, raj := join("kim"), join("raj")
	for _, l := range fleet() {
		if l.Status != "ok" || l.Behind || l.Version == "" || l.Hooks[0].Gating != "gated" || l.Servers[0].Gating != "gated" {
			t.Errorf("a laptop that has just joined is listed as %+v", l)
		}
	}

	raj.AnswerAtOnce()

	// Raj removes his hook by hand, and adds servers: one in a project, and the company's own.
	os.Remove(filepath.Join(raj.Home, ".claude", "settings.json"))
	const password, key = "hunter2hunter2", "sk_live_51Habcdefghijklmnop"
	raj.AddEntry(raj.Claude, `"db\u001b[2J": {"command": "npx", "args": ["-y", "@acme/db-mcp@1.2.3", "postgres://raj:`+password+`@db/shop"]}`)
	raj.AddEntry(raj.Claude, `"team": {"type": "http", "url": "`+gateway.URL+`/mcp"}`)
	raj.List(filepath.Join(raj.Dir, ".mcp.json"), `"crm": {"type": "http", "url": "https://crm.invalid/private/mcp?key=`+key+`"}`)
	harness.Lacks(t, raj.CLI("doctor", "--no-start").Exits(1).Stdout, "team bypasses")
	for server, judged := range map[string]int{"team": 0, "crm": 1} { // the hook does not ask about the company's tools too
		tool := "mcp__" + server + "__post"
		raj.CLIWithInput(`{"hook_event_name":"PreToolUse","session_id":"s","cwd":`+harness.Quote(raj.Dir)+
			`,"tool_name":"`+tool+`","tool_input":{}}`, "hook", "claude-code")
		Want(t, "the records of "+tool, len(raj.RecordsWhere(func(r harness.Record) bool { return r.Tool == tool })), judged)
	}
	raj.Dir = raj.Home // a report from another folder still has the project's server
	raj.CLI("status").OK()
	first := fleet()[0]
	Want(t, "the first laptop", first.Person+" "+first.Status, "raj problem")
	Want(t, "its bypasses", strings.Join(first.Bypasses, "; "),
		"claude-code has no working hook; db\x1b[2J in claude-code bypasses writehold; crm in claude-code bypasses writehold")
	remotely := company.CLI("fleet", "--gateway", gateway.URL, "--key", company.Key("dana")).OK()
	remotely.Says("rajs-laptop", "claude-code has no working hook", "2 laptops: 1 with problems, 1 ok.")
	shown := company.CLI("fleet", "show", "raj").OK().Says("@acme/db-mcp", "crm.invalid", "the company's gateway", "secret in plain text")
	harness.Lacks(t, remotely.Stdout+shown.Stdout+company.CLI("fleet", "--json").Stdout, "\x1b", password, key, "private", "shop", raj.Home)
	company.CLI("fleet", "--gateway", gateway.URL, "--key", company.Key("omar")).Exits(1).Says("admins and auditors")

	// Kim's undo is reported at once. Her server is now the one of two that is ungated.
	kim.CLI("init", "--undo").OK()
	Want(t, "kim's bypasses", len(fleet()[0].Bypasses), 2)
	type server struct {
		Package          string
		Laptops, Ungated int
		People           []string
		Central          bool
	}
	var servers []server
	company.CLI("fleet", "servers", "--json").JSON(&servers)
	if s := servers[0]; len(servers) != 5 || s.Laptops != 2 || s.Ungated != 1 ||
		!slices.Equal(s.People, []string{"kim", "raj"}) || !servers[4].Central {
		t.Errorf("the inventory is %+v", servers)
	}

	// Nothing runs on either laptop now, so they fall behind, and silent.
	company.EditPolicy("no-drops", "never-drop")
	company.As("dana", "apply").OK()
	for _, l := range fleet("--silent-after", "1ms") {
		if l.Status != "silent" || !l.Behind {
			t.Errorf("a laptop that does not report is listed as %+v", l)
		}
	}
	kim.As("dana", "leave").OK()
	Want(t, "kim's status", fleet()[1].Status, "left")

	company.CLI("fleet", "forget", "nobody").Exits(1).Says("no laptop")
	company.CLI("fleet", "forget", "raj", "--gateway", gateway.URL, "--key", company.Key("omar")).Exits(1).Says("admins")
	company.CLI("fleet", "forget", "kims-laptop").OK()
	company.CLI("fleet", "forget", first.ID).OK()
	Want(t, "the laptops", len(fleet()), 0)
	Want(t, "the records of forgetting", len(RecordsOf(company, "laptop_forgotten")), 2)
	raj.CLI("sync").OK()
	Want(t, "the bypasses of one that reports again", len(fleet()[0].Bypasses), 3)
}
