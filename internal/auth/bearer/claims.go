package bearer

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/auth/claims"
	"github.com/writehold/writehold/internal/config"
)

// clockSkew is how far an issuer's clock may be ahead. An expiry gets no grace.
const clockSkew = time.Minute

// lifetime returns when a token that is valid now expires.
func lifetime(c claims.Set, now time.Time) (time.Time, *Refusal) {
	expiry, ok := c.Time("exp")
	if !ok || !now.Before(expiry) {
		return expiry, Invalid("the token has expired, or has no expiry")
	}
	if start, ok := c.Time("nbf"); c["nbf"] != nil && (!ok || start.After(now.Add(clockSkew))) {
		return expiry, Invalid("the token is not valid yet")
	}
	return expiry, nil
}

func scopesOf(c claims.Set) []string {
	return strings.Fields(strings.Join(slices.Concat(c.Texts("scope"), c.Texts("scp")), " "))
}

// forAccess tells an access token from whatever else its issuer signs. Many
// issuers do not mark theirs as RFC 9068 asks, but no ID token has scopes.
// A workload's token has the form of an ID token, less the marks of a sign-in.
func forAccess(c claims.Set, headerType string, kind config.IssuerKind) bool {
	switch strings.TrimPrefix(strings.ToLower(headerType), "application/") {
	case "at+jwt":
		return true
	case "jwt", "":
		saysBearer := strings.EqualFold(c.Text("typ"), "Bearer") // Keycloak's do, and some of them have a nonce
		marked := c["at_hash"] != nil || c["c_hash"] != nil || c["events"] != nil || c.Text("token_use") == "id" ||
			(c["nonce"] != nil || c["typ"] != nil) && !saysBearer
		return !marked && (!kind.SignsIn() || len(scopesOf(c)) > 0)
	}
	return false
}

// callerAt returns who a token with a good signature and lifetime is under one of the policy's issuers.
func callerAt(c claims.Set, file *config.File, issuer *config.Issuer, headerType string) (*Caller, *Refusal) {
	profile := file.Profile(issuer)
	if refusal := checkHolder(c, issuer, profile); refusal != nil {
		return nil, refusal
	}
	if !forAccess(c, headerType, profile.Kind) {
		return nil, Invalid("the token is not an access token")
	}
	if c["cnf"] != nil {
		return nil, Invalid("the token is bound to a key, and this gateway takes only bearer tokens")
	}
	if name := c.Unmet(issuer.Require); name != "" {
		return nil, Invalid("the token's " + name + " is not one that the policy requires")
	}
	if slices.ContainsFunc(issuer.Scopes, func(scope string) bool { return !hasScope(c, issuer, scope) }) {
		ask := scopesToAsk(issuer, profile.Kind)
		return nil, &Refusal{
			Status: http.StatusForbidden, Reason: "the token needs the scopes " + strings.Join(ask, " "),
			code: "insufficient_scope", scopes: ask,
		}
	}

	caller := &Caller{Pipeline: pipelineOf(c, profile.Kind), issuer: issuer.URL}
	var noAgent, noPerson, noGroups *Refusal
	caller.Agent, noAgent = agentOf(c, issuer, profile)
	caller.For, noPerson = personOf(c, file, issuer, profile, caller.Agent)
	caller.Groups, noGroups = groupsOf(c, file, issuer, profile)
	if refusal := cmp.Or(noAgent, noPerson, noGroups); refusal != nil {
		return nil, refusal
	}
	if run := c.Text(profile.Run); run != "" { // with its requester, so that nobody can name another's run
		caller.Run = fmt.Sprintf("%.10x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", caller.Agent, caller.For, run)))
	}
	return caller, nil
}

func agentOf(c claims.Set, issuer *config.Issuer, profile config.Profile) (string, *Refusal) {
	for _, claim := range profile.Agent {
		if name := c.Text(claim); config.SoundIdentity(name) {
			return issuer.Qualify(name), nil
		}
	}
	return "", Invalid("the token names no agent in its " + profile.Agent[0])
}

func personOf(
	c claims.Set, file *config.File, issuer *config.Issuer, profile config.Profile, agent string,
) (string, *Refusal) {
	if profile.Person == "" {
		return cmp.Or(file.Agents[agent].For, agent), nil // an agent that the policy gives nobody acts for itself
	}
	identity, err := c.Person(issuer.URL, profile.Person)
	if err != nil {
		return "", Invalid(err.Error())
	}
	person, ok := file.PersonAt(issuer, identity)
	if !ok {
		return "", Invalid("the token's " + profile.Person + " is somebody else's name in the policy")
	}
	return person, nil
}

func groupsOf(c claims.Set, file *config.File, issuer *config.Issuer, profile config.Profile) ([]string, *Refusal) {
	listed, err := c.Groups(profile.Groups)
	if err != nil {
		return nil, Invalid(err.Error())
	}
	var groups []string
	for _, group := range listed {
		if profile.Kind != config.People {
			groups = append(groups, issuer.Qualify(group))
		} else if file.IssuerOf(group) == nil || file.IssuerOf(group).URL == issuer.URL {
			groups = append(groups, group)
		}
	}
	slices.Sort(groups)
	return slices.Clip(slices.Compact(groups)), nil
}
