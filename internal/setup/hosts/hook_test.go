package hosts

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/hook/hostdef"
)

func (l laptop) hook(host Host, program string) (saved int) {
	l.t.Helper()
	survey := l.FindHooks(host)
	must(l.t, survey.Install(hostdef.Command{Program: program, Flags: []string{"--state=/a b"}}))
	return l.save(survey.Survey)
}

const (
	lint   = `{"type": "command", "command": "lint"}`
	byHand = `{"type": "command", "command": "/old/writehold hook claude-code || exit 2"}`
)

func TestAHookGoesIntoAnyFileAndComesOutAgain(t *testing.T) {
	group := func(handlers ...string) string {
		return "{\n  \"hooks\": {\n    \"PreToolUse\": [\n      {\n" +
			"        \"matcher\": \"Bash\",\n        \"hooks\": [\n          " +
			strings.Join(handlers, ",\n          ") + "\n        ]\n      }\n    ]\n  }\n}\n"
	}
	for name, original := range map[string]string{
		"empty":            "",
		"empty object":     "{}\n",
		"no hooks":         "{\n  \"z\": 1,\n  \"a\": \"b\"\n}\n",
		"one line":         `{"z":1,"hooks":{"Stop":[{"hooks":[` + lint + `]}]}}`,
		"empty lists":      "{\n  \"hooks\": {\n    \"PreToolUse\": [],\n    \"Stop\": []\n  }\n}\n",
		"another hook":     group(lint),
		"ours by hand":     group(byHand),
		"in another group": group(lint, byHand),
	} {
		for variant, text := range variants("settings.json", original) {
			t.Run(name+"/"+variant, func(t *testing.T) {
				t.Parallel()
				hookRoundTrip(t, ClaudeCode, "~/.claude/settings.json", text)
			})
		}
	}
	for name, original := range map[string]string{
		"empty":      "",
		"tables":     "model = \"m\"\n\n[features]\nsome = true\n",
		"dotted":     "hooks.state.other.trusted_hash = \"sha256:0\"\n",
		"inline":     "hooks = { state = { other = { trusted_hash = \"sha256:0\" } } }\n",
		"as written": "[hooks.state]\n\n[hooks.state.other]\ntrusted_hash = \"sha256:0\"\n\n[tui]\nsome = 1\n",
	} {
		for variant, text := range variants("config.toml", original) {
			t.Run("codex "+name+"/"+variant, func(t *testing.T) {
				t.Parallel()
				hookRoundTrip(t, Codex, "~/.codex/config.toml", text)
			})
		}
	}
}

// hookRoundTrip installs a hook, moves it, and undoes both: first as the file was left, then after an edit.
func hookRoundTrip(t *testing.T, host Host, name, text string) {
	l := newLaptop(t)
	l.write(name, text)
	l.hook(host, "/first/writehold")
	l.hook(host, "/bin/writehold")
	hooked, hooks := l.read(name), l.FindHooks(host).Hooks()
	if len(hooks) != 1 || hooks[0].Outdated() || hooks[0].Untrusted() || hooks[0].Gap() != "" {
		t.Fatalf("there is not one whole hook in\n%s", hooked)
	}
	equal(t, "programs", hooks[0].Programs(), []string{"/bin/writehold"})
	equal(t, "other hooks", strings.Count(hooked, lint), strings.Count(text, lint))
	equal(t, "byte order mark", strings.HasPrefix(hooked, "\ufeff"), strings.HasPrefix(text, "\ufeff"))
	if strings.Contains(text, "\r\n") && strings.Count(hooked, "\n") != strings.Count(hooked, "\r\n") {
		t.Errorf("mixed line endings in %q", hooked)
	}
	equal(t, "files saved by installing again", l.hook(host, "/bin/writehold"), 0)
	l.undo()
	equal(t, "undone", l.read(name), text)

	l.hook(host, "/bin/writehold")
	l.write(name, l.read(name)+"\n\n")
	l.undo()
	after := l.read(name)
	equal(t, "comments", strings.Count(after, " note"), strings.Count(text, " note"))
	for _, part := range []string{lint, "/old/writehold", "/bin/writehold", trustedHash} {
		equal(t, part+" in "+after, strings.Count(after, part), strings.Count(text, part))
	}
	if was := meaning(t, name, text); !strings.Contains(text, byHand) && reflect.TypeOf(was).Kind() == reflect.Map {
		equal(t, "undone after an edit", meaning(t, name, after), was)
	}
}

func TestAHookGoesThroughALinkWhoseFileIsMissing(t *testing.T) {
	l := newLaptop(t)
	kept, link := filepath.Join(l.Home, "dotfiles", "hooks.json"), filepath.Join(l.Home, ".cursor", "hooks.json")
	must(t, os.MkdirAll(filepath.Dir(link), 0o700))
	if err := os.Symlink(kept, link); err != nil {
		t.Skip(err)
	}
	l.hook(Cursor, "/bin/writehold")
	equal(t, "the hook is in the link's file", strings.Contains(l.read(kept), "hook cursor"), true)
	l.undo()
	target, _ := os.Readlink(link)
	equal(t, "the link", target, kept)
	equal(t, "the new folder's being there", exists(filepath.Dir(kept)), false)
}

func TestEverySwitchIsFoundAndNoOther(t *testing.T) {
	const off, on = `{"disableAllHooks": true}`, `{"disableAllHooks": false}`
	const managed = "../etc/claude-code/managed-settings.json"
	for _, c := range []struct {
		host  Host
		files []string // a name, then its text
		want  string
	}{
		{ClaudeCode, []string{"~/.claude/settings.json", off, ".claude/settings.json", on}, "disableAllHooks"},
		{ClaudeCode, []string{".claude/settings.local.json", off, ".claude/settings.json", on}, "disableAllHooks"},
		{ClaudeCode, []string{".claude/settings.local.json", on, ".claude/settings.json", off}, ""},
		{ClaudeCode, []string{managed, on, ".claude/settings.json", off}, ""},
		{ClaudeCode, []string{managed, `{"allowManagedHooksOnly": true}`}, "allowManagedHooksOnly"},
		{ClaudeCode, []string{".claude/settings.json", `{"allowManagedHooksOnly": true}`}, ""},
		{ClaudeCode, []string{"../etc/claude-code/managed-settings.d/1.json", `{"strictPluginOnlyCustomization": ["hooks"]}`},
			"strictPluginOnlyCustomization"},
		{ClaudeCode, []string{managed, `{"strictPluginOnlyCustomization": ["skills"]}`}, ""},
		{Codex, []string{".codex/config.toml", "features.hooks = false"}, "features.hooks"},
		{Codex, []string{"../etc/codex/requirements.toml", "allow_managed_hooks_only = true"}, "allow_managed_hooks_only"},
		{Codex, []string{"../etc/codex/config.toml", "features.hooks = false",
			"~/.codex/config.toml", "features.hooks = true"}, ""},
		{Gemini, []string{"../etc/gemini-cli/settings.json", `{"hooksConfig": {"enabled": false}}`}, "hooksConfig.enabled"},
		{Gemini, []string{".gemini/settings.json", `{"hooksConfig": {"disabled": ["lint"]}}`}, ""},
		{Gemini, []string{".gemini/settings.json",
			`{"hooksConfig": {"disabled": ["/bin/writehold hook gemini --state=/'a b'"]}}`}, "hooksConfig.disabled"},
		{VSCode, []string{".vscode/settings.json", `{"chat.useHooks": false}`}, "chat.useHooks"},
		{VSCode, []string{"~/.config/Code/User/settings.json", `{"chat.hookFilesLocations": {"~/.copilot/hooks": false}}`},
			"chat.hookFilesLocations.~/.copilot/hooks"},
		{Copilot, []string{".github/copilot/settings.local.json", off}, "disableAllHooks"},
		{Copilot, []string{".github/hooks/lint.json", off}, ""},
	} {
		l := newLaptop(t)
		l.System = filepath.Dir(l.Dir)
		for i := 0; i < len(c.files); i += 2 {
			l.write(c.files[i], c.files[i+1])
		}
		l.hook(c.host, "/bin/writehold")
		var names []string
		for _, setting := range l.FindHooks(c.host).Hooks()[0].SwitchedOff() {
			names = append(names, setting.Name)
		}
		equal(t, strings.Join(c.files, " "), strings.Join(names, ","), c.want)
	}
}
