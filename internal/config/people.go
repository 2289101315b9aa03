package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// Eligible returns the sorted names of the listed approvers whom Admits admits.
// See also EligibleGroups.
func (f *File) Eligible(approvers []string, actingFor string) (names []string) {
	actingFor = f.Person(actingFor)
	for name := range f.Approvers {
		if f.admits(f.Listed(name), approvers, actingFor, strings.EqualFold(name, actingFor)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// AdminDemand says by name who must sign the next revision. Unless the file
// says otherwise that is all approvers, with the highest quorum in the file, so
// that fewer people cannot remove a demand than could meet it. Admins who are
// listed without a quorum need that quorum too, or all of them if they are fewer.
// Only a key signs a revision, so those without one are left out.
func (f *File) AdminDemand() Demand {
	names := f.Eligible(f.Admins.Approvers, "")
	highest := f.Approval.Quorum
	for _, server := range f.Servers {
		highest = max(highest, server.Approval.Quorum)
	}
	for _, rule := range f.Rules {
		highest = max(highest, rule.Quorum)
	}
	if len(f.Admins.Approvers) > 0 {
		highest = min(highest, len(names))
	}
	names = slices.DeleteFunc(names, func(name string) bool { return f.Approvers[name].Key == "" })
	return Demand{Approvers: names, Quorum: cmp.Or(f.Admins.Quorum, highest, 1)}
}

// IsAdmin reports whether that approver's key counts towards a change of policy.
func (f *File) IsAdmin(name string) bool { return slices.Contains(f.AdminDemand().Approvers, name) }

// Demands returns each different demand that a held call can come under.
func (f *File) Demands() (demands []Demand) {
	add := func(server string, own Approval) {
		demand := f.ApprovalFor(server, own).Demand
		if !slices.ContainsFunc(demands, demand.Equal) {
			demands = append(demands, demand)
		}
	}
	add("", Approval{})
	servers := names(f.Servers)
	for _, server := range servers {
		add(server, Approval{})
	}
	for _, rule := range f.Rules {
		if !rule.MayAsk() {
			continue
		}
		for _, target := range rule.Tools {
			listed := false
			for _, server := range servers {
				if _, ok := f.ToolGlob(target, server); ok {
					add(server, rule.Approval)
					listed = true
				}
			}
			if !listed { // a host may give the server on its command line
				add("", rule.Approval)
			}
		}
	}
	return demands
}

// Equal reports whether both ask the same of the same people.
func (d Demand) Equal(other Demand) bool {
	return d.Quorum == other.Quorum && slices.Equal(d.Approvers, other.Approvers) && d.Escalate.Equal(other.Escalate)
}

// ApprovalFor fills in what a rule's own settings leave open, from the server,
// the file and the defaults. Only Approvers can still be empty.
func (f *File) ApprovalFor(server string, own Approval) Approval {
	defaults := Approval{
		Demand: Demand{Quorum: 1}, Send: new(false),
		Wait: new(Duration(DefaultWait)), Collect: Duration(DefaultCollect),
	}
	for _, outer := range []Approval{f.Servers[server].Approval, f.Approval, defaults} {
		if len(own.Approvers) == 0 {
			own.Approvers = outer.Approvers
			// An escalation comes only with the approvers that it backs up. A rule that names its own wants no others.
			if own.Escalate.Approvers == nil {
				own.Escalate = outer.Escalate
			}
		}
		own.Quorum = cmp.Or(own.Quorum, outer.Quorum)
		own.Wait = cmp.Or(own.Wait, outer.Wait)
		own.Expires = cmp.Or(own.Expires, outer.Expires)
		own.Collect = cmp.Or(own.Collect, outer.Collect)
		own.Send = cmp.Or(own.Send, outer.Send)
	}
	if *own.Send {
		own.Expires = cmp.Or(own.Expires, Duration(DefaultExpiresWithSend))
	}
	own.Expires = cmp.Or(own.Expires, Duration(DefaultExpires))
	return own
}

// KeyFolder returns where approvers' keys are kept: beside the policy file.
func KeyFolder(policy string) string { return filepath.Join(filepath.Dir(policy), "keys") }

// A Login is what an issuer said of somebody who signed in.
type Login struct {
	Issuer   string   `json:"issuer"`
	Subject  string   `json:"subject"`
	Identity string   `json:"identity"`         // the value of the person claim
	Groups   []string `json:"groups,omitempty"` // only those that the policy named then
}

// A Member is one person and their roles, however they proved who they are.
type Member struct {
	Name                     string
	Approver, Auditor, Admin bool
	Login                    *Login   // nil unless they came through the issuer
	Groups                   []string // that demands may name
}

// Names returns m's name, and what the issuer calls them if they came through it.
func (m Member) Names() []string {
	if m.Login == nil {
		return []string{m.Name}
	}
	return []string{m.Name, m.Login.Identity, m.Login.Subject}
}

// SameAccount reports whether both signed in to one account, whose address may have changed in between.
func (m Member) SameAccount(other Member) bool {
	return m.Login != nil && other.Login != nil && m.Login.Subject == other.Login.Subject
}

// Listed returns the member who is the approver of that name. Any other name has no role.
func (f *File) Listed(name string) Member {
	approver, listed := f.Approvers[name]
	return Member{Name: name, Approver: listed, Groups: approver.Groups}
}

// approverWho returns an approver whose entry passes the test.
func (f *File) approverWho(test func(Approver) bool) (name string, found bool) {
	for name, approver := range f.Approvers {
		if test(approver) {
			return name, true
		}
	}
	return "", false
}

// KeyOwner returns the approver who has that public key.
func (f *File) KeyOwner(key string) (name string, listed bool) {
	return f.approverWho(func(a Approver) bool { return a.Key == key && key != "" })
}

// Same reports whether two names or identities are one person's.
func (f *File) Same(a, b string) bool {
	return strings.EqualFold(a, b) || strings.EqualFold(f.Person(a), f.Person(b))
}

// Is reports whether person, for whom an agent acts, is m under any name.
func (f *File) Is(m Member, person string) bool {
	return f.Same(m.Name, person) || m.Login != nil && strings.EqualFold(m.Login.Subject, person)
}

// Admits reports whether m may answer a demand for approvers when the agent
// acts for actingFor. That person, and whoever may be them, answers only if the list has Operator.
func (f *File) Admits(m Member, approvers []string, actingFor string) bool {
	return f.admits(m, approvers, actingFor, f.Is(m, actingFor))
}

func (f *File) admits(m Member, approvers []string, actingFor string, own bool) bool {
	listed := func(name string) bool { return slices.Contains(approvers, name) }
	_, hasEntry := f.Approvers[m.Name] // anybody else's name may spell a group's
	switch {
	case !m.Approver:
		return false
	case own, f.SoleApprover() && listed(Operator):
		return listed(Operator)
	case !listed(Operator) && f.mayBe(m, actingFor):
		return false
	}
	return len(approvers) == 0 || hasEntry && listed(m.Name) || slices.ContainsFunc(m.Groups, listed)
}

// hasApprovers reports whether anybody at all can answer a call.
func (f *File) hasApprovers() bool { return len(f.Approvers)+len(f.ssoApprovers()) > 0 }

// SoleApprover reports a one-person set-up, in which Operator is that person,
// whatever the OS calls them.
func (f *File) SoleApprover() bool { return len(f.Approvers) == 1 && len(f.ssoApprovers()) == 0 }

// EligibleGroups returns the issuer's groups whose members may answer a demand
// for approvers. Who they are is known only when they sign in.
func (f *File) EligibleGroups(approvers []string) []string {
	if len(approvers) == 0 {
		return f.ssoApprovers()
	}
	return common(f.ssoApprovers(), approvers)
}
