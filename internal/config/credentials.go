package config

import (
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// Credentials are what a server reads, stages and writes with.
type Credentials struct {
	Read  *Credential `json:"read,omitzero"`
	Stage *Credential `json:"stage,omitzero"` // nil falls back to Read
	Write *Credential `json:"write,omitzero"`
}

// A Credential names one provider, and says how its values reach the server.
type Credential struct {
	Secret      string       `json:"secret,omitempty"` // a reference
	Command     []string     `json:"command,omitempty"`
	GitHelper   string       `json:"git_helper,omitempty"` // the address that git's helpers know it by
	Vault       *Vault       `json:"vault,omitzero"`
	Exchange    *Exchange    `json:"exchange,omitzero"`
	GitHubApp   *GitHubApp   `json:"github_app,omitzero"`
	ChangeToken *ChangeToken `json:"change_token,omitzero"`
	Kubeconfig  *Kubeconfig  `json:"kubeconfig,omitzero"`

	// Each value is a template, in which {token} or another {field} of the lease is filled in.
	Env     map[string]string `json:"env,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

var credentialsShape = object(func(k *keys, c *Credentials) {
	field(k, "read",
		"The credential for reads, previews and listing tools. Default: the server's own `env`, `headers` or login.",
		pointer(credentialShape), &c.Read)
	field(k, "stage", "The credential for calls of the class `stage`. Default: the one for reads.",
		pointer(credentialShape), &c.Stage)
	field(k, "write", "The credential for writes. It is obtained for one call at a time, once that call is allowed. "+
		"Default: the one for reads.", pointer(credentialShape), &c.Write)
})

var credentialShape = object(func(k *keys, c *Credential) {
	field(k, "secret", "A reference to a long-lived secret.", secret, &c.Secret)
	field(k, "command", "A program that prints a credential, and its arguments.", commandShape, &c.Command)
	field(k, "git_helper", "An address whose password git's own credential helper has.", gitAddress, &c.GitHelper)
	field(k, "vault", "Gets a short-lived secret from Vault or OpenBao.", pointer(vaultShape), &c.Vault)
	field(k, "exchange", "Exchanges the caller's own OAuth token for one that the server accepts.",
		pointer(exchangeShape), &c.Exchange)
	field(k, "github_app", "Gets a GitHub App's token for the repository that the call names.",
		pointer(gitHubAppShape), &c.GitHubApp)
	field(k, "change_token", "Uses a token that writehold signs for this one call. It cannot be the `read` "+
		"credential. See change-tokens.md.", pointer(changeTokenShape), &c.ChangeToken)
	field(k, "kubeconfig", "Uses the credential of a context in a kubeconfig file.",
		pointer(kubeconfigShape), &c.Kubeconfig)
	field(k, "env", "The variables in which a program gets the credential, such as `TOKEN: \"{token}\"`. A server "+
		"with a `command` needs this.", byName(verbatim), &c.Env)
	field(k, "headers",
		"The headers in which an HTTP server gets the credential. Default: `Authorization: \"Bearer {token}\"`.",
		byName(verbatim), &c.Headers)
})

var gitAddress = passing(anyString, "an address", "write it like https://git.example.com", func(s string) bool {
	_, err := WebURL(s)
	return err == nil
})

// The uses of a credential, which are also its key.
const (
	UseRead  = "read"
	UseStage = "stage"
	UseWrite = "write"
)

// All yields the credentials that are set, by use.
func (c Credentials) All() iter.Seq2[string, *Credential] {
	return func(yield func(string, *Credential) bool) {
		uses := [...]string{UseRead, UseStage, UseWrite}
		for i, credential := range [...]*Credential{c.Read, c.Stage, c.Write} {
			if credential != nil && !yield(uses[i], credential) {
				return
			}
		}
	}
}

// HasCredentials reports whether any server has one.
func (f *File) HasCredentials() bool {
	for _, server := range f.Servers {
		if server.Credentials != (Credentials{}) {
			return true
		}
	}
	return false
}

// PerRequester reports whether reads carry the caller's own authority, so that
// no connection can be shared.
func (c Credentials) PerRequester() bool { return c.Read != nil && c.Read.Exchange != nil }

// Provider returns c without the ways in which it is delivered.
func (c Credential) Provider() Credential {
	c.Env, c.Headers = nil, nil
	return c
}

// References returns those in the settings of c's provider.
func (c Credential) References() (found []string) {
	text, _ := json.Marshal(c.Provider(), json.Deterministic(true)) // it was read from YAML
	for _, quoted := range References(string(text)) {
		plain, _ := jsontext.AppendUnquote(nil, `"`+quoted+`"`)
		found = append(found, string(plain))
	}
	return found
}

// Templates returns the headers, or for a program the variables, that c is delivered in.
func (c Credential) Templates(remote bool) map[string]string {
	switch {
	case remote && len(c.Headers) > 0:
		return c.Headers
	case remote && len(c.Env) > 0, len(c.Headers) > 0:
		return nil // it was written for the other kind of server
	case len(c.Env) > 0:
		return c.Env
	case remote && c.ChangeToken == nil:
		return map[string]string{"Authorization": "Bearer {token}"}
	}
	return nil
}

// TemplateField matches a {field} of a template.
var TemplateField = lazyregexp.Compile(`\{[A-Za-z_][\w-]*\}`)
