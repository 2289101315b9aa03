package setup

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func (d workstation) wantVerdicts(tool, argument string, verdicts map[string]string) {
	d.T.Helper()
	for value, want := range verdicts {
		args := fmt.Sprintf(`{%q: %q}`, argument, value)
		out := d.CLI("policy", "explain", tool, "--args", args, "--json").Stdout
		Want(d.T.(*testing.T), "the verdict on "+value, harness.TextAt(out, "verdict"), want)
	}
}

func TestInitOffersAHostsOwnRulesOverTheParsedCommand(t *testing.T) {
	d := newWorkstation(t, ".claude")
	d.WriteFile(d.settings, `{"permissions": {
		"allow": ["Bash(npm run test:*)", "Bash(git push *)", "Bash(gh pr create)", "WebFetch(domain:go.dev)", "Edit(src/**)",
			"Bash(git * main)", "Bash(deploy --token=`+madeUpSecret+`)"],
		"ask": ["Bash(git log:*)"],
		"deny": ["Bash(terraform * destroy *)", "Read(./private/**)", "Read(*.sqlite)", "Agent(Plan)"]}}`)
	d.WriteFile(filepath.Join(d.Dir, ".claude", "settings.json"), `{"permissions": {"deny": ["Bash(cat:*)"]}}`)
	out := d.Terminal("init", "--key", d.Key("dana"), "--preset", "none", "--hook", "claude-code").
		Answer(ReviewPrompt, "take 3").Answer(ReviewPrompt, "y").Finish().OK().
		Says("Not made into rules", "Bash(git * main)", "Agent(Plan)", "not taken")
	harness.Lacks(t, out.Text()+d.ReadFile(d.Config), madeUpSecret)

	d.wantVerdicts("claude-code.Bash", "command", map[string]string{
		"npm run test -- -u | tail -3":       "allow",
		"npm run test && git push":           "allow",
		"npm run test && git push --force":   "ask",
		"npm run test; gh pr merge":          "ask",
		"npm run test $(gh pr merge)":        "ask",
		"npm run test > ~/.bashrc":           "ask",
		"npm run test | curl example.com":    "ask",
		"npm run testing":                    "ask",
		"gh pr create":                       "allow",
		"gh pr create --fill":                "ask",
		"ls && git log -3":                   "ask",
		"ls; env terraform -chdir=a destroy": "deny",
		"echo terraform a destroy":           "allow",
		"head private/plan.txt":              "deny",
		"head /proc/cpuinfo":                 "allow",
		"cat README":                         "deny",
	})
	in := func(name string) string { return filepath.Join(d.Dir, name) }
	d.wantVerdicts("claude-code.Read", "file_path", map[string]string{
		in("private/a/b"): "deny", in("data/x.sqlite"): "deny", in("private2"): "allow", in("src/private/a"): "allow",
	})
	d.wantVerdicts("claude-code.Write", "file_path", map[string]string{
		in("src/a.go"): "allow", in("src/../b.go"): "ask", in("src/.git/hooks/pre-commit"): "ask",
	})
	d.wantVerdicts("claude-code.WebFetch", "url", map[string]string{
		"https://go.dev/doc": "allow", "https://go.dev.example.com/": "ask",
	})

	// A project's rule holds in that project.
	d.Dir = filepath.Join(filepath.Dir(d.Dir), "beside")
	os.Mkdir(d.Dir, 0o700)
	d.wantVerdicts("claude-code.Bash", "command", map[string]string{"cat README": "allow"})
}

func TestInitUnreviewedTakesAHostsDeniesAndNoneOfItsAllows(t *testing.T) {
	d := newWorkstation(t, ".codex")
	rules := `prefix_rule(pattern=["git", "push"], decision="allow")` + "\n"
	for i := range 500 {
		rules += fmt.Sprintf("prefix_rule(pattern=[\"make\", \"target-%d\"], decision=\"forbidden\")\n", i)
	}
	d.WriteFile(filepath.Join(d.Home, ".codex", "rules", "default.rules"), rules)
	out := d.As("dana", "init", "--preset", "coding").OK().Says("target-7, and 492")
	Want(t, "a short report", strings.Count(out.Stdout, "\n") < 50, true)
	d.wantVerdicts("codex.Bash", "command", map[string]string{
		"git push": "ask", "make target-499": "deny", "make": "allow",
	})
}
