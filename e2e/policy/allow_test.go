package policy

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestTheProposedRuleLetsLikeCallsPassAndNoOthers(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	server := StandIn(w, "box", "pay", "save", "run", "query", "copy", "patch", "open", "odd")
	w.Signed(People + oneAdmin + `
		approval: {wait: 0s}
		servers:
		  box:
		    {{launch "box"}}
		    tools:
		      pay: act
		      odd: act
		      save: {class: act, scope: path}
		      open: {class: read, effects: [external], scope: url}
		      run: {class: act, shell: args.command, remarks: description, repeatable: true}
		      query: {class: act, sql: args.sql, dialect: postgres}
		      copy: {class: act, sql: args.sql, dialect: postgres, remarks: description, repeatable: true}
		      patch: {class: act, patch: args.patch, workdir: args.dir}`)
	host, other := w.Run("box", "--agent", "bookkeeper"), w.Run("box", "--agent", "clerk")
	in := func(name string) string { return Writing(filepath.Join(w.Dir, name), name) }
	w.WriteFile(filepath.Join(w.Dir, "docs", "old.md"), "")
	patch := func(file, line string) string {
		text := "--- a/" + file + "\n+++ b/" + file + "\n@@ -0,0 +1 @@\n+" + line + "\n"
		return `{"dir":` + harness.Quote(w.Dir) + `,"patch":` + harness.Quote(text) + `}`
	}
	const copyNames = `{"sql":"insert into notes select name from users"`
	const odd = `{"a b":"\"' || true || '\" # \u202e\n\\ é","in":[1.50,null,{"k":true}],"memo":`

	for tool, calls := range map[string]struct {
		held, like string
		unlike     []string
	}{
		"pay": {`{"payee":"Acme","amount":50,"memo":"May"}`, `{"payee":"Acme","amount":49.5,"memo":"June"}`, []string{
			`{"payee":"Evil","amount":5}`, `{"payee":"Acme","amount":51}`, `{"payee":"Acme","amount":-900}`,
			`{"payee":"Acme","amount":5,"iban":"XX"}`,
		}},
		"save": {in("docs/a.md"), in("docs/deep/b.md"), []string{in("main.go"), in("docs/.git/config"), in("docs.md")}},
		"open": {`{"url":"https://a.example/x"}`, `{"url":"https://a.example/y?z"}`, []string{
			`{"url":"https://a.example.evil.example/"}`, `{"url":"https://a.example@evil.example/"}`,
		}},
		"run": {`{"command":"npm test"}`, `{"command":"npm test","description":"again"}`, []string{
			`{"command":"npm test && git push"}`, `{"command":"npm test > package.json"}`,
		}},
		"query": {`{"sql":"insert into notes values (1)"}`, `{"sql":"INSERT INTO notes VALUES (2), (3)"}`, []string{
			`{"sql":"insert into users values (1)"}`, `{"sql":"insert into notes values (4); drop table notes"}`,
			`{"sql":"insert into notes select * from secrets"}`, `{"sql":"delete from notes where id = 1"}`,
			`{"sql":"with gone as (delete from notes where id > 0 returning *) insert into notes values (5)"}`,
			`{"sql":"insert into notes values (6, 'x') on conflict (id) do update set text = 'x'"}`,
		}},
		"copy": {copyNames + `}`, copyNames + `,"description":"again"}`, []string{
			`{"sql":"with more as (insert into users values (1) returning *) insert into notes select * from more"}`,
		}},
		"patch": {patch("a.txt", "one"), patch("a.txt", "two"), []string{patch("b.txt", "one")}},
		"odd":   {odd + `"x"}`, odd + `"y"}`, []string{`{"a b":"","in":[]}`}},
	} {
		id := host.Call(tool, calls.held).Held()
		w.As("dana", "policy", "allow", id).OK().Says("1 loosened", "is in force", "still needs an answer")
		w.As("dana", "approve", id).OK()
		host.Wait(id).OK()
		if host.Call(tool, calls.like).IsError {
			t.Errorf("the rule for %s holds %s:\n%s", calls.held, calls.like, w.ReadFile(w.Config))
		}
		for _, arguments := range calls.unlike {
			if !host.Call(tool, arguments).IsError {
				t.Errorf("the rule for %s let %s pass", calls.held, arguments)
			}
		}
		other.Call(tool, calls.held).Held()
		previewsRows := func(m harness.Message) bool { return strings.Contains(m.Arguments(), `"SELECT `) }
		Want(t, "the calls of "+tool, len(slices.DeleteFunc(server.Calls(tool), previewsRows)), 2)
	}
	harness.Contains(t, w.ReadFile(w.Config), "# only Dana", "# Proposed from call")
	harness.Lacks(t, w.ReadFile(w.Config), "\u202e")
	harness.Lacks(t, w.CLI("log", "--json").OK().Stdout, "Acme", "npm test")
}

func TestNoRuleIsProposedWhereNoneCouldAnswer(t *testing.T) {
	w, _ := Books{
		Signed: true, Top: oneAdmin + "\nlimits: [{name: few, tools: ledger.counted, max: 1, per: 1h, over: ask}]",
		Tool: "careful: {class: act, always_ask: true}\n      run: {class: act, shell: args.command}\n" +
			"      get_mail: {class: read, returns: untrusted}",
		Rules: []string{
			"{name: large, ask: ledger.post_entry, when: args.amount > 100}", "{name: some, allow: ledger.counted}",
		},
		Prepare: func(_ *harness.World, ledger *harness.Ledger) {
			for _, name := range []string{"careful", "run", "counted", "get_mail"} {
				ledger.AddPlainTool(name, harness.Text("done"))
			}
		},
	}.Open(t)
	host, before := Bookkeeper(w), w.ReadFile(w.Config)
	refused := func(id, why string, flags ...string) {
		t.Helper()
		w.As("dana", append([]string{"policy", "allow", id}, flags...)...).Exits(1).Says(why)
	}
	host.Call("counted", `{"n":1}`).OK()
	refused(host.Call("counted", `{"n":2}`).Held(), "a limit")
	refused(host.Call("post_entry", Entry).Held(), "an ask beats any allow")
	refused(host.Call("careful", `{}`).Held(), "always_ask")
	refused(host.Call("post_draft", `{"draft_id":"none"}`).Held(), "a failed preview")
	refused(host.Call("run", `{"command":"git push --force"}`).Held(), "risky")
	refused(host.Call("press_key", `{"text":"x","to":"ghp_0123456789abcdefghijklmnopqrstuvwxyz"}`).Held(), "credential")
	refused(host.Call("press_key", `{"password":"hunter2"}`).Held(), "credential")

	small := host.Call("post_entry", Amount(5)).Held()
	refused(small, "does not hold for this call", "--when", "args.amount < 5")
	refused(small, "fails on this call", "--when", "args.amount <")
	// Apply would refuse these rules, and with them every later change of the file.
	refused(small, "has no field args.amuont", "--when", "args.amount <= 5 || args.amuont <= 5")
	refused(host.Call("post_entry", `{"amount":6,"ref":"x"}`).Held(), "has no field args.ref")
	w.As("lena", "policy", "allow", small).Exits(1).Says("lena is no admin")
	w.CLI("policy", "allow", small, "--dry-run").OK().Says("allow: [ledger.post_entry]", "1 loosened")

	host.Call("get_mail", `{}`).OK()
	misled := host.Call("send_payment", `{"to":"Acme"}`).Held()
	refused(misled, "--despite untrusted")
	Want(t, "the file", w.ReadFile(w.Config), before)
	w.As("dana", "policy", "allow", misled, "--despite", "untrusted").OK().Says("despite")
}

func TestARuleForADraftSaysThatTheDraftMayChange(t *testing.T) {
	w, ledger := Books{Signed: true, Top: oneAdmin, Prepare: func(_ *harness.World, ledger *harness.Ledger) {
		ledger.EditTool("post_draft", `"properties":{"draft_id":{"type":"string"}},`, "")
	}}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_draft", `{"draft_id":"d1","preview.total":"mine"}`).Held()
	w.As("dana", "policy", "allow", id).OK().Says("preview.total is from 0 to 900", "the rest of what the preview shows")
	host.Call("post_draft", `{"draft_id":"d1","preview.total":"anything"}`).Held()
	ledger.WantCalls("post_draft", 0)
}

func TestARuleNeedsTheQuorumOfApply(t *testing.T) {
	w, ledger := Books{Signed: true, Top: "admins: {approvers: [dana, lena], quorum: 2}"}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Amount(50)).Held()
	w.As("dana", "policy", "allow", id).OK().Says("not yet in force")
	w.As("dana", "policy", "allow", id).OK().Says("1 of the 2")
	like := host.Call("post_entry", Amount(40)).Held()
	harness.Lacks(t, w.CLI("show", like).OK().Stdout, "has changed since")
	w.As("lena", "policy", "allow", id).OK().Says("2 loosened", "is in force")
	w.CLI("show", like).OK().Says("The policy has changed since", "still needs an answer")
	w.CLI("policy", "allow", like, "--dry-run").Exits(1).Says("already allows", "still needs an answer")
	host.Call("post_entry", Amount(30)).OK()
	ledger.WantCalls("post_entry", 1)
	Want(t, "the rules in the file", strings.Count(w.ReadFile(w.Config), "- name:"), 1)
}

func TestUnderTrustConfigTheRuleIsGivenAsLines(t *testing.T) {
	w, _ := Books{}.Open(t)
	host, before := Bookkeeper(w), w.ReadFile(w.Config)
	id := host.Call("post_entry", Amount(50)).Held()
	printed := w.As("dana", "policy", "allow", id).Exits(1).Says("--trust-config", "do not repeat it").Stdout
	Want(t, "the file", w.ReadFile(w.Config), before)

	lines := printed[strings.Index(printed, "rules:\n"):strings.Index(printed, "Replayed")]
	w.WriteFile(w.Config, before+"\n"+lines)
	amount := 0
	harness.Eventually(t, "the pasted rule", func() bool {
		amount++
		return !host.Call("post_entry", Amount(amount%50)).IsError
	})
}
