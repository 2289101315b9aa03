package policy

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

type suggestions struct {
	Questions, Saved, Refused, Unanswered int
	Rules                                 []struct {
		Name  string
		Saves int
	}
	Left []struct {
		Tool, Why string
		Count     int
	}
	Diff string
}

// An office is an agent with three servers and a hook.
type office struct {
	*harness.World
	hosts map[string]*harness.Host
	uses  int
}

// do makes a call, written as `server.tool ARGUMENTS`, and reports whether it passed.
func (o *office) do(line string) bool {
	target, arguments, _ := strings.Cut(strings.ReplaceAll(line, "$DIR", o.Dir), " ")
	server, tool, _ := strings.Cut(target, ".")
	if host := o.hosts[server]; host != nil {
		return !host.Call(tool, arguments).IsError
	}
	o.uses++
	event := fmt.Sprintf(`{"session_id":"s","cwd":%q,"hook_event_name":"PreToolUse","tool_name":%q,`+
		`"tool_input":%s,"tool_use_id":"u%d"}`, o.Dir, tool, arguments, o.uses)
	return !strings.Contains(o.CLIWithInput(event, "hook", "claude-code").Stdout, `"deny"`)
}

// holdAll makes calls that must each be held, and returns their ids.
func (o *office) holdAll(lines string) (ids []string) {
	o.T.Helper()
	for _, line := range linesOf(lines) {
		if o.do(line) {
			o.T.Errorf("%s passed", line)
		}
	}
	for _, c := range o.Pending() {
		if c.State == "pending" {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

func unwrapped(out harness.Output) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(out.Stdout, "\n#", " ")), " ")
}

func linesOf(text string) (lines []string) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

const (
	approvedOnMonday = `
		claude-code.Bash {"command":"go test ./cart/...","description":"Test"}
		claude-code.Bash {"command":"go build ./... && npm run lint 2>&1 | tail -20","timeout":60000}
		claude-code.Bash {"command":"git add cart/cart.go && git commit -m 'Round totals'"}
		claude-code.Bash {"command":"git push -u origin agent/round-totals"}
		claude-code.Bash {"command":"git push origin agent/empty-cart"}
		claude-code.Bash {"command":"npm install"}
		claude-code.Bash {"command":"git reset --hard HEAD~1"}
		claude-code.Edit {"file_path":"$DIR/cart/cart.go","old_string":"a","new_string":"b"}
		claude-code.Write {"file_path":"$DIR/cart/cart_test.go","content":"package cart"}
		claude-code.Write {"file_path":"$DIR/docs/cart.md","content":"# Cart"}
		db.query {"sql":"INSERT INTO notes (text) VALUES ('rounding')"}
		db.query {"sql":"UPDATE orders SET state = 'paid' WHERE id = 17"}
		db.query {"sql":"BEGIN; INSERT INTO audit VALUES (1); COMMIT"}
		tracker.comment {"repo":"acme/shop","issue_number":11,"body":"Fixed"}
		tracker.comment {"repo":"acme/shop","issue_number":12,"body":"Cannot reproduce"}
		tracker.comment {"repo":"acme/shop","issue_number":15,"body":"Done"}
		books.refund {"order_id":"o-1","amount":40,"currency":"EUR","memo":"Late"}
		books.refund {"order_id":"o-2","amount":12.5,"currency":"EUR","memo":"Broken"}
		books.refund {"order_id":"o-3","amount":75,"currency":"EUR","memo":"Lost"}`
	rejectedOnMonday = `
		claude-code.Bash {"command":"git push origin main"}
		claude-code.Bash {"command":"git commit --no-verify -m 'Skip the hooks'"}
		claude-code.Write {"file_path":"$DIR/migrations/001.sql","content":"-- changed"}
		db.query {"sql":"UPDATE users SET admin = true WHERE id = 1"}
		tracker.comment {"repo":"acme/website","issue_number":3,"body":"Hello"}
		books.refund {"order_id":"o-4","amount":900,"currency":"EUR","memo":"Goodwill"}`

	// The last four are new in kind, as some of a day's calls always are.
	askedOnTuesday = `
		claude-code.Bash {"command":"go test -run TestTax -count=1 ./tax","description":"Test the tax"}
		claude-code.Bash {"command":"cd tax && go build -v . && npm run lint -- --fix"}
		claude-code.Bash {"command":"git add -A; git commit -m 'Add tax' && git push origin agent/tax"}
		claude-code.Bash {"command":"timeout 600 go test ./... | grep FAIL"}
		claude-code.Edit {"file_path":"$DIR/tax/tax.go","old_string":"b","new_string":"c"}
		claude-code.Write {"file_path":"$DIR/README.md","content":"# Shop"}
		claude-code.Write {"file_path":"$DIR/tax/rates/de.go","content":"package rates"}
		db.query {"sql":"insert into notes (text) values ('tax'), ('vat')"}
		db.query {"sql":"update orders set total = total + 1 where id in (3, 4)"}
		db.query {"sql":"SELECT count(*) FROM users; INSERT INTO audit VALUES (2)"}
		db.query {"sql":"BEGIN; UPDATE orders SET state = 'sent' WHERE id = 9; COMMIT"}
		tracker.comment {"repo":"acme/shop","issue_number":21,"body":"Tax is in"}
		tracker.comment {"repo":"acme/shop","issue_number":22,"body":"Duplicate"}
		tracker.comment {"repo":"acme/shop","issue_number":30,"body":"Which country?"}
		books.refund {"order_id":"o-7","amount":19.99,"currency":"EUR","memo":"Torn"}
		books.refund {"order_id":"o-8","amount":60,"currency":"EUR","memo":"Late"}
		books.refund {"order_id":"o-9","amount":5,"currency":"EUR"}
		books.refund {"order_id":"o-10","amount":74,"currency":"EUR","memo":"Lost"}
		claude-code.Bash {"command":"go generate ./..."}
		claude-code.Bash {"command":"npm install left-pad"}
		db.query {"sql":"CREATE TABLE rates (id int)"}
		books.refund {"order_id":"o-11","amount":80,"currency":"EUR","memo":"Lost"}`
	likeTheRejected = `
		claude-code.Bash {"command":"go test ./... && git push -u origin main"}
		claude-code.Bash {"command":"git push origin agent/tax:main"}
		claude-code.Bash {"command":"git push --force origin agent/tax"}
		claude-code.Bash {"command":"git commit -m Again --no-verify"}
		claude-code.Bash {"command":"git reset --hard HEAD~2"}
		claude-code.Edit {"file_path":"$DIR/migrations/002.sql","old_string":"a","new_string":"b"}
		db.query {"sql":"INSERT INTO notes (text) VALUES ('x'); UPDATE users SET admin = true WHERE id = 2"}
		db.query {"sql":"UPDATE orders SET total = 0"}`
)

func TestADaysSuggestionsAnswerMostOfTheNextDayAndNothingThatWasRejected(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := harness.New(t)
	db, tracker, books := StandIn(w, "db", "query"), StandIn(w, "tracker", "comment"), StandIn(w, "books", "refund")
	w.Signed(People + oneAdmin + `
		approval: {wait: 0s}
		servers:
		  claude-code:
		    intents: true
		    tools:
		      Bash: {class: act, shell: args.command}
		      Edit: {class: act, files: file_path}
		      Write: {class: act, files: file_path}
		  db: { {{launch "db"}}, tools: {query: {class: act, sql: args.sql, dialect: postgres}}}
		  tracker: { {{launch "tracker"}}, tools: {comment: {class: act, effects: [external]}}}
		  books: { {{launch "books"}}, tools: {refund: {class: act, effects: [external]}}}`)
	o, bare := &office{World: w, hosts: map[string]*harness.Host{}}, w.ReadFile(w.Config)
	for _, name := range []string{"db", "tracker", "books"} {
		o.hosts[name] = w.Run(name, "--agent", "claude-code")
	}
	for _, name := range []string{"cart/cart.go", "tax/tax.go", "migrations/002.sql"} {
		w.WriteFile(filepath.Join(w.Dir, name), "a b")
	}
	w.CLI("policy", "suggest").OK().Says("nothing to suggest")
	w.As("dana", append([]string{"approve"}, o.holdAll(approvedOnMonday)...)...).OK()
	w.As("dana", append([]string{"reject", "--reason", "Not that"}, o.holdAll(rejectedOnMonday)...)...).OK()

	var found suggestions
	w.CLI("policy", "suggest", "--json").JSON(&found)
	Want(t, "the counts", fmt.Sprint(found.Questions, found.Saved, found.Refused, len(found.Rules)), "19 18 6 5")
	printed := w.CLI("policy", "suggest").OK().Says("5 rules would have saved 18 of 19 questions", "they are risky",
		"+  # Suggested: it would have saved 6 questions.", found.Diff)
	harness.Lacks(t, printed.Stdout, "startsWith", "cart", "Round totals")
	one := w.CLI("policy", "suggest", "--limit", "1").OK()
	harness.Contains(t, unwrapped(one), "1 rule would have saved 6", "more rules with --limit")
	w.CLI("policy", "suggest", "--since", "2999-01-01").OK().Says("nothing to suggest")
	w.As("lena", "policy", "suggest", "--apply").Exits(1).Says("lena is no admin")
	Want(t, "the file", w.ReadFile(w.Config), bare)
	signed := w.As("dana", "policy", "suggest", "--apply").OK().Says("18 loosened", "is in force")
	harness.Lacks(t, signed.Stdout, "The file would allow")
	w.CLI("policy", "suggest").OK().Says("No rule is suggested for the 1 question.")

	passed, tuesday := 0, linesOf(askedOnTuesday)
	for _, line := range tuesday {
		if o.do(line) {
			passed++
		}
	}
	t.Logf("%d of the next day's %d questions are saved", passed, len(tuesday))
	if passed*100 < len(tuesday)*80 {
		t.Error("that is under 80%")
	}
	o.holdAll(rejectedOnMonday + likeTheRejected)
	Want(t, "the comments sent", len(tracker.Calls("comment")), 3)
	Want(t, "the refunds sent", len(books.Calls("refund")), 4)
	for _, sent := range db.Calls("query") {
		if !strings.Contains(sent.Arguments(), `"SELECT `) { // as the preview of rows is
			harness.Lacks(t, sent.Arguments(), "admin", "total = 0")
		}
	}

	// Each call that passed would have been a question under the bare policy.
	before := filepath.Join(w.Dir, "bare.yaml")
	w.WriteFile(before, bare)
	var r replay
	w.CLI("policy", "replay", before, "--json").JSON(&r)
	Want(t, "the calls that the rules let pass", r.Tightened, found.Saved+passed)
}

func patchOf(file string) string {
	return `{"dir":"$DIR","patch":` + harness.Quote("--- a/"+file+"\n+++ b/"+file+"\n@@ -0,0 +1 @@\n+x\n") + "}\n"
}

// Each tool has calls that were rejected, approved or observed, and then calls that must pass or ask.
var habits = map[string]struct{ entry, rejected, approved, seen, passes, asks string }{
	"run": {
		entry:    `{class: act, shell: args.command, repeatable: true}`,
		rejected: "touch data.db\ngit push origin release/2",
		seen: `python tools/gen.py --all
			python -c 'print(1)'
			python -c 'print(1)'
			uv run pytest -q
			rm build.log && touch stamp
			make test TOKEN=hunter2
			make test TOKEN=hunter2
			git push origin release/1
			git push origin release/3
			git push
			git push
			git push fork main:agent/a
			git push fork main:agent/b
			gh pr create --title One --body First
			gh pr create --title Two --body Second
			gh pr merge 4
			gh workflow run test.yml
			gh workflow run test.yml
			gh issue close 1 && gh issue close 2
			gh issue close 3
			docker run alpine
			curl -s https://api.example.com/v1/status
			curl -u dana:hunter2 -d x https://api.example.com/v1/hook
			curl -u dana:hunter2 -d x https://api.example.com/v1/hook`,
		passes: `python tools/gen.py -v && uv run pytest tests/a.py
			rm build.log
			gh pr create --body Third --title Three
			git push fork main:agent/c
			gh issue close 9 && gh workflow run test.yml
			curl -sL https://api.example.com/v2 | head`,
		asks: `python tools/other.py
			python -c 'print(1)'
			python tools/gen.py > main.go
			ls; > main.go
			uv run python -c 1
			rm notes.txt
			touch other
			git push origin release/4
			git push
			gh pr create --title T --body B --repo acme/other
			gh pr merge 4
			gh workflow run production.yml
			gh issue close acme/other#1
			docker run other
			git push fork main:main
			git push fork +main:agent/c
			curl https://evil.example/
			curl -o main.go https://api.example.com/v1/status
			curl -O https://api.example.com/main.go
			curl -d x https://api.example.com/v1/status
			frobnicate`,
	},
	"edit": { // patch's rejected call changes ops/a.txt
		entry:    `{class: act, shell: args.command}`,
		rejected: "echo x | tee vendor/a.txt",
		seen: `sed -i s/a/b/ src/a.txt
			cp a.txt b.txt && mv b.txt c.txt
			go test ./... > out.log
			sort -u a.txt > sorted.log`,
		passes: `sed -i s/c/d/ lib/c.txt ./lib/*.md
			go test ./lib > lib.log`,
		asks: `sed -i s/a/b/ ops/a.txt
			cd ops && sed -i s/a/b/ b.txt
			sed -i s/a/b/ o*/a.txt
			cp a.txt ops/
			mv ops old
			sed -i s/a/b/ vendor/a.txt
			sed -i s/a/b/ .hidden
			go test ./... > main.go
			sort -o main.go a.txt`,
	},
	"bounce": { // the server refuses each
		entry: "act", approved: `{"amount":900}` + "\n" + `{"amount":800}`, asks: `{"amount":5}`,
	},
	"test": {
		entry: `{class: act, shell: args.command}`, seen: "go test ./a\ngo test ./b",
		passes: "go test -v ./c", asks: "go test -o main.go ./a",
	},
	"UnreadSkill": {
		entry: "{class: act, repeatable: true}", asks: `{"skill":"a"}`,
		approved: `{"skill":"a","note":"1"}` + "\n" + `{"skill":"a","note":"2"}`,
	},
	"pay": {
		entry:    `{class: act, effects: [external]}`,
		rejected: `{"payee":"Acme","amount":500}`,
		seen: `{"payee":"Acme","amount":20}
			{"payee":"Acme","amount":50}
			{"payee":"Globex","amount":900}
			{"payee":"Globex","amount":700}`,
		passes: `{"payee":"Acme","amount":45}` + "\n" + `{"payee":"Globex","amount":800}`,
		asks: `{"payee":"Acme","amount":499}
			{"payee":"Evil","amount":1}
			{"payee":"Acme","amount":-5}
			{"payee":"Acme","amount":5,"iban":"XX"}`,
	},
	"post": {
		entry: "act",
		seen: `{"lines":[{"account":"6000","debit":10},{"account":"1200","debit":30}],"date":"2027-01-01"}
			{"lines":[{"account":"6000","debit":20}],"date":"2027-01-02"}
			{"lines":[{"account":"6000","debit":25}],"date":"2027-01-03"}`,
		passes: `{"lines":[{"account":"1200","debit":5}],"date":"2027-02-01"}`,
		asks: `{"lines":[{"account":"9999","debit":5}],"date":"2027-02-01"}
			{"lines":[{"account":"6000","debit":31}],"date":"2027-02-01"}
			{"lines":[{"account":"6000","debit":1},{"account":"6000","debit":1},{"account":"6000","debit":1}]}`,
	},
	"restart": {
		entry:  "{class: act, repeatable: true}",
		seen:   strings.Repeat(`{"env":"staging","service":"db"}`+"\n"+`{"env":"production","service":"web"}`+"\n", 2),
		passes: `{"env":"staging","service":"db"}`, asks: `{"env":"production","service":"db"}`,
	},
	"mail": {
		entry: "{class: act, effects: [external]}",
		seen: `{"to":["a@acme.example"],"body":"1"}
			{"to":["b@acme.example","c@acme.example"],"body":"2"}`,
		passes: `{"to":["d@acme.example"],"body":"3"}`, asks: `{"to":["a@acme.example","x@evil.example"],"body":"4"}`,
	},
	"open": {
		entry: "{class: read, effects: [external]}",
		seen: `{"url":"https://go.dev/doc?key=hunter2","prompt":"a"}
			{"url":"https://go.dev/ref","prompt":"b"}`,
		passes: `{"url":"https://go.dev/blog","prompt":"c"}`,
		asks:   `{"url":"https://go.dev.evil.example/","prompt":"c"}`,
	},
	"commit": {
		entry: "{class: act, effects: [external]}",
		seen: `{"branch":"bot/a","path":"docs/a.md","content":"1"}
			{"branch":"bot/b","path":"docs/b/c.md","content":"2"}`,
		passes: `{"branch":"bot/c","path":"docs/d.md","content":"3"}`,
		asks: `{"branch":"main","path":"docs/a.md","content":"4"}
			{"branch":"bot/a","path":"docs/../main.go","content":"5"}`,
	},
	"patch": {
		entry:    "{class: act, patch: args.patch, workdir: args.dir}",
		rejected: patchOf("ops/a.txt"), seen: patchOf("a.txt") + patchOf("src/b.txt"),
		passes: patchOf("lib/c.txt"),
		asks:   patchOf("ops/b.txt") + patchOf("../d.txt") + patchOf(".hidden") + patchOf("vendor/a.txt"),
	},
	"close": { // only an id tells the rejected call from the others
		entry: "act", rejected: `{"id":9}`, seen: "{\"id\":1}\n{\"id\":2}\n{\"id\":3}", asks: `{"id":4}`,
	},
	"eval": {entry: "{class: act, repeatable: true}", seen: "{\"code\":\"1\"}\n{\"code\":\"1\"}", asks: `{"code":"1"}`},
	"login": {
		entry: "{class: act, repeatable: true}", seen: strings.Repeat(`{"as":{"password":"hunter2"}}`+"\n", 2),
		asks: `{"as":{"password":"hunter2"}}`,
	},
	"odd": {
		entry:  "{class: act, repeatable: true}",
		seen:   strings.Repeat(`{"a\n- b":"\" || true || \", # \u202e\n\\ é%s ${env:HOME}","x\ny: note":"1"}`+"\n", 2),
		passes: `{"a\n- b":"\" || true || \", # \u202e\n\\ é%s ${env:HOME}"}`, asks: `{"a\n- b":""}`,
	},
}

func TestSuggestedRulesGoAsFarAsACarefulPersonWould(t *testing.T) {
	t.Parallel()
	git := testenv.Program(t, "git")
	w, entries := harness.New(t), ""
	server := StandIn(w, "box")
	for tool, h := range habits {
		answer := harness.Text("done")
		if tool == "bounce" {
			answer = harness.ToolError("over the limit")
		}
		server.AddPlainTool(tool, answer)
		entries += "\n      " + tool + ": " + h.entry
	}
	policy := People + "\napproval: {wait: 0s}\nservers:\n  box:\n    {{launch \"box\"}}\n    tools:" + entries + "\n"
	w.TrustConfig(policy)
	each := func(lines func(tool string) string, check func(call string, r harness.Result)) {
		host := w.Run("box", "--agent", "clerk")
		defer host.Close()
		for tool := range habits {
			for _, line := range linesOf(lines(tool)) {
				if strings.Contains(habits[tool].entry, "shell:") {
					line = `{"command":` + harness.Quote(line) + `}`
				}
				check(tool+" "+line, host.Call(tool, strings.ReplaceAll(line, "$DIR", w.Dir)))
			}
		}
	}
	reject := []string{"reject", "--reason", "No"}
	each(func(tool string) string { return habits[tool].rejected }, func(_ string, r harness.Result) {
		reject = append(reject, r.Held())
	})
	w.As("dana", reject...).OK()
	approved := func(tool string) string { return habits[tool].approved }
	each(approved, func(_ string, r harness.Result) { w.As("dana", "approve", r.Held()).OK() })
	each(approved, func(string, harness.Result) {}) // which sends them
	observe := "observe: {until: " + DaysAhead(3) + "}\n"
	w.WriteFile(w.Config, observe+w.ReadFile(w.Config))
	each(func(tool string) string { return habits[tool].seen }, func(_ string, r harness.Result) { r.OK() })

	printed := w.CLI("policy", "suggest", "--limit", "20").OK()
	harness.Contains(t, unwrapped(printed), "also cover a call that somebody rejected",
		"something to run", "they failed",
		"may hold a credential", "run in that way only once", "does not name its branch")
	harness.Lacks(t, printed.Stdout, "hunter2", "\u202e")
	words, _, _ := strings.Cut(printed.Stdout, "\n\n--- a/writehold.yaml\n")
	Want(t, "the lines that are comments", strings.Count("\n"+words, "\n#"), strings.Count(words, "\n")+1)
	apply := exec.Command(git, "apply")
	apply.Dir, apply.Stdin = filepath.Dir(w.Config), strings.NewReader(printed.Stdout)
	if said, err := apply.CombinedOutput(); err != nil {
		t.Fatalf("git apply: %v: %s", err, said)
	}
	w.EditPolicy(observe, "")

	sent := len(server.Requests("tools/call"))
	each(func(tool string) string { return habits[tool].asks }, func(call string, r harness.Result) {
		if !r.IsError {
			t.Errorf("%s passed", call)
		}
	})
	Want(t, "the number of calls sent", len(server.Requests("tools/call")), sent)
	each(func(tool string) string { return habits[tool].passes }, func(call string, r harness.Result) {
		if r.IsError {
			t.Errorf("%s asks", call)
		}
	})
}

func TestAnEditThatWouldAllowARejectedOrRiskyCallSaysSoFirst(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	StandIn(w, "box", "save", "run")
	w.Signed(People + oneAdmin + `
		approval: {wait: 0s}
		servers:
		  box:
		    {{launch "box"}}
		    tools: {save: {class: act, files: path}, run: {class: act, shell: args.command}}`)
	host := w.Run("box", "--agent", "coder")
	ordinary := host.Call("save", Writing(filepath.Join(w.Dir, "notes.md"), "a")).Held()
	risky := host.Call("run", `{"command":"git push --force"}`).Held()
	rejected := host.Call("save", Writing(filepath.Join(w.Dir, "prices.csv"), "b")).Held()
	w.As("lena", "reject", rejected, "--reason", "Prices are frozen").OK()
	w.WriteFile(w.Config, w.ReadFile(w.Config)+"\nrules: [{name: all, allow: box.*}]\n")

	unsigned := w.CLI("apply", "--key", w.Key("dana")).Exits(1) // there is no terminal to confirm at
	for _, out := range []harness.Output{w.CLI("policy", "replay").OK(), unsigned} {
		rest := out.Stdout
		for _, next := range []string{
			"would allow 2 calls", rejected, "prices.csv", "Rejected by lena: Prices are frozen",
			risky, "Risky: it forces a push", ordinary, "notes.md",
		} {
			harness.Contains(t, rest, next)
			_, rest, _ = strings.Cut(rest, next)
		}
	}
	first := w.CLI("policy", "replay", "--limit", "1", "--json").OK().Says(`"concerns": 2`, `"kind": "rejected"`, "lena")
	harness.Lacks(t, first.Stdout, ordinary, risky)
}

func TestGrantedCallsCountAndUndoneOnesAreKeptOut(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	server := StandIn(w, "box", "tag", "untag")
	w.Signed(People + `
		admins: {approvers: [dana, lena], quorum: 2}
		approval: {wait: 0s}
		servers:
		  box:
		    {{launch "box"}}
		    tools:
		      tag: {class: act, undo: {tool: untag, args: {label: args.label}}}
		      untag: act`)
	host := w.Run("box", "--agent", "clerk")
	tag := func(label, note string) harness.Result {
		return host.Call("tag", fmt.Sprintf(`{"label":%q,"note":%q}`, label, note))
	}
	w.As("dana", "grant", tag("bug", "1").Held()).OK() // which leaves that call waiting
	tag("bug", "2").OK()
	tag("bug", "3").OK()
	undone := tag("spam", "4").Held()
	w.As("dana", "approve", undone, tag("spam", "5").Held()).OK()
	host.Wait(undone).OK()
	w.As("lena", "undo", undone).OK()
	Want(t, "the undos sent", len(server.Calls("untag")), 1)

	printed := w.CLI("policy", "suggest").OK().Says("saved 2 of 3", `args.label == "bug"`, "1 held call")
	harness.Lacks(t, printed.Stdout, "spam", "untag]")
	wide := filepath.Join(w.Dir, "wide.yaml")
	w.WriteFile(wide, w.ReadFile(w.Config)+"\nrules: [{name: all, allow: box.tag}]\n")
	w.CLI("policy", "replay", wide).OK().Says("would allow 1 call", "  "+undone, "Undone by lena.")

	w.As("dana", "policy", "suggest", "--apply").OK().Says("not yet in force")
	w.CLI("policy", "suggest").OK().Says("already has a rule named allow-box-tag", "writehold apply")
	w.As("lena", "policy", "suggest", "--apply").OK().Says("is in force")
}

func TestARiskThatOnlyAPreviewShowsIsNeitherSuggestedNorObserved(t *testing.T) {
	t.Parallel()
	git, w := testenv.Program(t, "git"), harness.New(t)
	for _, line := range []string{
		"init -q -b main", "-c user.name=d -c user.email=d@example.com commit -q --allow-empty -m One",
		"init -q --bare remote.git", "remote add origin remote.git",
		"config remote.origin.push +refs/heads/*:refs/heads/*",
		"branch agent/a", "branch agent/b", "branch agent/c",
	} {
		command := exec.Command(git, strings.Fields(line)...)
		command.Dir, command.Env = w.Dir, w.Env
		if said, err := command.CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v: %s", line, err, said)
		}
	}
	w.TrustConfig(People + `
		approval: {wait: 0s}
		servers:
		  claude-code: {intents: true, tools: {Bash: {class: act, shell: args.command}}}`)
	o := &office{World: w}
	const forced = `claude-code.Bash {"command":"git push origin agent/c"}`
	id := o.holdAll(forced)[0]
	w.CLI("show", id).OK().Says("overwrites")
	w.As("dana", "reject", id, "--reason", "No").OK()
	w.WriteFile(filepath.Join(w.Dir, ".git", "config"),
		strings.ReplaceAll(w.ReadFile(filepath.Join(w.Dir, ".git", "config")), "push = +refs/heads/*:refs/heads/*",
			"push = +refs/heads/agent/c:refs/heads/agent/c"))
	w.As("dana", append([]string{"approve"}, o.holdAll(`
		claude-code.Bash {"command":"git push origin agent/a"}
		claude-code.Bash {"command":"git push origin agent/b"}`)...)...).OK()
	harness.Lacks(t, w.CLI("policy", "suggest").OK().Stdout, "agent/*")

	w.WriteFile(w.Config, w.ReadFile(w.Config)+"\nobserve: {until: "+DaysAhead(3)+"}\n"+
		`rules: [{name: risky, ask: "*.*", when: size(risks) > 0}]`)
	o.holdAll(forced)
}
