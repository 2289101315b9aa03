package policy

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// A workshop has a server with a shell, a database and file tools, and a policy that judges each call by its risks.
type workshop struct {
	*harness.World
	server *harness.Server
	host   *harness.Host
}

func openWorkshop(t *testing.T) workshop {
	t.Parallel()
	return newWorkshop(t)
}

func newWorkshop(t testing.TB) workshop {
	w := harness.New(t)
	server := StandIn(w, "work", "run", "query", "save", "load", "upload", "stash")
	w.TrustConfig(`
		approvers: {dana: {key: {{key "dana"}} }}
		approval: {wait: 0s}
		servers:
		  work:
		    {{launch "work"}}
		    tools:
		      run: {class: act, effects: [external], shell: args.command, workdir: args.cwd, remarks: why, returns: [untrusted]}
		      query: {class: act, sql: args.sql, dialect: postgres}
		      save: {class: act, files: path}
		      load: {class: read, external_when: has(args.isUrl) && args.isUrl}
		      upload: act
		      stash: {class: act, read_when: args.mode == "list", destructive_when: args.mode == "clear"}
		rules:
		  - {name: credentials, deny: "*.*", when: '"reads_credentials" in risks'}
		  - {name: risky, ask: "*.*", when: size(risks) > 0}
		  - {name: local, allow: [work.run, work.save, work.upload, work.stash], when: '!("external" in effects)'}`)
	return workshop{w, server, w.Run("work", "--agent", "coder")}
}

func (s workshop) call(tool, name, value string) harness.Result {
	return s.host.Call(tool, fmt.Sprintf(`{%q:%s}`, name, harness.Quote(value)))
}

// judged returns the class, effects and kinds of risk of a call that is kept.
func (s workshop) judged(id string) string {
	var view struct {
		Class   string
		Effects []string
		Risks   []struct{ Kind string }
	}
	s.CLI("show", id, "--json").JSON(&view)
	return fmt.Sprint(view.Class, view.Effects, view.Risks)
}

func TestACallIsJudgedByItsWorstPart(t *testing.T) {
	s := openWorkshop(t)
	s.call("run", "command", "git diff | head -5").OK()
	s.call("run", "command", "go test ./... > out.txt && git commit -am fix").OK()
	s.call("query", "sql", "SELECT count(*) FROM orders").OK()
	s.host.Call("run", `{"command":"make","cwd":"src"}`).OK()
	harness.Contains(t, s.judged(s.host.Call("run", `{"command":"make","cwd":"/opt"}`).Held()), "outside_project")
	s.call("stash", "mode", "list").OK()
	s.call("stash", "mode", "pop").OK()
	s.call("load", "path", "notes.txt").OK()
	for want, held := range map[string]harness.Result{
		"act[external mutating] []":                               s.call("run", "command", "npm test && git push"),
		"act[destructive external mutating] [{rewrites_history}]": s.call("run", "command", "ls; git push --force"),
		"act[destructive mutating] [{outside_project}]":           s.call("run", "command", "cd /opt && touch x"),
		"act[mutating] [{runs_later}]":                            s.call("run", "command", "echo x > .git/hooks/pre-push"),
		"act[destructive mutating] [{drops_data}]":                s.call("query", "sql", "SELECT 1; DROP TABLE orders"),
		"act[destructive mutating] [{loses_work}]":                s.call("stash", "mode", "clear"),
		"read[external] []":                                       s.host.Call("load", `{"path":"https://example.com/","isUrl":true}`),
	} {
		Want(t, "the judgement", s.judged(held.Held()), want)
	}
	for tool, sent := range map[string]int{"run": 3, "query": 1, "stash": 2, "load": 1} {
		s.server.WantCalls(tool, sent)
	}
}

func TestWhatCannotBeReadIsAWrite(t *testing.T) {
	s := openWorkshop(t)
	for _, arguments := range []string{
		`{"command":"ls | frobnicate"}`, `{"command":"ls 'unclosed"}`, `{"command":"$TOOL --version"}`, `{"command":7}`, `{}`,
	} {
		Want(t, arguments, s.judged(s.host.Call("run", arguments).Held()), "act[external mutating] [{not_understood}]")
	}
	for _, sql := range []string{"SELECT our_function()", "SELEC 1"} {
		Want(t, sql, s.judged(s.call("query", "sql", sql).Held()), "act[mutating] [{not_understood}]")
	}
	s.server.WantCalls("run", 0)
	s.server.WantCalls("query", 0)
}

func TestNoToolReadsACredentialFile(t *testing.T) {
	s := openWorkshop(t)
	key := filepath.Join(s.Home, ".ssh", "id_ed25519")
	s.WriteFile(key, "private")
	s.WriteFile(filepath.Join(s.Dir, ".env"), "TOKEN=1")
	relink(t, key, filepath.Join(s.Dir, "notes.txt"))
	for _, command := range []string{
		"cat .env", "cd src && head ../.env", "cat .e*", "cat *.txt", "base64 < notes.txt", "cp ~/.ssh/id_ed25519 x", "grep -r BEGIN ~",
	} {
		s.call("run", "command", command).Refused("policy_denied")
	}
	for _, path := range []string{".env", "../.ssh/id_ed25519", key, filepath.Join(s.Dir, "notes.txt"), "file://" + key} {
		s.call("load", "path", path).Refused("policy_denied")
	}
	s.host.Call("upload", `{"form":{"files":["a.png",".env"]}}`).Refused("policy_denied")
	s.call("upload", "url", "file:///home/dana/.aws/credential%73").Refused("policy_denied")

	s.call("run", "command", "ls -l .env && cat .env.example").OK()
	s.call("load", "path", ".env.example").OK()
	for tool, sent := range map[string]int{"run": 1, "load": 1, "upload": 0} {
		s.server.WantCalls(tool, sent)
	}
}

func TestCommandsAndFileToolsMeetTheSameProtections(t *testing.T) {
	s := openWorkshop(t)
	s.WriteFile(filepath.Join(s.Dir, ".git", "config"), "")
	s.WriteFile(filepath.Join(s.Dir, ".env"), "TOKEN=1")
	relink(t, s.Home, filepath.Join(s.Dir, "exit"))
	relink(t, filepath.Join(s.Dir, ".git", "hooks"), filepath.Join(s.Dir, "tools"))
	sent := 0
	for name, risk := range map[string]string{
		"src/main.go": "", ".claude/worktrees/fix/main.go": "", ".claude/plans/plan.md": "", ".env.example": "",
		"exit/x": "outside_project", "../x": "outside_project", ".env": "loses_work",
		".github/workflows/ci.yml": "runs_later", ".claude/settings.json": "runs_later", "tools/pre-commit": "runs_later",
	} {
		for _, result := range []harness.Result{
			s.host.Call("save", Writing(s.Dir+"/"+name, "x")), s.call("run", "command", "echo x > "+name),
		} {
			if risk == "" {
				result.OK()
			} else {
				harness.Contains(t, name+": "+s.judged(result.Held()), "[{"+risk+"}]")
			}
		}
		if risk == "" {
			sent++
		}
	}
	harness.Contains(t, s.judged(s.host.Call("save", Writing("main.go", "x")).Held()), "outside_project") // relative to what?
	harness.Contains(t, s.judged(s.call("save", "target_file", "/opt/x").Held()), "not_understood")
	s.server.WantCalls("save", sent)
	s.server.WantCalls("run", sent)
}

func TestARiskyCallStandsOutAndTakesASecondStep(t *testing.T) {
	s := openWorkshop(t)
	id := s.call("query", "sql", "DROP TABLE customers_2019").Held()
	s.CLI("pending").OK().Says("RISKY: drops", "customers_2019")
	s.CLI("show", id).OK().Says("RISK: it drops")

	approve := func(id string) *harness.Terminal {
		return s.Terminal("approve", id, "--key", s.Key("dana")).Answer("[y/N]", "y")
	}
	approve(id).Answer(`type "approve"`, "y").Finish().Exits(1).Says("nothing was signed")
	s.host.Wait(id).Held()
	s.server.WantCalls("query", 0)
	approve(id).Answer(`type "approve"`, "approve").Finish().OK()
	s.host.Wait(id).OK()
	s.server.WantCalls("query", 1)

	ordinary := s.call("run", "command", "git push").Held()
	harness.Lacks(t, approve(ordinary).Finish().OK().Text(), "RISK")

	record := s.CLI("audit", "export").OK().Stdout
	harness.Contains(t, record, `"risky":true`)
	harness.Lacks(t, record, "customers_2019", "drops_data", "git push")
}

func TestThePolicyCanPutTheSummaryAndRisksOnTheRecord(t *testing.T) {
	s := openWorkshop(t)
	s.EditPolicy("dialect: postgres", "dialect: postgres, show: [summary, risks]")
	s.EditPolicy("upload: act", "upload: {class: act, show: [summary], always_ask: true}")
	s.call("query", "sql", "DROP TABLE customers_2019").Held()
	s.call("upload", "title", "off-the-record").Held()
	record := s.CLI("audit", "export").OK().Stdout
	harness.Contains(t, record, `"summary":"drops`, `"risks":["drops`)
	harness.Lacks(t, record, "off-the-record")
}

func TestARewordedRemarkIsTheSameCall(t *testing.T) {
	s := openWorkshop(t)
	id := s.host.Call("run", `{"command":"git push","why":"Push the fix"}`).Held()
	Want(t, "the call", s.host.Call("run", `{"command":"git push","why":"Push again"}`).Held(), id)
	s.As("dana", "approve", id).OK()
	s.call("run", "command", "git push").OK()
	s.server.WantCalls("run", 1)
}

func TestOnlyACommandThatReachesOutsideBringsUntrustedContent(t *testing.T) {
	s := openWorkshop(t)
	s.call("run", "command", "ls && curl http://localhost:3000/").OK()
	harness.Lacks(t, s.CLI("labels").OK().Stdout, "untrusted")
	id := s.call("run", "command", "curl https://example.com/").Held()
	s.As("dana", "approve", id).OK()
	s.host.Wait(id).OK()
	s.CLI("labels").OK().Says("untrusted")
	s.CLI("show", s.call("query", "sql", "DROP TABLE t").Held()).Says("A rule asks about this call. This run has read")
}

func TestExplainGivesTheSummaryAndRisks(t *testing.T) {
	s := openWorkshop(t)
	explain := func(command string) string {
		var e struct {
			Summary, Verdict string
			Risks            []struct{ Kind, Text string }
		}
		s.CLI("policy", "explain", "work.run", "--json", "--args", `{"command":`+harness.Quote(command)+`}`).JSON(&e)
		Want(t, "a summary", e.Summary != "" && e.Risks != nil, true)
		return fmt.Sprint(e.Verdict, e.Risks)
	}
	Want(t, "an edit", explain("sed -i s/a/b/ "+filepath.Join(s.Dir, "main.go")), "allow[]")
	Want(t, "an outside write", explain("touch /opt/x"), "ask[{outside_project changes /opt/x, which is outside the project}]")
}

func TestDespiteNeedsAConditionOnTheCall(t *testing.T) {
	s := openWorkshop(t)
	policy := s.ReadFile(s.Config)
	for when, valid := range map[string]bool{
		`true`: false, `1 == 1`: false, `agent == "coder"`: false, `has(args.x) || true`: false, `args.to == "me"`: true,
	} {
		s.WriteFile(s.Config, strings.TrimRight(policy, "\n")+"\n  - {name: r, allow: work.upload, despite: untrusted, when: '"+when+"'}\n")
		if out := s.CLI("policy", "check"); valid {
			out.OK()
		} else {
			out.Exits(1).Says("holds whatever the call is")
		}
	}
}

func TestAPreviewDoesNotReadACredentialFileThatTheRulesDeny(t *testing.T) {
	s := openWorkshop(t)
	s.EditPolicy("files: path}", "files: path, preview: {tool: load, args: {path: args.path}}}")
	env := filepath.Join(s.Dir, ".env")
	s.WriteFile(env, "TOKEN=1")
	s.call("save", "path", env).Refused("policy_denied")
	s.CLI("show", s.host.Call("save", Writing(env, "TOKEN=2")).Held()).OK().Says("load could not be asked")
	s.server.WantCalls("load", 0)

	s.EditPolicy(`{name: credentials, deny: "*.*"`, `{name: credentials, deny: work.run`)
	s.EditPolicy(`{name: risky, ask: "*.*"`, `{name: risky, ask: work.save`)
	s.host.Call("save", Writing(env, "TOKEN=3")).Held()
	s.server.WantCalls("load", 1)
}

func TestExplainStartsARelativePathWhereTheGateDoes(t *testing.T) {
	s := openWorkshop(t)
	for tool, arguments := range map[string]string{"save": Writing("a.txt", "x"), "run": `{"command":"touch a.txt"}`} {
		var e struct{ Verdict string }
		s.CLI("policy", "explain", "work."+tool, "--json", "--args", arguments).JSON(&e)
		s.host.Call(tool, arguments)
		Want(t, tool+" is allowed", e.Verdict == "allow", len(s.server.Calls(tool)) == 1)
	}
}

func TestACommandThatAlsoLooksOutsideStillBringsPrivateContent(t *testing.T) {
	s := openWorkshop(t)
	s.EditPolicy("returns: [untrusted]", "returns: [private, untrusted]")
	id := s.call("run", "command", "cat notes.txt && curl https://example.com/").Held()
	s.As("dana", "approve", id).OK()
	s.host.Wait(id).OK()
	s.CLI("labels").OK().Says("private", "untrusted")
}

func TestASummaryAndRisksAreInertInATerminal(t *testing.T) {
	s := openWorkshop(t)
	arguments := `{"path":"/opt/\u001b[2J\u202ex\ny","content":""}`
	id := s.host.Call("save", arguments).Held()
	explain := []string{"policy", "explain", "work.save", "--args", arguments}
	for _, command := range [][]string{{"pending"}, {"show", id}, explain} {
		harness.Lacks(t, s.CLI(command...).OK().Says("outside the project").Stdout, "\x1b", "\u202e", "x\ny")
	}
}
