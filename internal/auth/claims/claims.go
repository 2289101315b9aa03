// Package claims reads what an issuer says of somebody. A sign-in and an agent's token are
// both read here, so that a person has the same name and groups in each.
package claims

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A Set is the claims of one token.
type Set map[string]jsontext.Value

// Parse returns nil for anything but a JSON object. It refuses a name that comes twice, which two
// readers could read differently.
func Parse(payload []byte) (c Set) {
	if json.Unmarshal(payload, &c) != nil {
		return nil
	}
	return c
}

// get finds a claim by its name, or by a path such as realm_access.roles. Names may hold dots too.
func (c Set) get(name string) jsontext.Value {
	if value, ok := c[name]; ok && name != "" {
		return value
	}
	for i := len(name) - 1; i > 0; i-- {
		if outer, ok := c[name[:i]]; ok && name[i] == '.' {
			return Parse(outer).get(name[i+1:])
		}
	}
	return nil
}

// Has reports whether a claim is there, and is not null.
func (c Set) Has(name string) bool {
	value := c.get(name)
	return value != nil && value.Kind() != 'n'
}

func textOf(value jsontext.Value) string {
	if kind := value.Kind(); kind == '0' || kind == 't' || kind == 'f' {
		return string(value)
	}
	text, _ := wire.Unquote(value)
	return text
}

// Text returns a claim that is one string, number or boolean, and "" for any other.
func (c Set) Text(name string) string { return textOf(c.get(name)) }

// Texts returns a claim that is one value or a list of them.
func (c Set) Texts(name string) (texts []string) {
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

// Time returns a claim that is a number of seconds since 1970.
func (c Set) Time(name string) (time.Time, bool) {
	seconds, err := strconv.ParseFloat(string(c[name]), 64)
	return time.Unix(int64(seconds), 0), err == nil && seconds >= 0 && seconds < 1<<40
}

// Unmet returns the first claim that matches none of the globs which are required of it, or "".
func (c Set) Unmet(require map[string][]string) string {
	for _, name := range slices.Sorted(maps.Keys(require)) {
		if !slices.ContainsFunc(c.Texts(name), func(value string) bool {
			return slices.ContainsFunc(require[name], func(glob string) bool { return config.Match(glob, value) })
		}) {
			return name
		}
	}
	return ""
}

// EmailVerified is the claim by which an issuer vouches for the email claim.
const EmailVerified = "email_verified"

// Person returns the claim that names somebody, unless they or a stranger could have chosen its value.
func (c Set) Person(issuer, claim string) (string, error) {
	identity, provider := c.Text(claim), config.ProviderOf(issuer)
	address := claim == config.EmailClaim
	switch {
	case !config.SoundIdentity(identity):
		return "", errors.New("the issuer names no person in the claim " + claim +
			"; an admin can have it send that claim, or set person_claim")
	case address && provider == config.Entra:
		if verified := c.Text("xms_edov"); verified != "true" && verified != "1" {
			return "", errors.New("anybody's tenant can give an account this email at Entra; " +
				"an admin can add the optional claim xms_edov there, or set person_claim: oid")
		}
	case address && c.Text(EmailVerified) != "true":
		return "", errors.New("the issuer has not verified this account's email address, or does not say so; " +
			"have it verified there, or an admin can set person_claim")
	case address && provider == config.Google && !c.Has("hd") && !googleIssues(identity):
		return "", errors.New("this is a private Google account, which keeps an address that its owner has lost; " +
			"sign in with your Workspace account, or an admin can set person_claim: sub")
	case provider == config.Entra && slices.Contains(entraSignInNames, claim) && c.entraGuest(issuer):
		return "", errors.New("another tenant chooses a guest's " + claim + "; an admin can set person_claim: oid")
	}
	return identity, nil
}

func googleIssues(address string) bool {
	address = strings.ToLower(address)
	return strings.HasSuffix(address, "@gmail.com") || strings.HasSuffix(address, ".gserviceaccount.com")
}

var entraSignInNames = []string{"upn", "preferred_username", "unique_name"}

func (c Set) entraGuest(issuer string) bool {
	return c.Text("acct") == "1" || c.Has("idp") && config.EntraTenant(c.Text("idp")) != config.EntraTenant(issuer)
}

// Groups returns the claim that lists somebody's groups. An issuer leaves out a list that is too long, and
// that must not pass for an empty one: a rule that denies a group would be passed by belonging to too many.
func (c Set) Groups(claim string) ([]string, error) {
	// Entra can be told to send groups as roles.
	ofGroups := claim == "groups" || claim != "" && !c.Has(claim)
	if c.Has("_claim_names."+claim) || ofGroups && (c.Has("_claim_names.groups") || c.Text("hasgroups") == "true") {
		return nil, errors.New("the issuer left the groups out, since this account is in too many; an admin can have " +
			"it send only those assigned to the application, or use app roles with groups_claim: roles")
	}
	return c.Texts(claim), nil
}
