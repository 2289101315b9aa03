// Package preset makes the rules of the coding preset, from the entries that a policy has for its tools.
package preset

import (
	"maps"
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
)

// A Rule is a rule and the comment that stands above it in the policy file.
type Rule struct {
	config.Rule
	Comment string

	names func(tool) bool // nil for a rule that covers all tools, those of later servers too
}

const localhost = `["localhost", "127.0.0.1", "::1"]`

// Risks is the condition of coding-risks, and FormerRisks what it was before there was exec.
const (
	Risks       = FormerRisks + " && !(" + runsInside + ")"
	FormerRisks = "size(risks) > 0"
	runsInside  = "confined && intent"
)

// Confined returns the rule for an agent under exec.
func Confined() Rule {
	return Rule{
		Comment: "Under \"writehold exec\", a host's own tools pass. What they send out of the sandbox is judged there.",
		Rule: config.Rule{
			Name: "coding-confined", Verdict: call.Allow, Tools: []string{"*.*"}, When: runsInside,
			Despite: []call.Label{call.Untrusted},
		},
	}
}

func coding() []Rule {
	despite := []call.Label{call.Untrusted}
	allow := func(name, comment, when string, names func(tool) bool) Rule {
		return Rule{config.Rule{Name: name, Verdict: call.Allow, When: when, Despite: despite}, comment, names}
	}
	return []Rule{
		{
			Comment: "The coding preset. A deny beats an ask, and an ask beats an allow. With \"despite\", a rule\n" +
				"holds even after the agent has read something that a stranger may have written.\n\n" +
				"No tool reads keys, tokens or .env files. " +
				"\"writehold exception ID --reason TEXT\" lifts this for a while.",
			Rule: config.Rule{
				Name: "coding-credentials", Verdict: call.Deny, Tools: []string{"*.*", "*.resources/read"},
				When: `"reads_credentials" in risks`, Exceptions: true,
				Reason: "This would read credentials. Carry on without them, or ask the user for what you need.",
			},
		},
		{
			Comment: "Lost work, changes outside the project, unknown programs, deploying, and files that run later.",
			Rule: config.Rule{
				Name: "coding-risks", Verdict: call.Ask, Tools: []string{"*.*"}, When: Risks,
			},
		},
		Confined(),
		{
			Comment: "Reading the web, until the agent has read both private and untrusted content.",
			Rule: config.Rule{
				Name: "coding-web", Verdict: call.Allow, Tools: []string{"*.*"},
				When: `class == "read" && "external" in effects`,
			},
		},
		allow("coding-searches", "After that too, a search, and fetching from this machine.",
			`class == "read" && hostIn(urls, `+localhost+`)`, tool.searchesOrFetches),
		allow("coding-edits", "Edits in the project.",
			`size(risks) == 0 && size(paths) > 0 && size(urls) == 0 && !("external" in effects)`, tool.editsFiles),
		allow("coding-commands", "Builds, tests and local git, and looks such as \"gh pr view\". A push asks.",
			`size(risks) == 0 && hostIn(urls, `+localhost+`) &&`+"\n"+
				`shell.commands.all(c, c.class == "read" || !("external" in c.effects))`, tool.runsCommands),
		{
			Comment: "Downloads and clones, until the agent has read untrusted content.",
			Rule: config.Rule{
				Name: "coding-downloads", Verdict: call.Allow,
				When: `size(risks) == 0 && !("untrusted" in labels) && shell.commands.all(c, c.class == "read" ||` + "\n" +
					`!("external" in c.effects) && (c.program == "git" || !c.args.exists(a, a.contains("://"))))`,
			},
			names: tool.runsCommands,
		},
		allow("coding-git", "Local git through a server.",
			`size(risks) == 0 && !("external" in effects) && !("destructive" in effects)`, tool.isLocalGit),
		allow("coding-browser", "Opening pages on this machine, and arranging the browser.",
			`!has(args.url) || hostIn(args.url, `+localhost+`)`, tool.opensPages),
		allow("coding-pages", "Clicking and typing on such a page. Scripts and uploads ask.",
			`hostIn(preview.url, `+localhost+`)`, tool.usesPage),
	}
}

// InFile reports whether a policy has any of the preset's rules.
func InFile(file *config.File) bool {
	return slices.ContainsFunc(coding(), func(ours Rule) bool {
		return slices.ContainsFunc(file.Rules, func(r config.Rule) bool { return r.Name == ours.Name })
	})
}

// General returns the rules that cover every server.
func General() []Rule {
	return slices.DeleteFunc(coding(), func(r Rule) bool { return r.names != nil })
}

// For returns the rules that name tools of these servers.
func For(servers map[string]config.Server) (rules []Rule) {
	for _, rule := range coding() {
		for _, name := range slices.Sorted(maps.Keys(servers)) {
			for _, t := range toolsOf(name, servers[name]) {
				if rule.names != nil && rule.names(t) {
					rule.Tools = append(rule.Tools, name+"."+t.name)
				}
			}
		}
		if rule.names != nil && rule.Tools != nil {
			rules = append(rules, rule)
		}
	}
	return rules
}

// Allows reports whether the preset lets ordinary calls of a server's tool pass.
func Allows(name string, entry config.Tool) bool {
	t := tool{Tool: entry, name: name}
	return slices.ContainsFunc(coding(), func(r Rule) bool { return r.names != nil && r.names(t) })
}
