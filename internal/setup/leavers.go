package setup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/auth/logins"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// RemovalEdit returns the edit that takes a person out of the policy, and shuts out their names.
func RemovalEdit(person string) Edit {
	return Edit{apply: func(f *policyFile) (err error) {
		f.text, err = config.RemovePerson(f.text, person)
		if err == nil {
			f.Source, err = config.Parse(f.Path, f.text)
		}
		return err
	}}
}

// A Departure says what ended when the policy lost a person, and what did not.
type Departure struct {
	Person  string   `json:"person"`
	Ended   []string `json:"ended,omitempty"`
	Remains []string `json:"remains,omitempty"`
	Failed  []string `json:"failed,omitempty"` // what should have ended; `person remove` tries again
}

// LeaversText tells a signer whom the change removes, and is "" if nobody.
func (c *Change) LeaversText() string {
	var names []string
	last := "and logins"
	for _, l := range c.InForce.File.Leavers(c.File) {
		if !l.Stays {
			names = append(names, l.Names[0])
		}
		if !l.Stays && !l.OnlyAgents {
			last = "logins and laptops"
		}
	}
	if names == nil {
		return ""
	}
	return "This removes " + strings.Join(names, ", ") + ". Their waiting calls, approvals, grants, delegations,\n" +
		last + " end for good."
}

// endLeavers ends what those had whom the policy in force has lost since an earlier snapshot.
// Grants are those that were open then.
func endLeavers(
	service approval.Service, before *authority.Snapshot, after *config.File, grants []*grant.View,
) []Departure {
	var all []Departure
	for _, l := range before.File.Leavers(after) {
		all = append(all, EndLeaver(service, l, before, after, grants))
	}
	return all
}

// EndLeaver is endLeavers for one of them. Each step can be repeated, and none keeps the next from being tried.
func EndLeaver(
	service approval.Service, l config.Leaver, before *authority.Snapshot, after *config.File, grants []*grant.View,
) Departure {
	d := &departure{Departure{Person: l.Names[0]}, l, service, before, after, grants}
	steps := []struct {
		what string
		end  func() error
		own  bool // it ends what they had as an agent's person, and not as an approver
	}{
		{"their agents", d.agents, true},
		{"their agents' waiting calls", d.calls, true},
		{"their keys and inbox sessions", d.keys, false},
		{"their approvals", d.approvals, false},
		{"their grants", d.endGrants, false},
		{"their delegations", d.delegations, false},
		{"their laptops", d.laptops, true},
		{"their logins to servers", d.logins, true},
		{"the record of this", d.record, false},
	}
	for _, step := range steps {
		if step.own && l.Stays {
			continue
		}
		if err := step.end(); err != nil {
			d.Failed = append(d.Failed, fmt.Sprintf("%s: %v", step.what, err))
		}
	}
	d.noteWaysBack()
	return d.Departure
}

type departure struct {
	Departure
	config.Leaver
	service approval.Service
	before  *authority.Snapshot
	after   *config.File
	grants  []*grant.View
}

const byRemoval = "the removal of a person"

// ended notes some things by their names, if there are any.
func (d *departure) ended(noun, rest string, names []string) {
	if len(names) > 0 {
		d.Ended = append(d.Ended, phrase.Count(len(names), noun)+rest+": "+some(names))
	}
}

func (d *departure) remains(format string, args ...any) {
	d.Remains = append(d.Remains, fmt.Sprintf(format, args...))
}

func some(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// agents only reports: a token ends with its entry.
func (d *departure) agents() error {
	var tokens []string
	for _, name := range d.before.File.AgentsFor(d.Person) {
		switch had, has := d.before.File.Agents[name].Token, d.after.Agents[name].Token; {
		case had != "" && had == has:
			d.remains("The token of the agent %s still works, for somebody else now. "+
				"Replace it: writehold agent add %[1]s --replace", name)
		case had != "":
			tokens = append(tokens, name)
		case d.before.File.IssuerOf(name) == nil:
			d.remains("The agent %s had no token. Whoever can open the store can still run an agent by that name.",
				name)
		}
	}
	d.ended("agent token", "", tokens)
	if d.shutOut() && (len(d.after.Issuers) > 0 || d.after.SSO != nil) {
		d.Ended = append(d.Ended,
			"sign-ins and issuers' tokens of "+strings.Join(d.Names, ", ")+", whatever their groups")
	}
	return nil
}

func (d *departure) shutOut() bool {
	// An approver's own name is no identity at an issuer if the entry listed any.
	identities := d.Names[min(1, len(d.Names)-1):]
	return !slices.ContainsFunc(identities, func(name string) bool { return !d.after.IsRemoved(name) })
}

func (d *departure) calls() error {
	ended, err := d.service.EndCallsOf(d.Leaver)
	d.ended("waiting call", " of their agents", ended)
	open, openErr := d.service.Store.OpenSummaries()
	for _, summary := range open {
		if summary.State.Waiting() {
			continue
		}
		c, callErr := d.service.Store.Call(summary.ID)
		if callErr == nil && d.Is(c.For) {
			d.remains("Call %s had left already, and is %s. See `writehold show %[1]s`.", c.ID, c.State)
		}
		err = errors.Join(err, callErr)
	}
	forwarded, forwardedErr := d.service.Store.ForwardedCalls()
	for _, c := range forwarded {
		if d.Is(c.For) {
			d.remains("Call %s is held by the gateway behind %s, as call %s. Reject it there.", c.ID, c.Server, c.Behind)
		}
	}
	return errors.Join(err, openErr, forwardedErr)
}

func (d *departure) keys() error {
	if d.before.File.Approvers[d.Person].Key != "" {
		d.Ended = append(d.Ended, "their approver's key")
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(d.before.File.Auditors)), d.Is) && !d.Stays {
		d.Ended = append(d.Ended, "their auditor's key")
	}
	var passkeys []string
	for _, p := range d.before.Passkeys() {
		if d.Is(p.Approver) {
			passkeys = append(passkeys, p.Fingerprint())
		}
	}
	d.ended("passkey", "", passkeys)
	err := d.service.Store.Update(func(tx *store.Tx) (err error) {
		for _, name := range d.Names {
			err = errors.Join(err, tx.EndSessions(name))
		}
		return err
	})
	if err == nil && (d.after.SSO != nil || passkeys != nil) {
		d.Ended = append(d.Ended, "any inbox session of theirs")
	}
	return err
}

func (d *departure) approvals() error {
	ended, waiting, err := d.service.EndApprovalsOf(d.Leaver)
	d.ended("approved call", " that rested on their approval", ended)
	d.ended("approval", " of theirs, on what still waits", waiting)
	return err
}

// endGrants revokes those for their agents. One that they signed has lapsed with their key, and others may renew it.
func (d *departure) endGrants() (err error) {
	theirs, signed := map[bool][]string{}, map[bool][]string{}
	for _, g := range d.grants {
		exception := g.Exception != nil
		switch {
		case d.Is(g.For) && !d.Stays:
			revokeErr := grant.Service(d.service).Revoke(g.ID, byRemoval)
			if revokeErr == nil {
				theirs[exception] = append(theirs[exception], g.ID)
			} else if !errors.Is(revokeErr, grant.ErrEnded) {
				err = errors.Join(err, revokeErr)
			}
		case g.State != grant.Lapsed && slices.ContainsFunc(g.Approvers, d.Is):
			signed[exception] = append(signed[exception], g.ID)
		}
	}
	d.ended("grant", " for their agents", theirs[false])
	d.ended("exception", " for their agents", theirs[true])
	d.ended("grant", " that they signed", signed[false])
	d.ended("exception", " that they signed", signed[true])
	return err
}

func (d *departure) delegations() error {
	ended, err := d.service.EndDelegationsOf(d.Is, "revoked by "+byRemoval)
	if err != nil {
		return err
	}
	var who []string
	for _, delegation := range ended {
		who = append(who, "from "+delegation.From+" to "+delegation.To)
	}
	d.ended("delegation", "", who)
	return nil
}

// laptops spares those of somebody who has only lost a token. It was needed to join, and never again.
func (d *departure) laptops() error {
	if d.OnlyAgents {
		all, err := fleet.Laptops(d.service.Store.Reader)
		for _, l := range all {
			if d.Is(l.Person) && l.LeftAt.IsZero() && l.RemovedAt.IsZero() {
				d.remains("Their laptop %s stays in the fleet. To refuse it, run `writehold person remove %s`.",
					l.Machine, d.Person)
			}
		}
		return err
	}
	removed, err := fleet.RemoveLaptops(d.service.Store, d.Is)
	if err != nil || removed == nil {
		return err
	}
	var machines []string
	for _, laptop := range removed {
		machines = append(machines, laptop.Machine)
	}
	d.ended("laptop", " in the fleet", machines)
	d.remains("What is on their laptops, with the credentials of their own servers. " +
		"Those keep the last baseline, and hear of no further freeze but one of their person.")
	return nil
}

// revokeWithin is how long the issuers of a leaver's logins have to answer.
const revokeWithin = 20 * time.Second

func (d *departure) logins() error {
	ctx, cancel := context.WithTimeout(context.Background(), revokeWithin)
	defer cancel()
	ended, err := logins.EndAll(ctx, d.service.Store, d.Is, byRemoval)
	var servers []string
	for _, login := range ended {
		servers = append(servers, login.Server)
		if !login.Revoked {
			d.remains("Their login to %s is forgotten here, but its issuer has not confirmed revoking it.",
				login.Server)
		}
	}
	d.ended("login", " to a server", servers)
	return err
}

func (d *departure) record() error {
	reason := "nothing of theirs was open"
	if d.Ended != nil {
		reason = "ended " + strings.Join(d.Ended, "; ")
	}
	removed := call.Call{Origin: call.Origin{Requester: call.Requester{For: d.Person}}, Reason: reason}
	return d.service.Store.Update(func(tx *store.Tx) error {
		return tx.Record(&audit.Record{Event: audit.PersonRemoved, Call: removed})
	})
}

// noteWaysBack says what the policy still lets them do, and what is beyond writehold's reach.
func (d *departure) noteWaysBack() {
	finish := "`writehold person remove " + d.Person + "`"
	issuers := len(d.after.Issuers) > 0 || d.after.SSO != nil
	var agents []string
	for _, name := range d.Names {
		agents = append(agents, d.after.AgentsFor(name)...)
	}
	switch {
	case d.Stays:
		d.remains("These agents still act for them, with their tokens, calls, grants and logins: %s. "+
			"To end those too, run %s.", some(agents), finish)
	case issuers && !d.shutOut():
		d.remains("They can sign in again, and their agents can use the issuer's tokens, until the issuer drops them. "+
			"To shut them out now, list these under removed: %s.", strings.Join(d.Names, ", "))
	case issuers:
		d.remains("Their account at the issuer. An identity of theirs that is not named above, " +
			"such as a new address or a CI account, is not shut out.")
	}
	for _, rule := range d.after.Rules {
		mentions := func(name string) bool {
			return strings.Contains(strings.ToLower(rule.When), strings.ToLower(name))
		}
		if slices.ContainsFunc(d.Names, mentions) {
			d.remains("The rule %s mentions them.", rule.Name)
		}
	}
	if was, is := d.before.File.AdminDemand().Quorum, d.after.AdminDemand().Quorum; is < was {
		d.remains("A change of policy now takes %s, where it took %d.", phrase.Count(is, "admin"), was)
	}
	for _, name := range slices.Sorted(maps.Keys(d.after.Servers)) {
		if o := d.after.Servers[name].OAuth; o != nil && o.Account == config.AccountShared && !d.Stays {
			d.remains("%s has one login for everybody. If that is their account, log in as another.", name)
		}
	}
	if d.before.File.IsAdmin(d.Person) {
		d.remains("What they trusted and pinned as an admin stays in force. " +
			"If they had the store's key, the database's password or a server's secret, change those.")
	}
}
