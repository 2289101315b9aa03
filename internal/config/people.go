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
	return d.Quorum == other.Quorum && slices.Equal(d.Approvers, other.Approvers)
}

// ApprovalFor fills in what a rule's own settings leave open, from the server,
// the file and the defaults. Only Approvers can still be empty.
func (f *File) ApprovalFor(server string, own Approval) Approval {
	defaults := Approval{Demand{Quorum: 1}, new(Duration(DefaultWait)), Duration(DefaultExpires), Duration(DefaultCollect)}
	for _, outer := range []Approval{f.Servers[server].Approval, f.Approval, defaults} {
		if len(own.Approvers) == 0 {
			own.Approvers = outer.Approvers
		}
		own.Quorum = cmp.Or(own.Quorum, outer.Quorum)
		own.Wait = cmp.Or(own.Wait, outer.Wait)
		own.Expires = cmp.Or(own.Expires, outer.Expires)
		own.Collect = cmp.Or(own.Collect, outer.Collect)
	}
	return own
}

// KeyFolder returns where approvers' keys are kept: beside the policy file.
func KeyFolder(policy string) string { return filepath.Join(filepath.Dir(policy), "keys") }
