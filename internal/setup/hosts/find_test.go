package hosts

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/testenv"
)

func hostsByPath(s *Survey) map[string]Host {
	found := map[string]Host{}
	for _, file := range s.Files {
		found[file.Path] = file.Host
	}
	return found
}

func TestFind(t *testing.T) {
	everywhere := map[string]Host{
		"~/.cursor/mcp.json": Cursor, "~/.codeium/windsurf/mcp_config.json": Windsurf,
		"~/.cline/data/settings/cline_mcp_settings.json": Cline, ".mcp.json": ClaudeCode, ".claude/settings.local.json": ClaudeCode,
		".cursor/mcp.json": Cursor, ".vscode/mcp.json": VSCode, ".codex/config.toml": Codex, ".gemini/settings.json": Gemini,
		".zed/settings.json": Zed, "opencode.jsonc": OpenCode,
		"~/.kiro/settings/mcp.json": Kiro, "~/.kiro/agents/a.json": Kiro, ".kiro/settings/mcp.json": Kiro,
		".kiro/agents/b.json": Kiro, ".devin/mcp_config.json": Devin, ".devin/config.local.json": Devin,
	}
	for _, test := range []struct {
		os    string
		env   map[string]string
		files map[string]Host
	}{
		{"linux", nil, map[string]Host{
			"~/.claude.json": ClaudeCode, "~/.claude/settings.json": ClaudeCode, "~/.codex/config.toml": Codex,
			"~/.config/Claude/claude_desktop_config.json": ClaudeDesktop, "~/.config/Code/User/profiles/1a/mcp.json": VSCode,
			"~/.config/zed/settings.json": Zed, "~/.config/opencode/opencode.json": OpenCode,
			"~/.gemini/settings.json": Gemini, "~/.config/devin/mcp_config.json": Devin,
		}},
		{"linux", map[string]string{"XDG_CONFIG_HOME": "[x]", "CODEX_HOME": "cx", "CLAUDE_CONFIG_DIR": "cc"}, map[string]Host{
			"~/cc/.claude.json": ClaudeCode, "~/cc/settings.json": ClaudeCode, "~/cx/config.toml": Codex,
			"~/[x]/Code/User/mcp.json": VSCode, "~/[x]/zed/settings.json": Zed, "~/[x]/opencode/opencode.json": OpenCode,
		}},
		{"darwin", nil, map[string]Host{
			"~/Library/Application Support/Claude/claude_desktop_config.json": ClaudeDesktop,
			"~/Library/Application Support/Code/User/mcp.json":                VSCode, "~/.config/zed/settings.json": Zed,
		}},
		{"windows", map[string]string{"AppData": "r"}, map[string]Host{
			"~/r/Claude/claude_desktop_config.json": ClaudeDesktop, "~/r/Code/User/mcp.json": VSCode, "~/r/Zed/settings.json": Zed,
			"~/r/devin/mcp_config.json": Devin,
		}},
		{"linux", map[string]string{"GEMINI_CLI_HOME": "g"}, map[string]Host{"~/g/.gemini/settings.json": Gemini}},
	} {
		l := newLaptop(t)
		l.OS = test.os
		for name, dir := range test.env {
			l.Env = append(l.Env, name+"="+filepath.Join(l.Home, dir))
		}
		want := map[string]Host{}
		for _, files := range []map[string]Host{everywhere, test.files} {
			for name, host := range files {
				want[l.write(name, "")] = host
			}
		}
		equal(t, test.os, hostsByPath(l.find()), want)
		for path, host := range want {
			equal(t, "named", hostsByPath(l.find(path)), map[string]Host{path: host})
		}
	}
}

func TestFindProjects(t *testing.T) {
	l := newLaptop(t)
	const servers = `{"mcpServers": {"s": {"command": "srv"}}}`
	l.write("~/.cursor/mcp.json", servers)
	l.write("~/.claude.json", `{"projects": {"/app": `+servers+`}}`)
	l.write(".git/HEAD", "")
	l.write(".mcp.json", servers)
	l.write("../.mcp.json", servers)
	top := l.Dir
	projects := func() (found []string) {
		for _, e := range l.find().Entries() {
			found = append(found, e.Project)
		}
		return found
	}
	l.Dir = filepath.Join(top, "src")
	equal(t, "below the top", projects(), []string{"/app", "", top})
	l.Dir = l.Home
	equal(t, "at home", projects(), []string{"/app", ""})
}

func TestTheServersOfClaudeCodesPluginsAreFound(t *testing.T) {
	l := newLaptop(t)
	install := func(name string) string {
		l.write("~/p/"+name+"/.mcp.json", `{"s": {"command": "${CLAUDE_PLUGIN_ROOT}/srv"}}`)
		return fmt.Sprintf(`"installPath": %q`, filepath.Join(l.Home, "p", name))
	}
	l.write("~/.claude/plugins/installed_plugins.json", `{"version": 2, "plugins": {
		"a@m": [{`+install("a")+`}], "old@m": {`+install("old")+`}, "off@m": [{`+install("off")+`}],
		"far@m": [{"projectPath": "/elsewhere", `+install("far")+`}]}}`)
	l.write("~/p/a/.claude-plugin/plugin.json", `{"name": "a", "mcpServers": {"inline": {"command": "x"}}}`)
	l.write("~/p/old/.claude-plugin/plugin.json", `{"name": "old", "mcpServers": ["./more.json", "./.mcp.json"]}`)
	l.write("~/p/old/more.json", `{"mcpServers": {"more": {"type": "http", "url": "https://example.com"}}}`)
	l.write("~/.claude/settings.json", `{"enabledPlugins": {"a@m": true, "old@m": true, "off@m": true}}`)
	l.write(".claude/settings.local.json", `{"enabledPlugins": {"off@m": false}}`)
	l.write("~/.claude.json",
		fmt.Sprintf(`{"projects": {%q: {"disabledMcpServers": ["plugin:old:s"]}}}`, filepath.ToSlash(l.Dir)))
	disabled := map[string]bool{}
	for _, e := range l.find().Entries() {
		disabled[e.Key] = e.Disabled
		if e.Wrap(wrapping) == nil {
			t.Errorf("%s was rewritten", e.Key)
		}
	}
	equal(t, "found", disabled,
		map[string]bool{"plugin:a:s": false, "plugin:a:inline": false, "plugin:old:s": true, "plugin:old:more": false})
}

func TestHostFromShape(t *testing.T) {
	for text, want := range map[string]Host{
		`{"servers": {"s": {"command": "x"}}}`:          VSCode,
		`{"mcp": {"servers": {"s": {"command": "x"}}}}`: VSCode,
		`{"context_servers": {"s": {"command": "x"}}}`:  Zed,
		`{"mcp": {"s": {"command": ["x"]}}}`:            OpenCode,
		`{"mcpServers": {"s": {"httpUrl": "x"}}}`:       Gemini,
		`{"mcpServers": {"s": {"serverUrl": "x"}}}`:     Windsurf,
		`{"s": {"command": "x"}}`:                       Other,
	} {
		equal(t, text, newLaptop(t).entry("analyzed.json", text).File.Host, want)
	}
}

func TestBrokenFiles(t *testing.T) {
	for _, test := range []struct{ name, text, want string }{
		{".mcp.json", "{\n \"mcpServers\": {\n  \"s\": {\n", "line 3: the file ends"},
		{".mcp.json", "{\n\"a\": 1\n\"b\": 2}", "line 3: invalid character"},
		{".mcp.json", "{\n\"token\": hunter2}", "line 2: not a JSON value"},
		{".mcp.json", "\xff\xfe{\x00}\x00", "line 1: the text is not UTF-8"},
		{".mcp.json", "{\n\u00a0\"a\": 1}", "line 2: "},
		{".mcp.json", "[]", "line 1: a host's file is one object"},
		{".mcp.json", strings.Repeat("[", 1<<20), "line 1: values are nested"},
		{".codex/config.toml", "[mcp_servers.s]\ntoken = \"hunter2", "line 2: "},
		{".codex/config.toml", "[a]\nb = 1\n[a.b]\n", "line 3: "},
	} {
		l := newLaptop(t)
		path := l.write(test.name, test.text)
		l.write(".cursor/mcp.json", `{"mcpServers": {"s": {"command": "srv"}}}`)
		survey := Find(l.Machine)
		if len(survey.Broken) != 1 || len(survey.Entries()) != 1 {
			t.Fatalf("%s: broken %v, %d entries", test.want, survey.Broken, len(survey.Entries()))
		}
		if got := survey.Broken[0].Error(); !strings.HasPrefix(got, path+": "+test.want) || strings.Contains(got, "hunter2") {
			t.Errorf("got %q, want %q", got, test.want)
		} else if strings.Contains(test.text, "\u00a0") != strings.Contains(got, "a no-break space") {
			t.Errorf("%q: %s", test.text, got)
		}
	}
	equal(t, "a named file that is missing", len(Find(newLaptop(t).Machine, "none.json").Broken), 1)
}

func TestTracked(t *testing.T) {
	testenv.Program(t, "git")
	for name, steps := range map[string][]string{
		"usual":     {"init", "add .mcp.json docs"},
		"extended":  {"init", "add -N .mcp.json docs"},
		"version 4": {"init", "add .mcp.json docs .a", "update-index --index-version 4"},
		"sha256":    {"init --object-format=sha256", "add .mcp.json docs .a"},
		"split":     {"init", "add .mcp.json docs", "update-index --split-index"},
		"elsewhere": {"init --separate-git-dir ../store", "add .mcp.json docs"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLaptop(t)
			l.write(".a/"+strings.Repeat("long", 50), "")
			want := map[string]bool{l.write(".mcp.json", ""): true, l.write("docs/mcp.json", ""): true, l.write(".cursor/mcp.json", ""): false}
			want[l.write("~/.claude.json", "")] = false
			if link := filepath.Join(l.Home, "link.json"); os.Symlink(filepath.Join(l.Dir, ".mcp.json"), link) == nil {
				want[link] = true
			}
			for _, step := range steps {
				git := exec.Command("git", strings.Fields(step)...)
				git.Dir, git.Env = l.Dir, []string{"HOME=" + l.Home, "GIT_CONFIG_NOSYSTEM=1"}
				if output, err := git.CombinedOutput(); err != nil {
					t.Fatalf("git %s: %v: %s", step, err, output)
				}
			}
			for path, tracked := range want {
				got, err := l.find(path).Files[0].Tracked()
				must(t, err)
				equal(t, path, got, tracked)
			}
		})
	}
	l := newLaptop(t)
	l.write(".git/index", "DIRC\x00\x00\x00\x02\x00\x00\x00\x01cut off")
	if _, err := l.find(l.write(".mcp.json", "")).Files[0].Tracked(); err == nil {
		t.Error("a damaged index passed for an empty one")
	}
}
