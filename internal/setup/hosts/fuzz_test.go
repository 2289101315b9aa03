package hosts

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/setup/hosts/splice"
)

func FuzzPermissions(f *testing.F) {
	f.Add(`{"permissions":{"allow":["Bash(git log:*)","Read(~/a/**)","mcp__a__b"],"deny":["WebFetch(domain:a.test)"]}}`)
	f.Add(`{"permission":{"bash":{"git *":"allow"},"edit":"ask"},"tools":{"allowed":["run_shell_command(ls)"]}}`)
	f.Add("[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = [\"git log\"]\ndecision = \"allow\"\n")
	f.Add(`prefix_rule(pattern = ["git", ["log", 'diff']], decision = "allow") # note`)
	m := Machine{Home: f.TempDir(), Dir: f.TempDir(), OS: "linux"}
	f.Fuzz(func(t *testing.T, text string) {
		l := laptop{Machine: m, t: t}
		l.write(filepath.Join(l.Home, ".gemini/settings.json"), text)
		for host, name := range map[Host]string{
			ClaudeCode: ".claude/settings.json", Codex: ".codex/rules/a.rules",
			Gemini: ".gemini/policies/a.toml", OpenCode: ".config/opencode/opencode.json",
		} {
			l.write(filepath.Join(l.Home, name), text)
			for _, p := range l.Permissions(host) {
				if p.Subject == Untranslated && p.Why == "" {
					t.Errorf("%s: %q is left out with no reason", host, p.Text)
				}
			}
		}
		PackageOf(strings.Fields(text))
	})
}

// Whatever a host's settings hold, the hook is refused, or goes in whole and comes out again, and leaves all others.
func FuzzHooks(f *testing.F) {
	all := hostdef.All()
	for i, def := range all {
		old := hostdef.Command{Program: "/old/writehold", Flags: []string{"--timeout", "1m"}}
		f.Add(uint8(i), string(def.Settings(old, time.Second, "linux")))
	}
	f.Add(uint8(0), `{"disableAllHooks": true, "enabledPlugins": {"a@m": true}, // a note
		"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [`+lint+`, `+byHand+`]}], "Stop": []}}`)
	m := Machine{Home: f.TempDir(), Dir: f.TempDir(), OS: "linux"}
	f.Fuzz(func(t *testing.T, n uint8, text string) {
		def := all[int(n)%len(all)]
		host := Host(def.Name)
		file := newFile(m, location{host: host, path: m.hookPath(host)})
		original, err := file.parse(text)
		if err != nil || original.Root != nil && original.Root.Kind() != splice.Object {
			return
		}
		file.saved, file.doc = original, original
		survey := &HookSurvey{&Survey{Files: []*File{file}}, host, m, def}
		others := func() (commands []any) {
			for _, h := range handlersIn(host, file.doc) {
				if _, isOurs := h.command(host); !isOurs {
					commands = append(commands, h.node.Value())
				}
			}
			return commands
		}
		before := others()
		survey.MayHaveRivals()
		for _, hook := range survey.Hooks() {
			_, _, _, _, _ = hook.Outdated(), hook.Gap(), hook.SwitchedOff(), hook.Unread(), hook.Untrusted()
		}
		if survey.Install(hostdef.Command{Program: "/bin/writehold"}) != nil {
			return
		}
		hooks := survey.Hooks()
		if len(hooks) != 1 || hooks[0].Outdated() || hooks[0].Untrusted() || hooks[0].Gap() != "" {
			t.Fatalf("there is not one whole hook in\n%s", file.doc.Text)
		}
		equal(t, "programs", hooks[0].Programs(), []string{"/bin/writehold"})
		equal(t, "other hooks", others(), before)
		must(t, file.unhook(host, original))
		equal(t, "our hooks, once undone", itemsOf(ours(host, file.doc)), itemsOf(ours(host, original)))
		equal(t, "other hooks, once undone", others(), before)
	})
}

// A plugin's servers are listed under its name, and never rewritten.
func FuzzPlugins(f *testing.F) {
	f.Add(`[{"installPath": "ROOT", "projectPath": "/elsewhere"}, {"installPath": "ROOT"}]`,
		`{"name": "a", "mcpServers": {"inline": {"command": "x", "env": {"A": "${B:-c}"}}}}`,
		`{"s": {"command": "${CLAUDE_PLUGIN_ROOT}/srv", "args": ["--api-key", "k"]}}`)
	f.Add(`{"installPath": "ROOT"}`, `{"mcpServers": ["./more.json", "./.mcp.json"]}`,
		`{"mcpServers": {"more": {"type": "http", "url": "https://example.com"}}}`)
	f.Fuzz(func(t *testing.T, install, manifest, servers string) {
		l := newLaptop(t)
		root := filepath.Join(l.Home, "plugin")
		l.write("~/.claude/plugins/installed_plugins.json",
			`{"plugins": {"a@m": `+strings.ReplaceAll(install, "ROOT", filepath.ToSlash(root))+`}}`)
		l.write("~/plugin/.claude-plugin/plugin.json", manifest)
		l.write("~/plugin/.mcp.json", servers)
		l.write("~/plugin/more.json", servers)
		survey := new(Survey)
		survey.addPlugins(l.Machine)
		for _, e := range survey.Entries() {
			e.Expand()
			if !strings.HasPrefix(e.Key, "plugin:") || e.Wrap(wrapping) == nil {
				t.Errorf("%s is taken for the user's own entry", e.Key)
			}
		}
		equal(t, "files to save", len(survey.Changed()), 0)
	})
}

// Git's index is read without git, so one that came with a repository must not break its reader.
func FuzzGitIndex(f *testing.F) {
	index := func(version byte, names ...string) string {
		text := fmt.Sprintf("DIRC\x00\x00\x00%c\x00\x00\x00%c", version, len(names))
		for _, name := range names {
			entry := strings.Repeat("\x00", 62) + name + "\x00"
			for version < 4 && len(entry)%8 != 0 {
				entry += "\x00"
			}
			text += entry
		}
		return text
	}
	for _, seed := range []string{index(2, ".env", "a/b"), index(3, "a/"), index(4, "\x00a/a", "\x01b")} {
		if found, ok := inIndex(seed, sha1.Size, "a/b"); !found || !ok {
			f.Fatalf("a/b is not found in %q", seed)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		for _, hashSize := range []int{sha1.Size, sha256.Size} {
			found, ok := inIndex(data, hashSize, "a/b")
			foundInHalf, okInHalf := inIndex(data[:len(data)/2], hashSize, "a/b")
			if okInHalf && ok && found != foundInHalf {
				t.Errorf("the whole index says %v, and half of it %v without an error", found, foundInHalf)
			}
		}
	})
}
