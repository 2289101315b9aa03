package setup

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/setup/hosts"
	"github.com/writehold/writehold/internal/setup/wellknown"
)

// An Offer is a starting rule, made of what a host's own settings say, or
// else one that keeps a server's writes inside the workspace.
type Offer struct {
	Verdict call.Verdict
	Server  *Server
	Tools   []*Tool
	From    *hosts.File // nil for the workspace
	Folders []string    // that count as the workspace, besides the roots
	Taken   bool
}

// offerRules takes what a host denies or asks about. It only offers what a host
// allows, and what one project says of a server that all projects use.
func (p *Plan) offerRules(s *Server) {
	rules := p.survey.Rules()
	for _, l := range s.Launches {
		for _, e := range l.Entries {
			covering := slices.DeleteFunc(slices.Clone(rules), func(r hosts.Rule) bool { return !r.Covers(e) })
			for _, t := range s.Tools {
				if !s.Classable(t) {
					continue
				}
				var list *hosts.File // of the only tools that the model may see
				listed := false
				for _, r := range covering {
					if matches := config.Match(r.Tool, t.Tool); r.Only {
						list, listed = r.File, listed || matches
					} else if matches && (r.Verdict != call.Allow || !t.Passes()) {
						p.offer(r.Verdict, s, t, r.File, e)
					}
				}
				if list != nil && !listed {
					p.offer(call.Deny, s, t, list, e)
				}
			}
		}
	}
}

func (p *Plan) offer(verdict call.Verdict, s *Server, t *Tool, from *hosts.File, e *hosts.Entry) {
	i := slices.IndexFunc(p.Offers, func(o *Offer) bool { return o.Verdict == verdict && o.Server == s && o.From == from })
	if i < 0 {
		i = len(p.Offers)
		p.Offers = append(p.Offers, &Offer{Verdict: verdict, Server: s, From: from, Taken: verdict != call.Allow && (from.Project == "" || e.Project != "")})
	}
	p.Offers[i].Tools = appendNew(p.Offers[i].Tools, t)
}

// rules returns the offers that are taken.
func (p *Plan) rules() (rules []config.Rule) {
	for _, o := range p.Offers {
		for _, rule := range o.rules() {
			rule.Name = freeName(rule.Name, slices.Concat(p.File.Rules, rules))
			if o.Taken && len(rule.Tools) > 0 && p.Offered(o) {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// Offered reports whether an offer stands. The preset asks about writes outside the workspace, which that one denies.
func (p *Plan) Offered(o *Offer) bool { return o.From != nil || !p.takesPreset() }

// freeName returns the first of name, name-2 and so on that no rule has.
func freeName(name string, rules []config.Rule) string {
	for n := 1; ; n++ {
		if !slices.ContainsFunc(rules, func(r config.Rule) bool { return r.Name == nthName(name, n) }) {
			return nthName(name, n)
		}
	}
}

// rules returns what the offer comes to. A host's rule holds only for that host.
func (o *Offer) rules() []config.Rule {
	if o.From == nil {
		return o.workspaceRules()
	}
	rule := config.Rule{
		Name: fmt.Sprintf("%s-%s-%s", o.From.Host, o.Verdict, o.Server.Name), Verdict: o.Verdict, When: fmt.Sprintf("agent == %q", o.From.Host),
	}
	for _, t := range o.Tools {
		if !t.Withheld {
			rule.Tools = append(rule.Tools, o.Server.Name+"."+t.Tool)
		}
	}
	return []config.Rule{rule}
}

// findWellKnown gives the server's well-known writes their ready keys.
func (s *Server) findWellKnown() {
	schemas, outputs := map[string]wire.Value{}, map[string]wire.Value{}
	for _, t := range s.Tools {
		schemas[t.Tool], outputs[t.Tool] = t.Definition.Object.Get("inputSchema"), t.Definition.Object.Get("outputSchema")
	}
	for _, t := range s.Tools {
		t.ready = cmp.Or(wellknown.For(t.Tool, schemas), wellknown.FieldUpdate(t.Tool, schemas, outputs))
		t.ready.DropPartialUndo(t.Definition.Object)
		if t.ready != nil && t.ready.DestructiveWhen != "" && !t.Effects.Has(call.Destructive) {
			t.DestructiveWhen = strings.TrimPrefix(t.DestructiveWhen+" || "+t.ready.DestructiveWhen, " || ")
		}
	}
	s.proposePreviewReads()
}

// offerWorkspace offers to keep the well-known writes that go to this machine's disk inside the workspace.
func (p *Plan) offerWorkspace(s *Server) {
	offer := &Offer{Verdict: call.Deny, Server: s, Taken: true}
	for _, t := range s.Tools {
		if t.ready != nil && t.ready.OnDisk {
			offer.Tools = append(offer.Tools, t)
		}
	}
	for _, l := range s.Launches {
		if len(l.expanded.Command) == 0 {
			return // the disk may be another machine's
		}
		// A folder that the person gave the server is meant to be written to,
		// unless it is so wide that it holds their home.
		for _, word := range l.expanded.Command[1:] {
			if fspath.IsFolder(word) && fspath.Inside(word, word) && !fspath.Inside(p.Machine.Home, word) {
				offer.Folders = append(offer.Folders, word)
			}
		}
	}
	offer.Folders = slices.Compact(slices.Sorted(slices.Values(offer.Folders)))
	if offer.Tools != nil {
		p.Offers = append(p.Offers, offer)
	}
}

const workspaceReason = "Only absolute paths inside the workspace may be written."

// workspaceRules returns a deny for each set of arguments that the offer's
// tools take paths in. Where there is no workspace they deny nothing, and the
// writes wait for a person.
func (o *Offer) workspaceRules() (rules []config.Rule) {
	folders := "roots"
	if len(o.Folders) > 0 {
		folders += " + [" + config.JoinEach(o.Folders, strconv.Quote) + "]"
	}
	for _, t := range o.Tools {
		if t.Withheld {
			continue
		}
		var tests []string
		for _, argument := range t.ready.Scope {
			tests = append(tests, "inside(args."+argument+", "+folders+")")
		}
		when := "size(roots) > 0 && !(" + strings.Join(tests, " && ") + ")"
		i := slices.IndexFunc(rules, func(r config.Rule) bool { return r.When == when })
		if i < 0 {
			i, rules = len(rules), append(rules, config.Rule{
				Name: o.Server.Name + "-outside-workspace", Verdict: call.Deny, When: when, Reason: workspaceReason,
			})
		}
		rules[i].Tools = append(rules[i].Tools, o.Server.Name+"."+t.Tool)
	}
	return rules
}
