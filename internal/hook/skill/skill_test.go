package skill

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCommands(t *testing.T) {
	top := t.TempDir()
	p := Places{Config: filepath.Join(top, "config"), Project: filepath.Join(top, "project")}
	p.Dir = filepath.Join(p.Project, "app")
	plugins := fmt.Sprintf(`{"plugins":{"kit@shop":[{"installPath":%q}]}}`, filepath.Join(top, "kit"))
	for path, text := range map[string]string{
		"config/skills/prose/SKILL.md": "Run `ls`. Wow!`not this`\n$ARGUMENTS",
		"config/skills/twice/SKILL.md": "!`one`",
		"project/.claude/skills/twice/SKILL.md": "\ufeff---\r\nname: alias\r\n---\r\n" +
			"```!\r\ntwo\r\n```\r\n\u00a0!`three`",
		"project/.claude/skills/init/SKILL.md":       "!`shadows a bundled skill`",
		"project/.claude/skills/broken/SKILL.md":     "---\nname: not-yaml\ndescription: a: b: [\n---\n!`four`",
		"project/app/.claude/commands/git/push.md":   "!`git push $ARGUMENTS`",
		"project/.claude/skills/by-word/SKILL.md":    "!`gh pr view $0`",
		"project/.claude/skills/hooked/SKILL.md":     "---\nhooks: {}\n---\n",
		"project/.claude/skills/powershell/SKILL.md": "---\nshell: powershell\n---\n!`ls`",
		"project/.claude/skills/huge/SKILL.md":       strings.Repeat("x", maxFile+1),
		"config/plugins/installed_plugins.json":      plugins,
		"kit/skills/lint/SKILL.md":                   "!`${CLAUDE_PLUGIN_ROOT}/lint ${CLAUDE_SKILL_DIR}`",
	} {
		path = filepath.Join(top, path)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
	const unknown = "unknown"
	for _, c := range []struct{ name, arguments, want string }{
		{"prose", "fix `main`", ""},
		{"prose", "!`smuggled`", "smuggled"},
		{"simplify", "", ""},
		{"init", "", "shadows a bundled skill"},
		{"/twice", "", "one,two,three"},
		{"alias", "", "two,three"},
		{"not-yaml", "", "four"},
		{"git:push", "--force", "git push --force"},
		{"kit:lint", "", "/kit/lint /kit/skills/lint"},
		{"git:push", "`x`", unknown},
		{"by-word", "7", unknown},
		{"hooked", "", unknown},
		{"powershell", "", unknown},
		{"huge", "", unknown},
		{"absent", "", unknown},
		{"other:prose", "", unknown},
		{"../../config/skills/prose", "", unknown},
	} {
		commands, err := p.Commands(c.name, c.arguments)
		got := strings.ReplaceAll(strings.Join(commands, ","), filepath.ToSlash(top), "")
		if err != nil {
			got = unknown
		}
		if got != c.want {
			t.Errorf("%s with %q: got %q (%v), want %q", c.name, c.arguments, got, err, c.want)
		}
	}
}
