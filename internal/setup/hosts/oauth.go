package hosts

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/setup/hosts/splice"
)

// OAuth is how the host was told to sign in to a remote server. Once the entry
// is wrapped it is writehold that signs in, so these belong in the policy.
type OAuth struct {
	config.OAuth
	Lost []string // the settings that config.OAuth has no place for, a plain-text client secret among them
}

// oauthKeys leave an entry when it is wrapped: some hosts refuse them on a local one.
var oauthKeys = []string{
	"oauth", "auth", "scopes", "oauth_resource", "authProviderType", "targetAudience", "targetServiceAccount",
	"oauthClientId", "oauthClientSecret", "oauthResource", "oauthScopes",
}

func (e *Entry) readOAuth() {
	e.OAuth = nil
	if e.outer.transport == Stdio {
		return
	}
	for _, key := range oauthKeys {
		node := e.node.Get(key)
		settings := node.Members()
		if node.Kind() != splice.Object && node.Kind() != splice.Null && node.Text() != "false" {
			settings = append(settings, node)
		}
		for _, setting := range settings {
			if e.OAuth == nil {
				e.OAuth = &OAuth{}
			}
			if !e.carry(setting) {
				e.OAuth.Lost = append(e.OAuth.Lost, setting.Name)
			}
		}
	}
	// Claude Code's clients are registered with this redirect, and an issuer takes no other spelling.
	if o := e.OAuth; o != nil && e.File.Host == ClaudeCode && (o.ClientID != "" || o.RedirectPort != 0) {
		o.RedirectURI = cmp.Or(o.RedirectURI, "http://localhost/callback")
	}
}

// carry puts one setting in e.OAuth, and reports whether it has a place there.
func (e *Entry) carry(setting *splice.Node) bool {
	to, text := &e.OAuth.OAuth, setting.Text()
	variables := e.File.Host.variables(text)
	switch strings.TrimPrefix(strings.ToLower(strings.ReplaceAll(setting.Name, "_", "")), "oauth") {
	case "enabled":
		return true
	case "clientid":
		if len(variables) == 0 {
			to.ClientID = text
		}
		return to.ClientID != ""
	case "clientsecret":
		if len(variables) == 0 {
			e.Secrets = append(e.Secrets, Secret{Place: "oauth", Masked: mask(text)})
		} else if v := variables[0]; v.source == "env" && v.span == (span{0, len(text)}) {
			to.ClientSecret = "${env:" + v.name + "}"
		}
		return to.ClientSecret != ""
	case "callbackport":
		to.RedirectPort, _ = strconv.Atoi(text)
		return to.RedirectPort != 0
	case "redirecturi":
		if _, err := config.LoopbackRedirect(text); err == nil && len(variables) == 0 {
			to.RedirectURI = text
		}
		return to.RedirectURI != ""
	case "scope", "scopes":
		to.Scopes = strings.Fields(cmp.Or(text, strings.Join(setting.List(), " ")))
		return true
	}
	return false
}
