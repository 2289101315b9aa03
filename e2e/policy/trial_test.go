package policy

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// A ruling is what the record, explain and replay all say of a call.
type ruling struct {
	Verdict string
	By      []string
}

func (r ruling) String() string { return fmt.Sprint(r.Verdict, r.By) }

type replay struct {
	Replayed, Loosened, Tightened, Reads, Erased int
	Lacking                                      int `json:"lacking_facts"`
	Changes                                      []struct {
		ID            string
		Loosened      bool
		Before, After ruling
	}
}

func casesOf(w *harness.World) string { return strings.TrimSuffix(w.Config, ".yaml") + ".test.yaml" }

func TestAuthorsToolsAgreeWithTheGate(t *testing.T) {
	w, _ := Books{
		Prepare: func(w *harness.World, ledger *harness.Ledger) {
			for _, name := range []string{"get_mail", "pay", "wipe"} {
				WithTool(name, "")(w, ledger)
			}
		},
		Tool: `get_mail: {class: read, returns: [untrusted]}
		      pay: {class: act, once_per: args.invoice, counterparty: args.to}`,
		Rules: []string{
			`{name: small, allow: [ledger.post_entry, ledger.send_payment], when: "args.amount <= 1000"}`,
			`{name: known, allow: ledger.pay, when: "args.amount <= 100 || counterparty_seen"}`,
			`{name: huge, deny: "ledger.p*", when: "args.amount > 4000"}`,
		},
		Top: `limits: [{name: sum, tools: [ledger.post_entry, ledger.pay], sum: args.amount, by: args.to, max: 4000, per: 1h}, ` +
			`{name: count, tools: ledger.post_entry, max: 12, per: 1h, over: deny}]`,
	}.Open(t)
	host, random := Bookkeeper(w), rand.New(rand.NewPCG(6, 6))
	script := [][2]string{
		{"send_payment", Amount(5)}, {"send_payment", Amount(5)}, {"wipe", "{}"}, {"wipe", "{}"},
		{"send_payment", `{"amount":1,"note":"postgres://shop:q7Vd2LxZ9pTk4w@db.internal/shop"}`},
	}
	for i := range 70 {
		if i == 40 {
			script = append(script, [2]string{"get_mail", "{}"})
		}
		script = append(script, [2]string{
			[]string{"post_entry", "pay", "send_payment"}[random.IntN(3)],
			fmt.Sprintf(`{"amount":%s,"to":"%c","invoice":%d}`,
				[]string{"50", "900", "1000.00000000000000001", "1000", "4001", "-1"}[random.IntN(6)], 'a'+random.IntN(2), random.IntN(14)),
		})
	}

	cases, recorded, causes := "defaults: {agent: bookkeeper}\ncases:\n- name: all\n  steps:\n", map[string]ruling{}, map[string]string{}
	for _, step := range script {
		result := host.Call(step[0], step[1])
		expect, approved := "allow", false
		if id := result.Call.ID; id != "" {
			_, joined := recorded[id]
			var r ruling
			w.CLI("show", id, "--json").JSON(&r)
			recorded[id], expect = r, fmt.Sprintf("{verdict: %s, rule: [%s]", r.Verdict, strings.Join(r.By, ", "))
			causes[r.Verdict+" "+r.By[0]] = id
			if result.IsError {
				expect += ", code: " + result.Call.Code
			}
			expect += "}"
			approved = r.Verdict == "ask" && !joined && step[0] != "wipe" && random.IntN(4) == 0
			if approved {
				w.As("dana", "approve", id).OK()
				host.Wait(id).OK()
			}
		}
		cases += fmt.Sprintf("  - {tool: ledger.%s, unlisted: true, args: %s, approved: %v, expect: %s}\n", step[0], step[1], approved, expect)
	}
	for _, cause := range []string{"allow small", "allow known", "ask default", "ask recent_twin", "ask guardrail", "ask untrusted_input", "ask limit", "deny limit", "deny once_per", "deny huge"} {
		if causes[cause] == "" {
			t.Errorf("the script never led to %q, only to %v", cause, causes)
		}
	}

	w.WriteFile(casesOf(w), cases)
	w.CLI("policy", "test").OK().Says("1 case passed")
	for _, id := range causes {
		var explained ruling
		w.CLI("policy", "explain", id, "--json").JSON(&explained)
		Want(t, "the explanation of "+id, explained.String(), recorded[id].String())
	}

	// Against a file that denies everything, replay lists each other verdict that it came to.
	denying := filepath.Join(w.Dir, "denying.yaml")
	w.WriteFile(denying, `rules: [{name: nothing, deny: "*"}]`)
	var r replay
	w.CLI("policy", "replay", denying, "--json").JSON(&r)
	Want(t, "the number replayed", r.Replayed, len(recorded))
	for _, change := range r.Changes {
		Want(t, "the replay of "+change.ID, change.Before.String(), recorded[change.ID].String())
		delete(recorded, change.ID)
	}
	for id, r := range recorded {
		Want(t, "the verdict of the unlisted call "+id, r.Verdict, "deny")
	}
}

func TestApplyShowsWhatAnEditWouldHaveChanged(t *testing.T) {
	w, _ := Books{Signed: true, Rules: []string{smallEntries}, Top: dailyLimit}.Open(t)
	host := Bookkeeper(w)
	host.Call("get_balance", "{}").OK()
	erased := host.Call("draft_entry", "{}").OK().Call.ID
	small := host.Call("post_entry", `{"amount":5,"memo":"a private note"}`).OK().Call.ID
	var large []string
	for i := range 4 {
		large = append(large, host.Call("post_entry", Amount(1500+i)).Held())
	}
	host.Call("press_key", "{}").Held()
	host.Close()
	w.SQL(`DELETE FROM details WHERE seq IN (SELECT seq FROM calls WHERE id = ?)`, erased)
	w.CLI("policy", "explain", erased).Exits(1).Says("erased")

	w.EditPolicy("args.amount <= 1000", "args.amount > 10")
	w.EditPolicy("repeatable: true", `preview: {tool: get_balance}`)
	var r replay
	w.CLI("policy", "replay", "--json").JSON(&r)
	Want(t, "the counts", fmt.Sprint(r.Replayed, r.Loosened, r.Tightened, r.Reads, r.Erased, r.Lacking), "5 3 1 1 1 1")
	var ids []string
	for _, change := range r.Changes {
		ids = append(ids, change.ID)
	}
	// The fourth large call would be over the limit, and so still ask.
	Want(t, "the changes", fmt.Sprint(ids), fmt.Sprint(slices.Concat(large[:3], []string{small})))
	w.CLI("policy", "explain", large[3]).OK().Says("4508 of 5000", "ask by a limit", "1 of dana, lena", "Recorded")
	w.CLI("policy", "replay", "--limit", "1").OK().Says(large[0], "3 more are not listed")

	// With no terminal to confirm at, nothing is signed, and the replay has been shown by then.
	shown := w.CLI("apply", "--key", w.Key("dana")).Exits(1).Says("3 loosened, 1 tightened", large[0], "1 read", "erased")
	harness.Lacks(t, shown.Text(), "a private note")
}

func TestPolicyTestAndExplainNeedNoStoreAndSayWhy(t *testing.T) {
	w, ledger := Books{Rules: []string{smallEntries, `{name: idle, deny: ledger.press_key}`}}.Open(t)
	w.CLI("policy", "test").Exits(1).Says("writehold.test.yaml", "write the cases there")
	w.WriteFile(casesOf(w), "cases:\n- {name: fine, tool: ledger.post_entry, args: {amount: 1}, expect: allow}\n"+
		"- {name: typo, tool: ledger.post_entry, args: {amuont: 1}, expect: allow}\n")
	w.CLI("policy", "test").Exits(1).Says("writehold.test.yaml:3: typo", "expected allow, got ask", "no such key: amount", "No case matched 1 rule: idle", "1 of 2 cases failed")
	Want(t, "the number passed", harness.Get(w.CLI("policy", "test", casesOf(w), "--json").Exits(1).Stdout, "passed"), "1")

	w.CLI("policy", "explain", "ledger.send_payment", "--args", Amount(1), "--agent", "clerk", "--labels", "untrusted").OK().
		Says("by clerk for omar", "act (external, mutating): the entry send_payment", "untrusted content", "bounded: the rules decide", "1 of dana, lena")
	w.CLI("policy", "explain", "ledger.post_entyr").Exits(2).Says(`did you mean "ledger.post_entry"?`)
	w.CLI("policy", "explain", "ledger.post_entry", "--args", `{"a":1,"a":2}`).Exits(2).Says("strict JSON")
	if _, err := os.Stat(w.State); err == nil || len(ledger.Received()) > 0 {
		t.Error("trying the policy made a store or reached the server")
	}
}
