package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// An Issuer signs tokens with which agents reach `serve`.
type Issuer struct {
	Name     string              `json:"name"` // begins the name of each of its agents; see Qualify
	URL      string              `json:"issuer"`
	Kind     IssuerKind          `json:"kind,omitempty"`     // as written; see Profile
	JWKSURL  string              `json:"jwks_url,omitempty"` // empty takes it from the issuer's metadata
	Audience []string            `json:"audience,omitempty"` // empty means the gateway's own address
	Scopes   []string            `json:"scopes,omitempty"`   // a token needs all of them
	Require  map[string][]string `json:"require,omitempty"`  // each claim must match one of its globs

	AgentClaim  string `json:"agent_claim,omitempty"`
	PersonClaim string `json:"person_claim,omitempty"`
	GroupsClaim string `json:"groups_claim,omitempty"`
	RunClaim    string `json:"run_claim,omitempty"`
}

// An IssuerKind says whom an issuer's tokens are given to.
type IssuerKind string

const (
	People   IssuerKind = "people" // the company's own, whose names and groups are the policy's
	Guests   IssuerKind = "guests" // anybody else's
	Workload IssuerKind = "workload"
	GitHub   IssuerKind = "github"
	GitLab   IssuerKind = "gitlab"
)

// SignsIn reports whether a person signs in to get such a token.
func (k IssuerKind) SignsIn() bool { return k == People || k == Guests }

// A Profile is how an issuer's tokens are read, with the defaults filled in.
type Profile struct {
	Kind                IssuerKind
	Agent               []string // the first of these claims that a token has
	Person, Groups, Run string   // empty if there is no such claim
}

// The claims that hold an account's number. Its login can be given up, and taken by somebody else.
const (
	gitHubAccount = "actor_id"
	gitLabAccount = "user_id"
)

// publicIssuers give a token with any audience to anybody who has an account.
var publicIssuers = map[string]IssuerKind{
	"https://token.actions.githubusercontent.com/": GitHub,
	"https://gitlab.com/":                          GitLab,
}

func (i *Issuer) publicKind() IssuerKind {
	for prefix, kind := range publicIssuers {
		if strings.HasPrefix(strings.ToLower(i.URL)+"/", prefix) {
			return kind
		}
	}
	return ""
}

// Profile returns how to read the tokens of one of the file's issuers.
func (f *File) Profile(i *Issuer) Profile {
	p := Profile{Kind: cmp.Or(i.Kind, i.publicKind(), People)}
	provider := ProviderOf(i.URL)
	switch p.Kind {
	case People, Guests:
		p.Agent, p.Run = []string{"client_id", "azp", "cid", "appid"}, "sid"
		p.Person, p.Groups = provider.defaultClaims()
		if p.Kind == People && f.SSO != nil {
			p.Person, p.Groups = f.SSO.Claims()
		}
	case Workload:
		p.Agent = []string{"sub"}
	case GitHub:
		p.Agent, p.Person, p.Run = []string{"repository"}, gitHubAccount, "run_id"
	case GitLab:
		p.Agent, p.Person, p.Run = []string{"project_path"}, gitLabAccount, "job_id"
	}
	if i.AgentClaim != "" {
		p.Agent = []string{i.AgentClaim}
	}
	p.Person, p.Groups, p.Run = cmp.Or(i.PersonClaim, p.Person), cmp.Or(i.GroupsClaim, p.Groups), cmp.Or(i.RunClaim, p.Run)
	if p.Kind == People && f.SSO != nil && p.Person == f.SSO.PersonClaim {
		p.Person = provider.inAccessToken(p.Person)
	}
	return p
}

// Qualify returns a name that no other issuer, and no agent with a token of its own, can have.
func (i *Issuer) Qualify(name string) string { return i.Name + ":" + name }

// IssuerOf returns the issuer that qualified a name, or nil.
func (f *File) IssuerOf(name string) *Issuer {
	prefix, _, qualified := strings.Cut(name, ":")
	for n := range f.Issuers {
		if qualified && strings.EqualFold(f.Issuers[n].Name, prefix) {
			return &f.Issuers[n]
		}
	}
	return nil
}

// PersonAt is Person for an identity in a token of i. It is false if the name
// would be that of an approver who does not list the identity, or of another issuer's person.
func (f *File) PersonAt(i *Issuer, identity string) (string, bool) {
	if f.Profile(i).Kind != People {
		identity = i.Qualify(identity)
	} else if f.IssuerOf(identity) != nil {
		return "", false
	}
	_, linked := f.Linked(identity)
	taken := slices.ContainsFunc(names(f.Approvers), func(name string) bool { return strings.EqualFold(name, identity) })
	return f.Person(identity), linked || !taken
}

var issuerShape = object(func(k *keys, i *Issuer) {
	field(k, "name", "A short name that begins the names of its agents, as in `corp:editor`. It may have up to 64 "+
		"letters, digits, `-` and `_`.", issuerName, &i.Name)
	field(k, "issuer", "The issuer's address, exactly as its tokens spell `iss`.", issuerURL, &i.URL)
	field(k, "kind", "Who gets the issuer's tokens. GitHub's and gitlab.com's issuers are recognised by their "+
		"addresses. Default: `people`.", oneOf(People, Guests, Workload, GitHub, GitLab), &i.Kind)
	field(k, "jwks_url", "The address of the issuer's keys. Default: from its metadata.", issuerURL, &i.JWKSURL)
	field(k, "audience", "A token must have one of these audiences. Default: the gateway's public URL.",
		filled(textSet), &i.Audience)
	field(k, "scopes", "A token must have all of these scopes.", set(scopeName), &i.Scopes)
	field(k, "require", "The claims that a token must have, each with the values or globs that are accepted.",
		byName(filled(textSet)), &i.Require)
	field(k, "agent_claim", "The claim that names the agent. Each of the claim keys may be a path, such as "+
		"`realm_access.roles`. Default: depends on `kind`.", text, &i.AgentClaim)
	field(k, "person_claim", "The claim that names the person for whom the agent acts. Default: depends on `kind`.",
		text, &i.PersonClaim)
	field(k, "groups_claim", "The claim that lists that person's groups. Default: depends on `kind`.",
		text, &i.GroupsClaim)
	field(k, "run_claim", "The claim that names the job or session. Default: depends on `kind`.", text, &i.RunClaim)
}).requiring("name", "issuer")

var issuerName = single(anyScalar, "a short name", func(s string) (string, string) {
	s = strings.ToLower(s)
	if strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" || len(s) > 64 {
		return "", "use letters, digits, - and _, up to 64"
	}
	return s, ""
})

// A scope stands between quotes in a header (RFC 6749, section 3.3).
var scopeName = passing(anyScalar, "one scope", "write several as a list in [ ]", func(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' })
})

func (c *checker) checkIssuers() {
	if c.damaged {
		return
	}
	var home *Issuer
	for n := range c.Issuers {
		i := &c.Issuers[n]
		path, profile := at("issuers", i.Name), c.Profile(i)
		if c.IssuerOf(i.Qualify("")) != i {
			c.fail(path, fmt.Sprintf("two issuers are named %q", i.Name), "rename one")
		}
		if c.SSO != nil && slices.Contains(i.Audience, c.SSO.ClientID) {
			c.fail(below(path, "audience"), "this is the audience of the inbox's ID tokens", "register the gateway as an API with an audience of its own")
		}
		c.checkRequired(path, i, profile.Kind)
		c.checkIssuerProvider(path, i, profile)
		switch {
		case c.namesColleagues(i):
			c.checkKnownAt(i)
			c.checkNumbered(i, profile)
		case profile.Kind != People:
		case home == nil:
			home = i
			c.checkOwnPeople(path, ProviderOf(i.URL), profile)
		case !sameDirectory(home.URL, i.URL) || c.Profile(home).Person != profile.Person:
			c.fail(path, fmt.Sprintf("issuers %q and %q could each speak for the other's people", home.Name, i.Name), "give one of them kind: guests or kind: workload")
		}
	}
	for _, name := range names(c.Agents) {
		if i := c.IssuerOf(name); i != nil && c.Agents[name].Token != "" {
			c.fail(at("agents", name), fmt.Sprintf("%q is the name of an agent of the issuer %q", name, i.Name), "remove its token, or rename it")
		}
	}
}

// checkNumbered refuses a login where tokens hold a number: it would match
// none, and its owner could approve the calls of their own jobs.
func (c *checker) checkNumbered(i *Issuer, profile Profile) {
	if !(profile.Kind == GitHub && profile.Person == gitHubAccount || profile.Kind == GitLab && profile.Person == gitLabAccount) {
		return
	}
	for _, name := range names(c.Approvers) {
		for _, identity := range c.identitiesAt(i, name) {
			if _, account, _ := strings.Cut(identity, ":"); !saysNone(identity) && !onlyDigits(account) {
				c.fail(at("approvers", name, "oidc"), fmt.Sprintf("%q is no %s, so %q could approve the calls of a job that they started", identity, profile.Person, name),
					fmt.Sprintf("write their account's number, as in %q", i.Qualify("583231")))
			}
		}
	}
}

// checkOwnPeople makes sure that whoever a token names is known again when they come to approve.
func (c *checker) checkOwnPeople(path []string, provider IdentityProvider, profile Profile) {
	if len(c.ssoApprovers()) > 0 {
		if claim, _ := c.SSO.Claims(); provider.inAccessToken(claim) != profile.Person {
			c.fail(below(path, "person_claim"), fmt.Sprintf("the inbox knows people by %s, so they could approve their own agents' calls", claim), "use the same person_claim here and under sso")
		}
		return // checkSSO does the rest
	}
	fits := func(identity string) bool { return provider.canHold(profile.Person, identity) }
	c.checkKnownBy(profile.Person, fits, "could approve the calls of an agent that has their own token")
}

// checkRequired keeps out strangers, who can ask a shared issuer for a token with our audience.
func (c *checker) checkRequired(path []string, i *Issuer, kind IssuerKind) {
	narrows := func(claim string, beforeGlob string) bool {
		return len(i.Require[claim]) > 0 && !slices.ContainsFunc(i.Require[claim], func(value string) bool {
			glob := strings.IndexAny(value, "*?")
			return glob >= 0 && !strings.ContainsAny(value[:glob], beforeGlob)
		})
	}
	// An owner is named whole, so a glob may only follow the slash after it.
	// The sub claim is not enough, since any repository can choose what goes into its own.
	owned := func(claims ...string) bool {
		return slices.ContainsFunc(claims, func(claim string) bool { return narrows(claim, "/") })
	}
	switch public := i.publicKind(); {
	case public != "" && kind != public:
		c.fail(below(path, "kind"), "anybody can get a token from this issuer", fmt.Sprintf("write kind: %s", public))
	case kind == GitHub && !owned("repository_owner_id", "repository_id", "enterprise_id", "repository_owner", "repository"):
		c.fail(path, "a job in a stranger's repository could sign in", "add require: with your repository_owner_id or repository_id")
	case kind == GitLab && !owned("namespace_id", "project_id", "namespace_path", "project_path"):
		c.fail(path, "a job in a stranger's project could sign in", "add require: with your namespace_id or project_id")
	case kind == Workload && ProviderOf(i.URL) != Google && !slices.ContainsFunc(names(i.Require), func(claim string) bool { return narrows(claim, "/:-") }):
		c.fail(path, "every workload of this issuer could sign in", "add require: with the sub or client_id of yours")
	}
}
