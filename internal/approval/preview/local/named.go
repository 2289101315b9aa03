package local

import (
	"strings"

	"github.com/writehold/writehold/internal/policy/request"
	"github.com/writehold/writehold/internal/policy/shell"
)

// PushTargets returns where a script's pushes go, as far as its text says. It looks at no repository.
func PushTargets(script *shell.Script) (targets []string) {
	for _, command := range script.Commands {
		git := gitCallOf(command)
		if git.subcommand != "push" {
			continue
		}
		o, err := pushSyntax.parse("push", git.words)
		if o.has("-n") {
			continue
		}
		if err != nil || len(o.operands) < 2 {
			targets = append(targets, "those of a git push that does not name them")
			continue
		}
		remote := withoutLogin(o.operands[0])
		o.operands = o.operands[1:]
		for _, refspec := range (&push{options: o}).named() {
			ref := strings.TrimPrefix(refspec[strings.LastIndexByte(refspec, ':')+1:], "+")
			targets = append(targets, remote+"/"+request.GitTarget(ref))
		}
	}
	return targets
}
