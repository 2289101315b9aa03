package setup

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/setup/preset"
)

// HasPreset reports whether the policy file has the preset's rules.
func (p *Plan) HasPreset() bool { return preset.InFile(p.File) }

// takesPreset reports whether the servers that the plan adds come under the preset.
func (p *Plan) takesPreset() bool { return p.Preset == CodingPreset || p.HasPreset() }

// PresetAllows reports whether the preset will let a new tool's ordinary calls pass.
func (p *Plan) PresetAllows(s *Server, t *Tool) bool {
	entry := config.Tool{Class: t.Class, Effects: t.Effects, ReadWhen: t.ReadWhen}
	entry.Scope = t.ready.ScopeWith(s.Previewed(t))
	entry.Shell, entry.Patch, entry.Files = t.Shell, t.Patch, t.Files
	return p.takesPreset() && s.Classable(t) && preset.Allows(t.Tool, entry)
}

// addPreset writes the preset into a file that has the plan's servers. Where the preset is
// already there, only new servers join it, so whatever the person has changed or removed stays so.
func (p *Plan) addPreset(f *policyFile) error {
	servers := maps.Clone(f.Servers)
	var added []preset.Rule
	if p.HasPreset() {
		maps.DeleteFunc(servers, func(name string, _ config.Server) bool {
			_, listed := p.File.Servers[name]
			return listed
		})
		if f.admitConfined() {
			added = append(added, preset.Confined())
		}
	} else {
		added = preset.General()
		f.askOutsideWorkspace()
	}
	return f.addRules(append(added, f.joinPreset(servers)...))
}

// joinPreset names the servers' tools in the preset's rules, and returns the rules that have to be added for that.
func (f *policyFile) joinPreset(servers map[string]config.Server) (added []preset.Rule) {
	for _, rule := range preset.For(servers) {
		at := f.ruleIndex(rule.Name)
		if at < 0 {
			added = append(added, rule)
		} else if theirs := f.Rules[at]; !f.extend(theirs, rule.Tools) {
			theirs.Name, theirs.Tools = freeName(theirs.Name, f.Rules), rule.Tools
			added = append(added, preset.Rule{Rule: theirs})
		}
	}
	return added
}

// admitConfined brings coding-risks up to date if it is as it was written before there was exec.
// It reports whether the rule for exec should now be added.
func (f *policyFile) admitConfined() bool {
	const name = "coding-risks"
	at := f.ruleIndex(name)
	if at < 0 || f.Rules[at].When != preset.FormerRisks {
		return false
	}
	before, rest, _ := bytes.Cut(f.text, []byte("name: "+name))
	rest = bytes.Replace(rest, []byte(config.Quote(preset.FormerRisks)), []byte(config.Quote(preset.Risks)), 1)
	rules := slices.Clone(f.Rules)
	rules[at].When = preset.Risks
	return f.replace(slices.Concat(before, []byte("name: "+name), rest), rules) && f.ruleIndex(preset.Confined().Name) < 0
}

// extend adds tools to a rule, and reports whether its layout allowed that.
func (f *policyFile) extend(rule config.Rule, tools []string) bool {
	tools = slices.DeleteFunc(slices.Clone(tools), func(tool string) bool { return slices.Contains(rule.Tools, tool) })
	rule.Tools = slices.Concat(rule.Tools, tools)
	return len(tools) == 0 || f.editRule(rule, func(margin, line string) string {
		return line + ",\n" + margin + "  " + toolList(tools, margin+"  ")
	})
}

// askOutsideWorkspace turns the denies that an earlier set-up proposed into asks,
// since the preset leaves such writes to a person.
func (f *policyFile) askOutsideWorkspace() {
	for _, rule := range f.Rules {
		if rule.Verdict == call.Deny && rule.Reason == workspaceReason {
			rule.Verdict = call.Ask
			f.editRule(rule, func(_, line string) string { return "ask" + strings.TrimPrefix(line, "deny") })
		}
	}
}
