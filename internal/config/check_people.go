package config

import (
	"fmt"
	"slices"
	"strings"
)

func (c *checker) checkPeople() {
	approvers, groups := names(c.Approvers), c.groups()
	c.checkNames(at("approvers"), slices.Concat(approvers, groups))
	owners := map[string]string{}
	for _, name := range approvers {
		approver, path := c.Approvers[name], at("approvers", name)
		if slices.Contains(groups, name) {
			c.fail(path, fmt.Sprintf("%q is both an approver and a group", name), "rename one")
		}
		if slices.ContainsFunc(below(approver.Groups, name), func(s string) bool { return strings.EqualFold(s, Operator) }) {
			c.fail(path, `"operator" stands for the person for whom an agent acts`, "give the approver or group another name")
		}
		for _, key := range []string{approver.Key, approver.Recovery} {
			if owner, ok := owners[key]; ok && key != "" {
				c.fail(path, fmt.Sprintf("%q has a key that is already listed for %q", name, owner), "list each key once, so that one person counts once")
			}
			owners[key] = name
		}
	}

	c.checkNames(at("agents"), names(c.Agents))
	holders := map[string]string{}
	for _, name := range names(c.Agents) {
		token := c.Agents[name].Token
		if holder, ok := holders[token]; ok && token != "" {
			c.fail(at("agents", name, "token"), fmt.Sprintf("agents %q and %q have the same token", holder, name), "give each its own")
		}
		holders[token] = name
	}
	c.checkAdmins()
	c.checkAuditors(owners)
}

func (f *File) groups() []string {
	groups := slices.Clone(f.ssoApprovers())
	for _, approver := range f.Approvers {
		groups = append(groups, approver.Groups...)
	}
	return sortedSet(groups)
}

func (c *checker) checkAdmins() {
	if !c.checkKnown(at("admins"), c.Admins.Approvers) {
		return
	}
	if slices.Contains(c.Admins.Approvers, Operator) && !c.SoleApprover() {
		c.fail(at("admins"), "no agent acts in a change of policy, so there is no operator", "name the admins")
	} else if admins := c.AdminDemand(); c.damaged || admins.Quorum <= len(admins.Approvers) {
		return
	} else if c.Admins.Quorum > 0 {
		c.fail(at("admins", "quorum"), fmt.Sprintf("a quorum of %d cannot be met by %d admins", admins.Quorum, len(admins.Approvers)), "lower it, or add admins with keys")
	} else if len(c.Admins.Approvers) > 0 || len(admins.Approvers) > 0 && (len(admins.Approvers) < len(c.Approvers) || len(c.ssoApprovers()) > 0) {
		c.fail(at("admins"), fmt.Sprintf("a change of policy needs %d admins' keys, and %d have one", admins.Quorum, len(admins.Approvers)),
			"add approvers with keys, or say under admins: who signs and with what quorum")
	}
}

// ApproverNames returns all that a list of approvers may hold: people, groups and Operator.
func (f *File) ApproverNames() []string {
	return slices.Concat(names(f.Approvers), f.groups(), []string{Operator})
}

func (c *checker) checkKnown(path, approvers []string) (ok bool) {
	if len(approvers) == 0 {
		return true
	}
	ok = true
	known := c.ApproverNames()
	for _, name := range approvers {
		if name != "" && !slices.Contains(known, name) {
			ok = false
			c.fail(below(path, "approvers", name), fmt.Sprintf("%q is not an approver or a group", name),
				DidYouMean(name, known, "add them with `writehold approver add`, and write several names as a list in [ ]"))
		}
	}
	return ok
}

// checkDemand checks the demand written at path, which inherits to become
// whole. One that is only inherited is checked where it was written.
func (c *checker) checkDemand(path []string, written, whole Demand) {
	inherited := len(written.Approvers) == 0 && written.Quorum == 0 && len(path) > 1
	if inherited || !c.checkKnown(path, written.Approvers) || c.damaged || !c.hasApprovers() && whole.Quorum == 1 {
		return
	}
	if len(c.EligibleGroups(whole.Approvers)) > 0 {
		return // only the issuer knows how many they are
	}
	path = below(path, "quorum")
	most := len(c.Eligible(whole.Approvers, ""))
	if slices.Contains(whole.Approvers, Operator) {
		most = min(most+1, len(c.Approvers)+len(c.ssoApprovers()))
	}
	if most < whole.Quorum {
		c.fail(path, fmt.Sprintf("a quorum of %d cannot be met: at most %d may answer", whole.Quorum, most), "lower it, or add approvers")
		return
	}
	for _, name := range names(c.Agents) {
		person := c.Agents[name].For
		if person == "" {
			continue
		}
		if left := len(c.Eligible(whole.Approvers, person)); left < whole.Quorum {
			c.fail(path, fmt.Sprintf("a quorum of %d cannot be met for agent %q: it acts for %q, which leaves %d who may answer", whole.Quorum, name, person, left),
				"add approvers, or list operator to let that person answer")
		}
	}
}
