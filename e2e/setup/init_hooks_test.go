package setup

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// A workstation is a Laptop with coding agents.
type workstation struct {
	Laptop
	settings string // Claude Code's
}

// newWorkstation makes the folders by which init finds hosts, and hides any that are on the PATH.
func newWorkstation(t *testing.T, folders ...string) workstation {
	if runtime.GOOS != "linux" {
		t.Skip("the hosts' folders are those of Linux")
	}
	l := NewLaptop(t)
	l.Env = append(l.Env, "PATH="+filepath.Join(l.Home, "bin"))
	for _, folder := range folders {
		os.MkdirAll(filepath.Join(l.Home, folder), 0o700)
	}
	return workstation{l, filepath.Join(l.Home, ".claude", "settings.json")}
}

// hostFiles returns all that is in the home folder but writehold's own, with its modes.
func (d workstation) hostFiles() string {
	var all strings.Builder
	filepath.WalkDir(d.Home, func(path string, entry fs.DirEntry, _ error) error {
		if entry.IsDir() && (entry.Name() == "writehold" || entry.Name() == ".local") {
			return fs.SkipDir
		}
		info, _ := entry.Info()
		text, _ := os.ReadFile(path)
		all.WriteString(path + " " + info.Mode().String() + "\n" + string(text))
		return nil
	})
	return all.String()
}

// use runs Claude Code's last hook before a tool, as the settings now have it.
func (d workstation) use(tool, input string) harness.Output {
	d.T.Helper()
	var settings struct {
		Hooks struct {
			PreToolUse []struct{ Hooks []struct{ Command string } }
		}
	}
	if err := json.Unmarshal([]byte(d.ReadFile(d.settings)), &settings); err != nil {
		d.T.Fatal(err)
	}
	groups := settings.Hooks.PreToolUse
	event := `{"hook_event_name":"PreToolUse","session_id":"s","tool_use_id":"use","cwd":` + harness.Quote(d.Dir) +
		`,"tool_name":"` + tool + `","tool_input":` + input + `}`
	return d.Program(event, "/bin/sh", "-c", groups[len(groups)-1].Hooks[0].Command).Output()
}

func (d workstation) reads() harness.Output {
	d.T.Helper()
	return d.use("Read", `{"file_path":`+harness.Quote(filepath.Join(d.Dir, "README"))+`}`)
}

const lintHook = `{"matcher": "Edit", "hooks": [{"type": "command", "command": "lint"}]}`

func TestInitHooksEveryAgentWithNoServersAndUndoLeavesNoTrace(t *testing.T) {
	d := newWorkstation(t, ".claude", ".codex", ".gemini", ".config/opencode", ".cursor", ".config/Code/User", ".copilot")
	kept := filepath.Join(d.Home, "dotfiles", "claude.json")
	d.WriteFile(kept, "{\r\n\t\"model\": \"opus\",\r\n\t\"hooks\": {\"PreToolUse\": ["+lintHook+"]}\r\n}\r\n")
	os.Chmod(kept, 0o640)
	os.Symlink(kept, d.settings)
	d.WriteFile(filepath.Join(d.Home, ".gemini", "settings.json"), "// mine\n{\n  \"ui\": {}\n}\n")
	d.Key("dana")
	before, check := d.hostFiles(), d.Unchanged()
	d.CLI("init", "--preset", "coding", "--dry-run").OK().Says("hook claude-code", "trusted_hash", "+  codex:", "dry run")
	check()

	d.As("dana", "init", "--preset", "coding").OK().Says("Ordinary work passes", "Gemini CLI runs hooks only")
	for _, host := range []string{"claude-code", "codex", "gemini", "opencode", "cursor", "vscode", "copilot"} {
		harness.Contains(t, strings.ReplaceAll(d.hostFiles(), `","`, " "), "hook "+host+" --state=")
	}
	harness.Contains(t, d.hostFiles(), lintHook, "// mine", kept+" -rw-r-----", d.settings+" L")
	d.reads().OK()
	d.CLI("doctor").OK().Says("No problem", "claude-code has another hook at PreToolUse")

	check = d.Unchanged()
	d.CLI("init", "--yes", "--preset", "coding").OK().Says("Nothing was changed")
	d.CLI("init").OK().Says("Nothing was changed")
	check()

	d.CLI("init", "--undo").OK().Says("Removed", "Restored")
	Want(t, "the hosts' files", d.hostFiles(), before)
	d.CLI("doctor").Exits(1).Says("codex is in the policy but has no hook", "init --hook codex")

	// What the person and the hosts have written meanwhile stays.
	d.CLI("init", "--yes", "--hook", "claude-code,codex").OK()
	config := filepath.Join(d.Home, ".codex", "config.toml")
	d.WriteFile(config, d.ReadFile(config)+"\n[projects.\"/p\"]\ntrust_level = \"trusted\"\n")
	d.WriteFile(kept, strings.Replace(d.ReadFile(kept), "opus", "haiku", 1))
	d.CLI("init", "--undo").OK()
	Want(t, "Codex's file", strings.TrimSpace(d.ReadFile(config)), "[projects.\"/p\"]\ntrust_level = \"trusted\"")
	Want(t, "Claude Code's file", d.ReadFile(kept),
		"{\r\n\t\"model\": \"haiku\",\r\n\t\"hooks\": {\"PreToolUse\": ["+lintHook+"]}\r\n}\r\n")
}

func TestInitTakesNoPresetAndNoHookThatNobodyChose(t *testing.T) {
	d := newWorkstation(t, ".claude", ".codex")
	d.As("dana", "init", "--preset", "codign").Exits(2).Says(`no preset "codign"`, "--preset coding")
	d.As("dana", "init", "--hook", "claude").Exits(2).Says("claude-code, codex")
	d.As("dana", "init").OK().Says("--preset coding")
	d.Terminal("init", "--exec=false").Answer(ReviewPrompt, "drop coding").Answer(ReviewPrompt, "y").Finish().OK()
	d.List(d.Claude, Local("books", d.Ledger.Command...))
	d.As("dana", "init").OK()
	d.As("dana", "init", "--preset", "none").OK()
	harness.Lacks(t, d.hostFiles()+d.ReadFile(d.Config), "hook claude-code", "hook codex", "coding-", "intents")
	d.CLI("doctor").OK().Says("No problem", "codex has no hook")

	d.As("dana", "init", "--hook", "codex").OK().Says("every edit and command")
	harness.Contains(t, d.hostFiles(), "hook codex")
	harness.Lacks(t, d.hostFiles()+d.ReadFile(d.Config), "hook claude-code", "coding-")
}

func TestInitOffersThePresetToANewcomer(t *testing.T) {
	d := newWorkstation(t, ".claude", ".gemini", ".config/Code/User")
	d.Terminal("init").Answer(ReviewPrompt, "drop gemini").Answer(ReviewPrompt, "y").
		Answer("passphrase for .*: ", Passphrase).Answer("again: ", Passphrase).Finish().OK().Says("coding preset")
	harness.Contains(t, d.ReadFile(d.Config), "coding-edits")
	harness.Lacks(t, d.hostFiles()+d.ReadFile(d.Config), "hook gemini", "gemini:")
	d.reads().OK()

	// The folder that holds VS Code's hook is no sign of Copilot CLI.
	d.Terminal("init").Answer(ReviewPrompt, "y").Answer("passphrase for .*: ", Passphrase).Finish().OK()
	harness.Contains(t, d.hostFiles(), "hook gemini", "hook vscode")
	harness.Lacks(t, d.hostFiles(), "hook copilot")
}

func TestInitInstallsNoHookBeforeItsPolicyIsInForce(t *testing.T) {
	d := newWorkstation(t, ".claude", ".cursor", ".gemini")
	d.Signed(People + "admins: {approvers: [dana, lena], quorum: 2}")
	before := d.hostFiles()
	d.As("dana", "init", "--preset", "coding").OK().Says("not yet in force")
	Want(t, "the hosts' files", d.hostFiles(), before)

	// A file that cannot take the hook stops no other host.
	d.As("lena", "apply").OK()
	d.WriteFile(filepath.Join(d.Home, ".cursor", "hooks.json"), `{"hooks": {"preToolUse": "lint"}}`)
	d.WriteFile(filepath.Join(d.Home, ".gemini", "settings.json"), `{"hooks": `)
	d.As("dana", "init", "--preset", "coding").Exits(1).Says("hook for cursor could not", "hook for gemini could not")
	harness.Lacks(t, d.hostFiles(), "hook cursor", "hook gemini")
	d.reads().OK()
}

func TestAMovedProgramIsNamedAndMended(t *testing.T) {
	d := newWorkstation(t, ".claude", ".codex", ".config/opencode")
	d.List(d.Claude, Local("books", d.Ledger.Command...))
	d.Install(harness.Binary(t))
	d.As("dana", "init", "--preset", "coding").OK()
	old := d.Binary
	os.Remove(old)
	d.Binary = harness.Binary(t)
	d.reads().Exits(2)
	wantProblems(d.World, "broken_entry", "broken_hook", "broken_hook", "broken_hook")
	d.CLI("status").OK().Says("opencode has a hook that starts")

	d.CLI("init", "--yes").OK()
	harness.Lacks(t, d.hostFiles(), old)
	wantProblems(d.World)
	d.reads().OK()
}

func TestInitUpdatesAHookThatWasMergedByHandUnderTheRelease(t *testing.T) {
	release := harness.Release(t)
	d := newWorkstation(t, ".claude")
	d.Install(release)
	d.Signed(People + "servers: {claude-code: {intents: true, tools: {Read: read}}}")
	merged := d.CLI("hook", "claude-code", "--settings", "--timeout", "2m").OK().Stdout
	d.WriteFile(d.settings, merged)
	d.Install(harness.Binary(t))
	d.CLI("doctor").OK().Says("differs from what this writehold installs")

	d.CLI("init", "--yes").OK()
	Want(t, "hooks before a tool", strings.Count(d.ReadFile(d.settings), "onFailure"), 1)
	harness.Contains(t, d.ReadFile(d.settings), "PermissionRequest", "--timeout=2m0s", `"timeout": 135`)
	harness.Lacks(t, d.CLI("doctor").OK().Text(), "differs")
	d.reads().OK()
	d.CLI("init", "--undo").OK().Says("still has a hook")
	Want(t, "the settings", d.ReadFile(d.settings), merged)
}

func TestDoctorFindsWhatKeepsAHookFromWorking(t *testing.T) {
	d := newWorkstation(t, ".claude", ".codex", ".gemini")
	d.As("dana", "init", "--preset", "coding").OK()
	wantProblems(d.World)
	codex, config := filepath.Join(d.Home, ".codex", "hooks.json"), filepath.Join(d.Home, ".codex", "config.toml")
	for _, c := range []struct {
		path, old, new, kind, says string
		mended                     bool
	}{
		{filepath.Join(d.Dir, ".claude", "settings.json"), "", `{"disableAllHooks": true}`,
			"hook_off", "disableAllHooks", false},
		{filepath.Join(d.Home, ".gemini", "trustedFolders.json"), "", "{" + harness.Quote(d.Dir) + `: "DO_NOT_TRUST"}`,
			"hook_off", "DO_NOT_TRUST", false},
		{config, "trusted_hash", "enabled = false\ntrusted_hash", "hook_off", "enabled", false},
		{codex, "{", "// mine\n{", "hook_off", "comments", false},
		{config, "sha256:", "sha256:0", "hook_off", "has not trusted it", true},
		{d.settings, `"PostToolUse"`, `"Stop"`, "broken_hook", "is not run at PostToolUse", true},
		{d.settings, "\"block\",\n            \"timeout\": 70", `"block", "timeout": 5`,
			"broken_hook", "too little time", true},
		{d.settings, "\"PreToolUse\": [\n      {", `"PreToolUse": [{"matcher": "Bash",`,
			"broken_hook", "some tools only", true},
	} {
		was, err := os.ReadFile(c.path)
		d.WriteFile(c.path, strings.Replace(string(was), c.old, c.new, 1))
		d.CLI("doctor", "--json").Exits(1).Says(`"problems": 1`, c.kind, c.says)
		switch {
		case c.mended:
			d.CLI("init", "--yes").OK()
		case err != nil:
			os.Remove(c.path)
		default:
			d.WriteFile(c.path, string(was))
		}
	}
	wantProblems(d.World)

	// A script does not let a host back into the policy, or tie a hook to another store.
	d.WritePolicy("approvers: {dana: {key: {{key \"dana\"}}}}")
	d.As("dana", "apply").OK()
	d.As("dana", "init").OK().Says("blocks every tool")
	wantProblems(d.World, "broken_hook", "broken_hook", "broken_hook")
	os.RemoveAll(d.State)
	before := d.hostFiles()
	d.As("dana", "init", "--preset", "coding").Says("without --yes")
	Want(t, "the hosts' files", d.hostFiles(), before)
	d.Terminal("init", "--key", d.Key("dana")).Answer(ReviewPrompt, "y").Finish().OK()
	wantProblems(d.World)
	d.reads().OK()
}

func TestInitLeavesAnotherGatewaysHookAndIsNotFooledByAProjects(t *testing.T) {
	d := newWorkstation(t, ".claude", ".codex")
	theirs := func(host string) string {
		return `{"hooks": {"PreToolUse": [{"hooks": [{"command": "writehold hook ` + host + ` --url http://127.0.0.1:1"}]}]}}`
	}
	codex, project := filepath.Join(d.Home, ".codex", "hooks.json"), filepath.Join(d.Dir, ".claude", "settings.json")
	d.WriteFile(codex, theirs("codex"))
	d.WriteFile(project, theirs("claude-code"))
	d.As("dana", "init", "--preset", "coding").OK().Says("codex gets no hook")
	Want(t, "the files", d.ReadFile(codex)+d.ReadFile(project), theirs("codex")+theirs("claude-code"))
	d.reads().OK()
	d.CLI("doctor").OK().Says("a second hook")
}

func TestInitMendsAProjectsHookWhereItIsAndWarnsOfTrackedSettings(t *testing.T) {
	d := newWorkstation(t, ".claude", ".cursor")
	d.Signed(People + "servers: {claude-code: {intents: true, tools: {Read: read}}}")
	local := filepath.Join(d.Dir, ".claude", "settings.local.json")
	printed := d.CLI("hook", "claude-code", "--settings").OK().Stdout
	d.WriteFile(local, strings.ReplaceAll(printed, d.Binary, "/gone/writehold"))
	kept := filepath.Join(d.Dir, "cursor.json")
	d.WriteFile(kept, "{}")
	os.Symlink(kept, filepath.Join(d.Home, ".cursor", "hooks.json"))
	d.Git("init")
	d.Git("add", "cursor.json")

	d.As("dana", "init", "--hook", "claude-code,cursor").OK().Says("git tracks this")
	harness.Lacks(t, d.ReadFile(local), "/gone/")
	harness.Lacks(t, d.hostFiles(), "hook claude-code")
	wantProblems(d.World)
}

func TestInitMendsAGatewaysHookOnAMachineWithNoStore(t *testing.T) {
	d := newWorkstation(t, ".claude")
	printed := d.CLI("hook", "claude-code", "--settings", "--url", "http://127.0.0.1:1").OK().Stdout
	d.WriteFile(d.settings, strings.ReplaceAll(printed, d.Binary, "/gone/writehold"))
	d.CLI("doctor").Exits(1).Says("/gone/writehold")
	d.CLI("init", "--yes").OK()
	harness.Lacks(t, d.ReadFile(d.settings), "/gone/")
}
