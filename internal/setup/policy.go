package setup

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/setup/preset"
)

const (
	operatorLine = "approval: {approvers: [operator]}  # you answer for your own agents\n"
	firstPolicy  = `# A read passes, and so does a stage, which only prepares a change. Unless a rule
# allows it, an act, anything external and any tool not named here wait for a person.
# An edit takes effect when you sign it, with "writehold apply".

approvers:

` + operatorLine + `
servers:
`
)

// withApprover returns the text of a policy file that has no approver, or no
// text at all, with one person who approves the calls of their own agents.
func withApprover(text []byte, name string, approver config.Approver) ([]byte, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte(firstPolicy)
	} else if !regexp.MustCompile(`(?m)^\x{feff}?approval:`).Match(text) {
		text = appendLines(text, "\n"+operatorLine)
	}
	text, err := config.SetApprover(text, name, config.Approver{Key: approver.Key})
	if err == nil {
		text, err = config.SetApprover(text, name, approver)
	}
	if err != nil {
		return nil, err
	}
	source, err := config.Parse("writehold.yaml", text)
	if err == nil && len(source.Eligible(source.Approval.Approvers, name)) == 0 {
		return nil, fmt.Errorf("%s could approve nothing under this policy file; add `approvers: [operator]` to its approval", name)
	}
	return text, err
}

// PolicyText returns text with the plan's servers and rules added, and what it then means.
func (p *Plan) PolicyText(text []byte) ([]byte, *config.File, error) {
	for _, a := range p.Additions {
		if a.Taken && p.Preset != "" { // the review can drop either
			text, _ = config.FillTools(text, a.proposal, keysToAdd)
		}
	}
	added, err := p.newServers()
	if err == nil {
		text, err = config.AddServers(text, added...)
	}
	if err != nil {
		return nil, nil, err
	}
	source, err := config.Parse(p.Config, text)
	if err != nil {
		return nil, nil, err
	}
	f := &policyFile{text, source}
	var offered []preset.Rule
	for _, rule := range append(p.rules(), p.siteRules()...) {
		offered = append(offered, preset.Rule{Rule: rule})
	}
	err = f.addRules(offered)
	if err == nil {
		err = f.addRules(p.importedRules(f.Rules))
	}
	if err == nil && p.takesPreset() {
		err = p.addPreset(f)
	}
	if err == nil {
		_, err = policy.Check(f.Source)
	}
	if err != nil {
		return nil, nil, err
	}
	return f.text, f.File, nil
}

// newServers returns the entries that the file lacks.
func (p *Plan) newServers() (added []config.NewServer, err error) {
	for _, s := range p.Servers {
		if !s.Listed {
			added = append(added, config.NewServer{Name: s.Name, YAML: p.entry(s)})
		}
	}
	for _, host := range p.Hooks {
		name := string(host)
		entry, listed := p.File.Servers[name]
		if !listed {
			added = append(added, entryOfHost(hostdef.Named(name)))
		} else if !entry.Intents {
			return nil, fmt.Errorf("the hook for %s needs that name in the policy, where an MCP server has it; "+
				"rename that server, or name the other hosts with --hook", name)
		}
	}
	for _, s := range p.TakenSites() {
		added = append(added, s.newServer())
	}
	return added, nil
}

func entryOfHost(host *hostdef.Host) config.NewServer {
	_, text, _ := strings.Cut(host.PolicyEntry(), ":")
	return config.NewServer{Name: host.Name, YAML: text}
}

func (p *Plan) entry(s *Server) string {
	var text strings.Builder
	var starters []string
	for _, l := range s.Launches {
		for _, host := range l.Hosts() {
			starters = append(starters, string(host))
		}
	}
	slices.Sort(starters)
	fmt.Fprintf(&text, "# Its launch stays with %s.\n", strings.Join(slices.Compact(starters), ", "))
	if settings := s.Launches[0].oauth(); settings != nil {
		flow, _ := json.Marshal(settings, jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true), jsontext.AllowInvalidUTF8(true)) // strings and a number
		fmt.Fprintf(&text, "oauth: %s\n", escape.Line(string(flow)))
	}
	if slices.ContainsFunc(s.Launches, (*Launch).exposed) {
		text.WriteString("allow_http: true  # its credentials cross the network unencrypted\n")
	}
	return text.String() + p.toolsYAML(s)
}

func (p *Plan) toolsYAML(s *Server) string {
	tools := slices.DeleteFunc(slices.Clone(s.Tools), func(t *Tool) bool { return t.Withheld || !s.Classable(t) })
	strictness := func(t *Tool) int { return slices.Index([]call.Class{call.Read, call.Stage, call.Act}, t.Class) }
	slices.SortFunc(tools, func(a, b *Tool) int { return cmp.Or(strictness(a)-strictness(b), strings.Compare(a.Tool, b.Tool)) })
	tools = slices.CompactFunc(tools, func(a, b *Tool) bool { return a.Tool == b.Tool })
	if len(tools) == 0 {
		return "tools: {}\n"
	}
	var text strings.Builder
	text.WriteString("tools:\n")
	for _, t := range tools {
		written := *t
		written.Repeatable = t.Repeatable || p.PresetAllows(s, t) // in ordinary work the same call often comes twice
		written.rowsFrom = rowsFrom(t, tools)
		short, block := written.entry(s.readyKeys(t))
		fmt.Fprintf(&text, "  %s:%s", config.Quote(t.Tool), short)
		if t.Doubtful {
			text.WriteString("  # " + escape.Line(t.Reason))
		}
		text.WriteString(strings.ReplaceAll(block, "\n", "\n    ") + "\n")
	}
	return text.String()
}

// rowsFrom returns the tool that takes a SELECT, on a server whose tool for changes may refuse one.
func rowsFrom(t *Tool, tools []*Tool) string {
	selects := func(t *Tool) bool {
		words := phrase.Words(t.Tool)
		return slices.Contains(words, "read") || slices.Contains(words, "readonly") || slices.Contains(words, "select")
	}
	at := slices.IndexFunc(tools, func(other *Tool) bool {
		return other.SQL == t.SQL && other.Dialect == t.Dialect && selects(other)
	})
	if t.SQL == "" || selects(t) || at < 0 {
		return ""
	}
	return tools[at].Tool
}

// entry returns what follows the tool's name: on its line, or with further keys, below it.
func (t *Tool) entry(further string) (short, block string) {
	var effects []string
	for _, effect := range t.Effects {
		if effect != call.Mutating || t.Class != call.Act { // an act always is
			effects = append(effects, string(effect))
		}
	}
	keys := []string{"class: " + string(t.Class)}
	if len(effects) > 0 && (t.Class != call.Stage || t.Effects.Has(call.External)) {
		keys = append(keys, "effects: ["+strings.Join(effects, ", ")+"]")
	}
	for _, key := range [][2]string{
		{"shell", t.Shell}, {"sql", t.SQL}, {"dialect", t.Dialect}, {"rows_from", t.rowsFrom},
		{"patch", t.Patch}, {"workdir", t.Workdir},
		{"read_when", t.ReadWhen}, {"external_when", t.ExternalWhen}, {"destructive_when", t.DestructiveWhen},
	} {
		if key[1] != "" {
			keys = append(keys, key[0]+": "+config.Quote(key[1]))
		}
	}
	if t.Files != nil {
		keys = append(keys, "files: ["+config.JoinEach(t.Files, config.Quote)+"]")
	}
	if t.Files != nil && t.Class != call.Read && t.ready != nil && t.ready.OnDisk {
		keys = append(keys, "undo: files")
	}
	if t.Remarks != nil {
		keys = append(keys, "remarks: ["+config.JoinEach(t.Remarks, config.Quote)+"]")
	}
	if t.Returns != nil {
		keys = append(keys, "returns: "+strings.ReplaceAll(fmt.Sprint(t.Returns), " ", ", "))
	}
	if t.Repeatable {
		keys = append(keys, "repeatable: true")
	}
	flow := " {" + strings.Join(keys, ", ") + "}"
	switch {
	case further != "" || len(flow) > listWidth:
		return "", "\n" + strings.TrimSpace(strings.Join(append(keys, further), "\n"))
	case len(keys) == 1:
		return " " + string(t.Class), ""
	}
	return flow, ""
}
