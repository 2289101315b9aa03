package config

import (
	"fmt"
	"slices"
	"strings"
)

// IsRemoved reports whether the policy shuts out whoever goes by that name.
func (f *File) IsRemoved(name string) bool {
	if len(f.Removed) == 0 {
		return false
	}
	_, found := slices.BinarySearch(f.Removed, strings.ToLower(name))
	return found
}

func (c *checker) checkRemoved() {
	for _, person := range c.People() {
		for _, name := range c.NamesOf(person) {
			if c.IsRemoved(name) {
				c.fail(at("removed", strings.ToLower(name)),
					fmt.Sprintf("%q is removed, but still has an entry or an agent", name),
					"take the name out of removed: to let them back, or delete their entry and their agents")
			}
		}
	}
}

// AgentsFor returns, sorted, the listed agents that act for a person.
func (f *File) AgentsFor(person string) []string {
	return slices.DeleteFunc(names(f.Agents), func(name string) bool {
		return f.Agents[name].For == "" || !f.Same(f.Agents[name].For, person)
	})
}

// A Leaver is somebody whom a change of policy takes out.
type Leaver struct {
	Names []string // all that the policy called them, their one name first
	// Stays is set if they have only stopped being an approver, and a listed agent still acts for them.
	Stays bool
	// OnlyAgents is set if nothing but their agents has gone, such as the token with which they joined a laptop.
	OnlyAgents bool
}

// Is reports whether name is one of theirs.
func (l Leaver) Is(name string) bool {
	return slices.ContainsFunc(l.Names, func(theirs string) bool { return strings.EqualFold(theirs, name) })
}

// Leavers returns those whom f names and next does not, and those whom next is the first to list as removed.
// Somebody whose key or identity goes on under another name has not left.
func (f *File) Leavers(next *File) (leavers []Leaver) {
	staying := next.People()
	for _, person := range f.People() {
		l := Leaver{Names: f.NamesOf(person)}
		entry, approved := f.Approvers[person]
		_, keyStays := next.KeyOwner(entry.Key)
		_, stillApproves := next.approverWho(func(a Approver) bool { return slices.ContainsFunc(a.OIDC, l.Is) })
		if keyStays || stillApproves || slices.ContainsFunc(names(next.Approvers), l.Is) {
			continue
		}
		l.Stays = slices.ContainsFunc(staying, l.Is)
		l.OnlyAgents = !approved && !slices.ContainsFunc(slices.Concat(names(f.Auditors), next.Removed), l.Is)
		if approved || !l.Stays {
			leavers = append(leavers, l)
		}
	}
	for _, name := range next.Removed {
		_, wasAgent := f.Agents[name]
		if !f.IsRemoved(name) && !wasAgent && !slices.ContainsFunc(leavers, func(l Leaver) bool { return l.Is(name) }) {
			leavers = append(leavers, Leaver{Names: []string{name}})
		}
	}
	return leavers
}
