package bearer

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/config"
)

// MetadataPath, followed by an endpoint's path, is where its description is (RFC 9728).
const MetadataPath = "/.well-known/oauth-protected-resource"

// A Resource is the gateway's address as agents know it: scheme and host, with
// no slash. It never comes from a request, whose sender could name another gateway.
type Resource string

// endpoint returns the path of a server's endpoint, or for "" of the merged one.
func endpoint(server string) string {
	return strings.TrimSuffix("/mcp/"+url.PathEscape(server), "/")
}

// takes reports whether a token for audience is good at a server's endpoint.
func (r Resource) takes(audience, server string) bool {
	if r == "" || len(audience) < len(r) || !strings.EqualFold(audience[:len(r)], string(r)) {
		return false
	}
	path := strings.TrimSuffix(audience[len(r):], "/")
	return path == "" || path == endpoint("") || path == endpoint(server)
}

// Metadata tells a host where to get a token.
type Metadata struct {
	Resource string   `json:"resource"`
	Issuers  []string `json:"authorization_servers"`
	Scopes   []string `json:"scopes_supported,omitempty"` // of the first issuer, which is the one that hosts use
	Methods  []string `json:"bearer_methods_supported"`
}

// Describe returns an endpoint's metadata, or nil if a host can ask none of the
// file's issuers for a token. It does not tell whether the server exists.
func (r Resource) Describe(file *config.File, server string) *Metadata {
	m := &Metadata{Resource: string(r) + endpoint(server), Methods: []string{"header"}}
	for _, kind := range []config.IssuerKind{config.People, config.Guests, config.Workload} {
		for _, issuer := range file.Issuers {
			if file.Profile(&issuer).Kind != kind || slices.Contains(m.Issuers, issuer.URL) {
				continue
			}
			m.Issuers = append(m.Issuers, issuer.URL)
			if len(m.Issuers) == 1 {
				m.Scopes = scopesToAsk(&issuer, kind)
			}
		}
	}
	if r == "" || m.Issuers == nil {
		return nil
	}
	return m
}

// A Refusal is why a request is not let in. Nothing in it comes from the token.
type Refusal struct {
	Status    int
	Reason    string
	Challenge string // for WWW-Authenticate; see Resource.Challenge

	code   string   // of RFC 6750; empty if there was no token
	scopes []string // that the token needs

	otherHolder bool // another entry for the same issuer would give a better reason
}

// Missing refuses a request without a token.
func Missing() *Refusal {
	return &Refusal{Status: http.StatusUnauthorized, Reason: "send an agent's token as Authorization: Bearer TOKEN"}
}

// Invalid refuses a token.
func Invalid(reason string) *Refusal {
	return &Refusal{Status: http.StatusUnauthorized, Reason: reason, code: "invalid_token"}
}

// Unavailable is for a token that cannot be judged now. A 401 would send its host to sign in again.
func Unavailable(reason string) *Refusal {
	return &Refusal{Status: http.StatusServiceUnavailable, Reason: reason}
}

// Realm begins every challenge, and is how init tells a gateway that it cannot sign in to.
const Realm = `Bearer realm="writehold"`

// Challenge completes a refusal at a server's endpoint with what its host should do next.
func (r Resource) Challenge(refusal *Refusal, file *config.File, server string) *Refusal {
	if refusal.Status == http.StatusServiceUnavailable {
		return refusal
	}
	refusal.Challenge = Realm
	add := func(name, value string) {
		if value != "" {
			refusal.Challenge += ", " + name + `="` + value + `"`
		}
	}
	add("error", refusal.code)
	if m := r.Describe(file, server); m != nil {
		add("resource_metadata", string(r)+MetadataPath+endpoint(server))
		if refusal.scopes == nil {
			refusal.scopes = m.Scopes
		}
	}
	add("scope", strings.Join(refusal.scopes, " "))
	return refusal
}
