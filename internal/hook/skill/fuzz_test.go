package skill

import (
	"slices"
	"strings"
	"testing"
)

func FuzzCommands(f *testing.F) {
	f.Add("---\nname: a\nshell: bash\n---\n!`git log $ARGUMENTS`\n```!\nls ${CLAUDE_SKILL_DIR}\n```\n", "-3")
	f.Add("\ufeff---\narguments: [a\n---\n!$ARGUMENTS", "`ls`")
	f.Fuzz(func(t *testing.T, text, arguments string) {
		commands, err := file{path: "/s/SKILL.md", text: text}.commands(arguments)
		for _, written := range commandsIn(text) {
			if err == nil && !strings.Contains(written, "$") && !slices.Contains(commands, written) {
				t.Errorf("the arguments hide %q: %q", written, commands)
			}
		}
	})
}
