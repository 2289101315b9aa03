package local

import (
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/policy/shell"
)

func FuzzGitCommand(f *testing.F) {
	f.Add(`git -C a -c user.name=b commit -am "c" --date=d -- e && git push -fu --push-option x origin +a:b`)
	f.Add(`git add -A "$f"; git switch -c a; git push --delete origin a`)
	f.Fuzz(func(t *testing.T, line string) {
		PushTargets(shell.Read(line, reading.Place{}))
		var words []word
		for _, text := range strings.Fields(line) {
			words = append(words, word{text, strings.Contains(text, "$")})
		}
		for _, s := range []syntax{commitSyntax, addSyntax, pushSyntax, branchSyntax} {
			o, err := s.parse("x", words)
			computed := func(operand string) bool { return strings.Contains(operand, "$") }
			if err == nil && (o.has("") || slices.ContainsFunc(o.operands, computed)) {
				t.Errorf("an unknown option or operand passes: %+v", o)
			}
		}
	})
}
