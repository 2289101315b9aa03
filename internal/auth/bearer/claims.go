package bearer

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
)

// clockSkew is how far an issuer's clock may be ahead. An expiry gets no grace.
const clockSkew = time.Minute

type claims map[string]jsontext.Value

// parseClaims refuses a name that comes twice, which two readers could read differently.
func parseClaims(payload []byte) (c claims) {
	if json.Unmarshal(payload, &c) != nil {
		return nil
	}
	return c
}

// get finds a claim by its name, or by a path such as realm_access.roles. Names may hold dots too.
func (c claims) get(name string) jsontext.Value {
	if value, ok := c[name]; ok && name != "" {
		return value
	}
	for i := len(name) - 1; i > 0; i-- {
		if outer, ok := c[name[:i]]; ok && name[i] == '.' {
			return parseClaims(outer).get(name[i+1:])
		}
	}
	return nil
}

func textOf(value jsontext.Value) string {
	if kind := value.Kind(); kind == '0' || kind == 't' || kind == 'f' {
		return string(value)
	}
	text, _ := wire.Unquote(value)
	return text
}

// text returns a claim that is one string, number or boolean, and "" for any other.
func (c claims) text(name string) string { return textOf(c.get(name)) }

// texts returns a claim that is one value or a list of them.
func (c claims) texts(name string) (texts []string) {
	values, err := wire.ParseArray(c.get(name))
	if err != nil {
		values = []jsontext.Value{c.get(name)}
	}
	for _, value := range values {
		if text := textOf(value); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

func (c claims) time(name string) (time.Time, bool) {
	seconds, err := strconv.ParseFloat(string(c[name]), 64)
	return time.Unix(int64(seconds), 0), err == nil && seconds >= 0 && seconds < 1<<40
}

// lifetime returns when a token that is valid now expires.
func (c claims) lifetime(now time.Time) (time.Time, *Refusal) {
	expiry, ok := c.time("exp")
	if !ok || !now.Before(expiry) {
		return expiry, Invalid("the token has expired, or has no expiry")
	}
	if start, ok := c.time("nbf"); c["nbf"] != nil && (!ok || start.After(now.Add(clockSkew))) {
		return expiry, Invalid("the token is not valid yet")
	}
	return expiry, nil
}

func (c claims) scopes() []string {
	return strings.Fields(strings.Join(slices.Concat(c.texts("scope"), c.texts("scp")), " "))
}

// forAccess tells an access token from whatever else its issuer signs. Many
// issuers do not mark theirs as RFC 9068 asks, but no ID token has scopes.
// A workload's token has the form of an ID token, less the marks of a sign-in.
func (c claims) forAccess(headerType string, kind config.IssuerKind) bool {
	switch strings.TrimPrefix(strings.ToLower(headerType), "application/") {
	case "at+jwt":
		return true
	case "jwt", "":
		marked := c["at_hash"] != nil || c["c_hash"] != nil || c["nonce"] != nil || c["events"] != nil ||
			c.text("token_use") == "id" || c["typ"] != nil && !strings.EqualFold(c.text("typ"), "Bearer")
		return !marked && (!kind.SignsIn() || len(c.scopes()) > 0)
	}
	return false
}

// callerAt returns who a token with a good signature and lifetime is under one of the policy's issuers.
func (c claims) callerAt(file *config.File, issuer *config.Issuer, headerType string) (*Caller, *Refusal) {
	profile := file.Profile(issuer)
	if !c.forAccess(headerType, profile.Kind) {
		return nil, Invalid("the token is not an access token")
	}
	if c["cnf"] != nil {
		return nil, Invalid("the token is bound to a key, and this gateway takes only bearer tokens")
	}
	for _, name := range slices.Sorted(maps.Keys(issuer.Require)) {
		if !slices.ContainsFunc(c.texts(name), func(value string) bool {
			return slices.ContainsFunc(issuer.Require[name], func(glob string) bool { return config.Match(glob, value) })
		}) {
			return nil, Invalid("the token's " + name + " is not one that the policy requires")
		}
	}
	granted := c.scopes()
	if slices.ContainsFunc(issuer.Scopes, func(scope string) bool { return !slices.Contains(granted, scope) }) {
		return nil, &Refusal{Status: http.StatusForbidden, Reason: "the token needs the scopes " + strings.Join(issuer.Scopes, " "), code: "insufficient_scope", scopes: issuer.Scopes}
	}

	caller := &Caller{Pipeline: c.pipeline(profile.Kind), issuer: issuer.URL}
	var noAgent, noPerson, noGroups *Refusal
	caller.Agent, noAgent = c.agent(issuer, profile)
	caller.For, noPerson = c.person(file, issuer, profile, caller.Agent)
	caller.Groups, noGroups = c.groups(file, issuer, profile)
	if refusal := cmp.Or(noAgent, noPerson, noGroups); refusal != nil {
		return nil, refusal
	}
	if run := c.text(profile.Run); run != "" { // with its requester, so that nobody can name another's run
		caller.Run = fmt.Sprintf("%.10x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", caller.Agent, caller.For, run)))
	}
	return caller, nil
}

func (c claims) agent(issuer *config.Issuer, profile config.Profile) (string, *Refusal) {
	for _, claim := range profile.Agent {
		if name := c.text(claim); config.SoundIdentity(name) {
			return issuer.Qualify(name), nil
		}
	}
	return "", Invalid("the token names no agent in its " + profile.Agent[0])
}

func (c claims) person(file *config.File, issuer *config.Issuer, profile config.Profile, agent string) (string, *Refusal) {
	if profile.Person == "" {
		return cmp.Or(file.Agents[agent].For, agent), nil // an agent that the policy gives nobody acts for itself
	}
	identity := c.text(profile.Person)
	if !config.SoundIdentity(identity) {
		return "", Invalid("the token names no person in its " + profile.Person)
	}
	if profile.Person == config.EmailClaim && c.text("email_verified") != "true" {
		return "", Invalid("the token does not say that its email is verified")
	}
	person, ok := file.PersonAt(issuer, identity)
	if !ok {
		return "", Invalid("the token's " + profile.Person + " is somebody else's name in the policy")
	}
	return person, nil
}

func (c claims) groups(file *config.File, issuer *config.Issuer, profile config.Profile) ([]string, *Refusal) {
	// A rule that denies a group must not be passed by belonging to too many.
	if profile.Groups != "" && (c.get("_claim_names."+profile.Groups) != nil || c.text("hasgroups") == "true") {
		return nil, Invalid("the issuer left the groups out of the token; have it send only those assigned to this gateway")
	}
	var groups []string
	for _, group := range c.texts(profile.Groups) {
		if profile.Kind != config.People {
			groups = append(groups, issuer.Qualify(group))
		} else if file.IssuerOf(group) == nil || file.IssuerOf(group).URL == issuer.URL {
			groups = append(groups, group)
		}
	}
	slices.Sort(groups)
	return slices.Clip(slices.Compact(groups)), nil
}
