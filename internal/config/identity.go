package config

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/writehold/writehold/internal/lib/escape"
)

// noIdentity, under an approver's oidc, says that the company's issuer has no
// account for them. Qualified by another issuer, it says the same of that one.
const noIdentity = "none"

func saysNone(identity string) bool {
	return identity == noIdentity || strings.HasSuffix(identity, ":"+noIdentity)
}

// Person returns the one name of whoever an issuer calls identity, be that a
// verified email address or a subject: the name of the approver who lists it
// under oidc, or else the identity itself in lower case.
func (f *File) Person(identity string) string {
	if name, linked := f.Linked(identity); linked {
		return name
	}
	return strings.ToLower(identity)
}

// Linked returns the approver who lists identity under oidc.
func (f *File) Linked(identity string) (name string, ok bool) {
	identity = strings.ToLower(identity)
	return f.approverWho(func(a Approver) bool { return slices.Contains(a.OIDC, identity) && !saysNone(identity) })
}

// NamesOf returns all that the policy calls a person, their one name first.
func (f *File) NamesOf(person string) []string {
	for name, approver := range f.Approvers {
		if f.Same(name, person) {
			return append([]string{name}, slices.DeleteFunc(slices.Clone(approver.OIDC), saysNone)...)
		}
	}
	return []string{strings.ToLower(person)}
}

// People returns, sorted, the one name of each approver, auditor and person for whom a listed agent acts.
func (f *File) People() []string {
	people := names(f.Approvers)
	for name := range f.Auditors {
		people = append(people, f.NamesOf(name)[0])
	}
	for _, agent := range f.Agents {
		if agent.For != "" {
			people = append(people, f.NamesOf(agent.For)[0])
		}
	}
	return sortedSet(people)
}

// SoundIdentity reports whether text can name a person. A letter such as the
// Kelvin sign cannot, since a change of case turns it into somebody else's.
func SoundIdentity(text string) bool {
	return text != "" && len(text) <= 320 && text == strings.TrimSpace(text) && !strings.ContainsFunc(text, func(r rune) bool {
		return escape.Hidden(r) || unicode.IsControl(r) || r > unicode.MaxASCII && min(unicode.ToLower(r), unicode.ToUpper(r)) <= unicode.MaxASCII
	})
}

// identitiesAt returns what an approver's oidc says of one issuer; nil is the company's own.
func (f *File) identitiesAt(issuer *Issuer, approver string) []string {
	return slices.DeleteFunc(slices.Clone(f.Approvers[approver].OIDC), func(identity string) bool { return f.IssuerOf(identity) != issuer })
}

// namesColleagues reports whether an issuer's tokens name the company's people by other names, as CI does.
func (f *File) namesColleagues(issuer *Issuer) bool {
	profile := f.Profile(issuer)
	return !profile.Kind.SignsIn() && profile.Person != ""
}

// UnlinkedAt returns the issuer that named a person whom no approver's entry lists, if
// they could still be an approver: a CI login, for example. Otherwise it returns nil.
func (f *File) UnlinkedAt(person string) *Issuer {
	if issuer := f.IssuerOf(person); issuer != nil && f.namesColleagues(issuer) {
		if _, linked := f.Linked(person); !linked {
			return issuer
		}
	}
	return nil
}

// mayBe reports whether m could be that person, because m's entry does not say who m is at the person's issuer.
func (f *File) mayBe(m Member, person string) bool {
	issuer := f.UnlinkedAt(person)
	return issuer != nil && len(f.identitiesAt(issuer, m.Name)) == 0
}

var oidcIdentity = single(anyScalar, "an identity", func(s string) (string, string) {
	s = strings.TrimSpace(s)
	if !SoundIdentity(s) {
		return "", "type it again, without hidden characters"
	}
	return strings.ToLower(s), ""
})

func (c *checker) checkIdentities() {
	owners := map[string]string{}
	for name := range c.Approvers {
		owners[strings.ToLower(name)] = name
	}
	for _, name := range names(c.Approvers) {
		approver, path, own := c.Approvers[name], at("approvers", name), c.identitiesAt(nil, name)
		signsIn := c.SSO != nil && len(own) > 0 && !slices.Contains(own, noIdentity)
		switch {
		case c.damaged:
		case approver.Key == "" && !signsIn && approver.Slack == "":
			c.fail(path, fmt.Sprintf("this entry (%s) has no key", name), "add key:, or oidc: and an sso: section")
		case approver.Key == "" && approver.Recovery != "":
			c.fail(path, fmt.Sprintf("%q has a recovery code but no key to recover", name), "add key:, or remove recovery:")
		case slices.ContainsFunc(approver.OIDC, func(s string) bool { return saysNone(s) && len(c.identitiesAt(c.IssuerOf(s), name)) > 1 }):
			c.fail(path, fmt.Sprintf("%q has an identity and none", name), "remove one")
		}
		for _, identity := range approver.OIDC {
			if owner, taken := owners[identity]; taken && owner != name && !saysNone(identity) && identity != "" {
				c.fail(below(path, "oidc"), fmt.Sprintf("%q and %q have the same identity", owner, name), "list each person once, so that they count once")
			}
			owners[identity] = name
		}
	}
}

// checkKnownBy makes each approver say who they are at the company's issuer, which names people by claim.
func (c *checker) checkKnownBy(claim string, fits func(identity string) bool, otherwise string) {
	for _, name := range names(c.Approvers) {
		if !slices.ContainsFunc(c.identitiesAt(nil, name), func(s string) bool { return s == noIdentity || fits(s) }) {
			c.fail(at("approvers", name), fmt.Sprintf("%q %s", name, otherwise),
				fmt.Sprintf("add oidc: with their %s at the issuer, or oidc: none if they have no account there", claim))
		}
	}
}

// checkKnownAt makes each approver say who they are at an issuer that names colleagues.
func (c *checker) checkKnownAt(issuer *Issuer) {
	for _, name := range names(c.Approvers) {
		if len(c.identitiesAt(issuer, name)) == 0 {
			c.fail(at("approvers", name), fmt.Sprintf("%q could approve the calls of a job that they started at the issuer %q", name, issuer.Name),
				fmt.Sprintf("add %q to their oidc:, with their %s there, or %q if they have no account", issuer.Qualify("NAME"), c.Profile(issuer).Person, issuer.Qualify(noIdentity)))
		}
	}
}
