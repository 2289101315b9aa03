package cli

import (
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// shownRules is how many of a file's rules the review lists. A dry run, or `show`, lists all.
const shownRules = 8

func (r *initRun) printImport(lead string, imported *setup.Import, all bool) {
	texts := ruleTexts(imported.Permissions, all || r.dryRun)
	r.flow(fmt.Sprintf("%s%-6s ", lead, imported.Verdict), fmt.Sprintf("%s: %s", imported.From.Host, texts))
	state := takenOrNot(imported.Taken) + "; from " + nearby(imported.From.Path)
	if imported.Verdict == call.Allow {
		state += "; never for a call with a risk"
	}
	r.flow(fmt.Sprintf("%*s", len(lead)+7, ""), state)
}

func ruleTexts(permissions []hosts.Permission, all bool) string {
	var texts []string
	for i, p := range permissions {
		if i == shownRules && !all {
			return fmt.Sprintf("%s, and %d more", join(texts), len(permissions)-i)
		}
		texts = append(texts, phrase.OneLine(p.Text))
	}
	return join(texts)
}

// printUntranslated names the hosts' rules that are not offered, those of one file and reason together.
func (r *initRun) printUntranslated() {
	if len(r.Untranslated) == 0 {
		return
	}
	r.section("Not made into rules, so only the host applies them")
	for rest := slices.Clone(r.Untranslated); len(rest) > 0; {
		first := rest[0]
		alike := func(p hosts.Permission) bool {
			return p.File == first.File && p.Verdict == first.Verdict && p.Why == first.Why
		}
		group := slices.DeleteFunc(slices.Clone(rest), func(p hosts.Permission) bool { return !alike(p) })
		rest = slices.DeleteFunc(rest, alike)
		r.flow(fmt.Sprintf("  %-6s ", phrase.OneLine(string(first.Verdict))), ruleTexts(group, first.Verdict != call.Allow || r.dryRun))
		r.flow("         ", first.Why+"; from "+nearby(first.File.Path))
	}
}
