package setup

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/setup/hosts"
	"github.com/writehold/writehold/internal/setup/preset"
)

// An Import is what one file of a host allows, asks about or denies of the host's own tools, offered as rules.
type Import struct {
	Verdict     call.Verdict
	From        *hosts.File
	Permissions []hosts.Permission
	Taken       bool

	tools map[string]config.Tool // of the host's entry in the policy
}

// OfferImports reads the rules of the hosts that are new to the policy. It takes
// what a host denies or asks about, and only offers what it allows.
func (p *Plan) OfferImports() {
	for _, host := range p.Hooks {
		if _, listed := p.File.Servers[string(host)]; listed {
			continue
		}
		tools := toolsOfHost(host)
		for _, permission := range p.Machine.Permissions(host) {
			permission.Why = cmp.Or(permission.Why, whyNot(permission, tools))
			if permission.Why != "" {
				p.Untranslated = append(p.Untranslated, permission)
				continue
			}
			if len(toolsFor(permission, tools)) == 0 {
				continue // it allows what passes without a rule
			}
			i := slices.IndexFunc(p.Imports, func(h *Import) bool {
				return h.From == permission.File && h.Verdict == permission.Verdict
			})
			if i < 0 {
				i, p.Imports = len(p.Imports), append(p.Imports, &Import{
					Verdict: permission.Verdict, From: permission.File, Taken: permission.Verdict != call.Allow, tools: tools,
				})
			}
			p.Imports[i].Permissions = append(p.Imports[i].Permissions, permission)
		}
	}
}

func toolsOfHost(host hosts.Host) map[string]config.Tool {
	entry := indented(hostdef.Named(string(host)).PolicyEntry(), "  ")
	source, err := config.Parse(string(host), []byte("servers:\n"+entry))
	if err != nil {
		return nil // PolicyText reports it
	}
	return source.Servers[string(host)].Tools
}

// whyNot says why a permission that could be read is not offered, if it is not.
func whyNot(permission hosts.Permission, tools map[string]config.Tool) string {
	_, named := tools[permission.Pattern]
	switch {
	case permission.Subject == hosts.WholeTool && !named:
		return "the policy does not name that tool"
	case permission.Verdict == call.Ask && permission.Pattern == "" && len(permission.Words) == 0:
		return "it would hold ordinary work too"
	}
	return ""
}

// toolsFor returns the tools on which a permission has an effect.
func toolsFor(permission hosts.Permission, tools map[string]config.Tool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(tools)), func(name string) bool {
		t, allows := tools[name], permission.Verdict == call.Allow
		edits := t.Class == call.Act && (t.Files != nil || t.Patch != "")
		var applies bool
		switch permission.Subject {
		case hosts.Commands:
			applies = t.Shell != ""
		case hosts.Reading:
			applies = !allows && (t.Files != nil || t.Shell != "" || edits)
		case hosts.Editing:
			applies = edits
		case hosts.Fetching:
			applies = slices.Contains(t.Scope, "url")
		case hosts.WholeTool:
			applies = name == permission.Pattern && (!allows || t.Class == call.Act || t.Effects.Has(call.External))
		}
		return !applies
	})
}

// importedRules returns the imports that are taken, under names that no other rule has.
func (p *Plan) importedRules(others []config.Rule) (rules []preset.Rule) {
	others = slices.Clone(others)
	for _, h := range p.Imports {
		if !h.Taken || !slices.Contains(p.Hooks, h.From.Host) {
			continue
		}
		for _, rule := range h.rules() {
			rule.Name = freeName(rule.Name, others)
			others = append(others, rule)
			rules = append(rules, preset.Rule{Rule: rule, Comment: "From " + escape.Line(h.From.Path) + "."})
		}
	}
	return rules
}

// rules returns one rule for each subject. One that came from a project holds in that project alone.
func (h *Import) rules() (rules []config.Rule) {
	names := []string{
		hosts.Commands: "commands", hosts.Reading: "reads", hosts.Editing: "edits",
		hosts.Fetching: "sites", hosts.WholeTool: "tools",
	}
	for subject, name := range names {
		rule := config.Rule{Name: fmt.Sprintf("%s-%s-%s", h.From.Host, h.Verdict, name), Verdict: h.Verdict}
		var tests, conditions []string
		for _, permission := range h.Permissions {
			if permission.Subject == hosts.Subject(subject) {
				tests = appendNew(tests, testOf(permission))
				for _, tool := range toolsFor(permission, h.tools) {
					rule.Tools = appendNew(rule.Tools, string(h.From.Host)+"."+tool)
				}
			}
		}
		if tests == nil {
			continue
		}
		if project := h.From.Project; project != "" {
			conditions = append(conditions, "roots.exists(r, inside(r, "+strconv.Quote(fspath.Real(project))+"))")
		}
		if h.Verdict == call.Allow {
			conditions = append(conditions, "size(risks) == 0")
		} else {
			rule.Reason = fmt.Sprintf("The user's %s has a rule about this.", escape.Line(filepath.Base(h.From.Path)))
		}
		if !slices.Contains(tests, always) {
			conditions = append(conditions, overParts(hosts.Subject(subject), h.Verdict, strings.Join(tests, " ||\n")))
		}
		rule.When = cmp.Or(strings.Join(conditions, " &&\n"), always)
		rules = append(rules, rule)
	}
	return rules
}
