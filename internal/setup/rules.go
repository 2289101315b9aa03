package setup

import (
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/setup/hosts"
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
	if o := p.Offers[i]; !slices.Contains(o.Tools, t) {
		o.Tools = append(o.Tools, t)
	}
}

// rules returns the offers that are taken.
func (p *Plan) rules() (rules []config.Rule) {
	for _, o := range p.Offers {
		for _, rule := range o.rules() {
			name, taken := rule.Name, func(r config.Rule) bool { return r.Name == rule.Name }
			for n := 1; n == 1 || slices.ContainsFunc(p.File.Rules, taken) || slices.ContainsFunc(rules, taken); n++ {
				rule.Name = nthName(name, n)
			}
			if o.Taken && len(rule.Tools) > 0 {
				rules = append(rules, rule)
			}
		}
	}
	return rules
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
