package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// SSO says how people sign in to the inbox, and which of the issuer's groups give which role.
type SSO struct {
	Issuer       string   `json:"issuer"`
	ClientID     string   `json:"client_id"`
	ClientSecret string   `json:"client_secret,omitempty"` // a reference; empty for a public client
	Scopes       []string `json:"scopes,omitempty"`        // beside openid and email
	PersonClaim  string   `json:"person_claim,omitempty"`  // see Claims
	GroupsClaim  string   `json:"groups_claim,omitempty"`
	Session      Duration `json:"session,omitzero"` // see SessionLife
	MaxAge       Duration `json:"max_age,omitzero"` // how long ago the issuer may last have checked who it is

	Require map[string][]string `json:"require,omitempty"` // each claim must match one of its globs

	Approvers []string `json:"approvers,omitempty"` // demands may name these groups
	Auditors  []string `json:"auditors,omitempty"`
	Admins    []string `json:"admins,omitempty"`
}

// EmailClaim names a person only if the issuer says that it has verified the address.
const EmailClaim = "email"

// Claims returns the names of the claims that say who somebody is, and their groups.
func (s *SSO) Claims() (person, groups string) {
	person, groups = ProviderOf(s.Issuer).defaultClaims()
	return cmp.Or(s.PersonClaim, person), cmp.Or(s.GroupsClaim, groups)
}

// UsesGroups reports whether any of the issuer's groups gives a role.
func (s *SSO) UsesGroups() bool { return len(s.Approvers)+len(s.Auditors)+len(s.Admins) > 0 }

// SessionLife returns how long a sign-in lasts, and so how old its groups can be.
func (s *SSO) SessionLife() time.Duration { return cmp.Or(time.Duration(s.Session), time.Hour) }

// Named returns those of an issuer's groups that give a role, sorted.
func (s *SSO) Named(groups []string) []string {
	return sortedSet(common(slices.Concat(s.Approvers, s.Auditors, s.Admins), groups))
}

func common(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(s string) bool { return !slices.Contains(b, s) })
}

var ssoShape = object(func(k *keys, s *SSO) {
	field(k, "issuer", "The OpenID Connect issuer's address, exactly as its tokens spell it.", text, &s.Issuer)
	field(k, "client_id", "The inbox's client id at the issuer.", text, &s.ClientID)
	field(k, "client_secret", "A reference to the client's secret. Leave it out for a public client.",
		secret, &s.ClientSecret)
	field(k, "scopes", "The scopes to ask for besides `openid` and `email`. Some issuers need `groups`.",
		textSet, &s.Scopes)
	field(k, "person_claim", "The claim that says who somebody is. An email counts only if it is verified. Any "+
		"other claim must be unique, and users must not be able to edit it. Default: `email`, or `oid` at Entra.",
		text, &s.PersonClaim)
	field(k, "groups_claim",
		"The claim that lists their groups. It may be a path, such as `realm_access.roles`. Default: `groups`.",
		text, &s.GroupsClaim)
	field(k, "require", "The claims that an account must have, each with the values or globs that are accepted.",
		byName(filled(textSet)), &s.Require)
	field(k, "session", "How long a sign-in lasts. Default: `1h`.", duration, &s.Session)
	field(k, "max_age", "The issuer must have authenticated the person within this time, and say so in `auth_time`.",
		duration, &s.MaxAge)
	field(k, "approvers",
		"The issuer's groups whose members are approvers. You can name these groups wherever you list approvers.",
		textSet, &s.Approvers)
	field(k, "auditors", "The groups whose members may see every call, but decide nothing.", textSet, &s.Auditors)
	field(k, "admins", "The groups whose members may trust servers, accept tool definitions and freeze.",
		textSet, &s.Admins)
}).requiring("issuer", "client_id")

// ssoApprovers returns the issuer's groups whose members are approvers.
func (f *File) ssoApprovers() []string {
	if f.SSO == nil {
		return nil
	}
	return f.SSO.Approvers
}

func (c *checker) checkSSO() {
	c.checkIdentities()
	if c.SSO == nil || c.damaged {
		return
	}
	if !isIssuerURL(c.SSO.Issuer) || strings.ContainsAny(c.SSO.Issuer, "?#") {
		c.fail(at("sso", "issuer"), "the issuer must be an https:// address", issuerFix)
	}
	if slices.ContainsFunc(c.SSO.Approvers, func(group string) bool { return strings.EqualFold(group, Operator) }) {
		c.fail(at("sso", "approvers"), `"operator" stands for the person for whom an agent acts`, "use another group")
	}
	c.checkSSOProvider()
	if len(c.SSO.Approvers) == 0 {
		return
	}
	// People are let in by group. Whoever else the file names could come in
	// that way too, as a second person, unless it says who they are.
	claim, _ := c.SSO.Claims()
	provider := ProviderOf(c.SSO.Issuer)
	fits := func(identity string) bool { return provider.canHold(provider.inAccessToken(claim), identity) }
	c.checkKnownBy(claim, fits, "could also sign in through a group, and would then count as a second person")
	for _, name := range names(c.Agents) {
		person := c.Agents[name].For
		known := slices.ContainsFunc(names(c.Approvers), func(approver string) bool { return c.Same(approver, person) })
		if person != "" && !known && !fits(person) {
			c.fail(at("agents", name, "for"), fmt.Sprintf("%q could sign in through a group and approve their own agent's calls", person),
				fmt.Sprintf("write their %s at the issuer, or an approver's name", claim))
		}
	}
}
