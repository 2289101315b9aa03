package config

import (
	"slices"
	"strings"
)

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

// SameAccount reports whether both signed in to one account, whose address may have changed in between.
func (m Member) SameAccount(other Member) bool {
	return m.Login != nil && other.Login != nil && m.Login.Subject == other.Login.Subject
}

// Listed returns the member who is the approver of that name. Any other name has no role.
func (f *File) Listed(name string) Member {
	approver, listed := f.Approvers[name]
	return Member{Name: name, Approver: listed, Groups: approver.Groups}
}

// KeyOwner returns the approver who has that public key.
func (f *File) KeyOwner(key string) (name string, listed bool) {
	for name, approver := range f.Approvers {
		if approver.Key == key && key != "" {
			return name, true
		}
	}
	return "", false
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
