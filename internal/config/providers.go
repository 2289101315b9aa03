package config

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/changetoken"
)

// A Vault names a dynamic secret in Vault or OpenBao.
type Vault struct {
	Address    string            `json:"address"`
	Token      string            `json:"token"` // a secret reference
	Path       string            `json:"path"`  // below /v1/
	Namespace  string            `json:"namespace,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"` // posted to Path; without any it is read
}

var vaultShape = object(func(k *keys, v *Vault) {
	field(k, "address", "Vault's address. It must not be a standby that redirects.", serviceURL, &v.Address)
	field(k, "token",
		"A reference to writehold's Vault token. It is read at each use, and writehold does not renew it.",
		secret, &v.Token)
	field(k, "path", "The path that issues the secret, such as `database/creds/writer`.", vaultPath, &v.Path)
	field(k, "namespace", "The Vault namespace.", text, &v.Namespace)
	field(k, "parameters", "What to post to the path, such as `ttl`. Without any, the path is read.",
		byName(text), &v.Parameters)
}).requiring("address", "token", "path")

var vaultPath = single(anyString, "a path in Vault", func(s string) (string, string) {
	path := strings.TrimPrefix(strings.Trim(s, "/"), "v1/")
	if path == "" || strings.ContainsAny(path, "?#:") || strings.Contains("/"+path+"/", "/../") {
		return "", "write it like database/creds/writer"
	}
	return path, ""
})

// A GitHubApp makes an installation token for the repository of one call.
type GitHubApp struct {
	App          string            `json:"app"`         // its client id or app id
	PrivateKey   string            `json:"private_key"` // a secret reference to a PEM key
	Installation string            `json:"installation"`
	Permissions  map[string]string `json:"permissions"`
	APIURL       string            `json:"api_url,omitempty"` // empty is github.com's
	Owner        string            `json:"owner,omitempty"`   // the argument that names it; empty is owner
	Repo         string            `json:"repo,omitempty"`    // likewise; empty is repo
}

var gitHubAppShape = object(func(k *keys, g *GitHubApp) {
	field(k, "app", "The app's client id or app id.", text, &g.App)
	field(k, "private_key", "A reference to the app's PEM key.", secret, &g.PrivateKey)
	field(k, "installation", "The number of the app's installation.", digits, &g.Installation)
	field(k, "permissions", "What each token may do, such as `contents: write`.",
		byName(oneOf("read", "write", "admin")), &g.Permissions)
	field(k, "api_url", "The address of a GitHub Enterprise Server's API. Default: github.com's.",
		serviceURL, &g.APIURL)
	field(k, "owner", "The argument that names the repository's owner. Default: `owner`.", text, &g.Owner)
	field(k, "repo", "The argument that names the repository. Default: `repo`.", text, &g.Repo)
}).requiring("app", "private_key", "installation", "permissions")

// A Kubeconfig names the credential of one context.
type Kubeconfig struct {
	Context string `json:"context"`
	File    string `json:"file,omitempty"` // or several, as in KUBECONFIG; empty is ~/.kube/config
}

var kubeconfigShape = object(func(k *keys, c *Kubeconfig) {
	field(k, "context", "The name of the context.", text, &c.Context)
	field(k, "file", "The full path of the file, or of several as in `KUBECONFIG`. Default: `~/.kube/config`.",
		fullPaths, &c.File)
}).requiring("context")

var fullPaths = passing(anyString, "a full path", "begin it with / or ~/", func(list string) bool {
	return !slices.ContainsFunc(filepath.SplitList(list), func(path string) bool {
		return !filepath.IsAbs(path) && !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "~/")
	})
})

var digits = passing(anyScalar, "a number", "write digits only", onlyDigits)

func onlyDigits(text string) bool { return strings.Trim(text, "0123456789") == "" }

var serviceURL = passing(anyString, "an https:// address", "write https://…, or http:// on loopback, or a reference",
	func(s string) bool {
		_, err := ServiceURL(s)
		return err == nil || isReference(s)
	})

// An Exchange trades the caller's own token for one that a server takes (RFC 8693).
type Exchange struct {
	Issuer       string   `json:"issuer"` // only its own tokens are shown to it
	ClientID     string   `json:"client_id"`
	ClientSecret string   `json:"client_secret"` // a reference
	Resource     string   `json:"resource,omitempty"`
	Audience     string   `json:"audience,omitempty"`
	Scopes       []string `json:"scopes,omitempty"`
	Details      string   `json:"details,omitempty"` // the type of RFC 9396 details, or NoDetails; empty is DefaultDetails
}

const (
	DefaultDetails = "writehold_call"
	NoDetails      = "none"
)

var exchangeShape = object(func(k *keys, e *Exchange) {
	field(k, "issuer", "The issuer of the callers' tokens. It must be listed under `issuers`.", issuerURL, &e.Issuer)
	field(k, "client_id", "The gateway's client id at that issuer.", text, &e.ClientID)
	field(k, "client_secret", "A reference to the client's secret.", secret, &e.ClientSecret)
	field(k, "resource", "The server's address, as the issuer knows it. Give this or `audience`, except at Entra, "+
		"which takes only `scopes`.", text, &e.Resource)
	field(k, "audience", "The server's name at the issuer, if the issuer goes by names, as Keycloak does.",
		text, &e.Audience)
	field(k, "scopes", "The scopes to ask for.", list(scopeName), &e.Scopes)
	field(k, "details", "The type of the RFC 9396 authorization details that describe a call. Write `none` if the "+
		"issuer refuses them. Default: `writehold_call`.", text, &e.Details)
}).requiring("issuer", "client_id", "client_secret")

func (c *checker) checkExchange(path []string, e *Exchange) {
	var known []string
	for _, issuer := range c.Issuers {
		known = append(known, issuer.URL)
	}
	if !slices.Contains(known, e.Issuer) {
		c.fail(below(path, "issuer"), "no caller can have a token of this issuer", DidYouMean(e.Issuer, known, "list it under issuers:"))
	}
	c.checkExchangeTarget(path, e)
}

// DefaultTokenLifetime is how long a change token is valid where the file is silent.
const DefaultTokenLifetime = 30 * time.Second

// A ChangeToken is a credential that writehold signs itself, for one call.
type ChangeToken struct {
	Audience string   `json:"audience"`
	Lifetime Duration `json:"lifetime,omitzero"`
}

var changeTokenShape = object(func(k *keys, t *ChangeToken) {
	field(k, "audience", "The name that the server expects in a token. Give each server its own, and do not share "+
		"one between staging and production.", text, &t.Audience)
	field(k, "lifetime", "How long a token is valid, from `1s` to `2m`. Default: `30s`.", duration, &t.Lifetime)
}).requiring("audience")

func (c *checker) checkChangeToken(path []string, use string, credential *Credential) {
	switch lifetime := time.Duration(credential.ChangeToken.Lifetime); {
	case use == UseRead:
		c.fail(path, "a change token is for one recorded call, and a read credential serves many", "move it to write")
	case len(credential.Env)+len(credential.Headers) > 0:
		c.fail(path, "a change token has a header, or a place in _meta, of its own", "remove env and headers")
	case credential.ChangeToken.Audience == "" && !c.damaged:
		c.fail(path, "the audience is empty", "write the name that the server's verifier expects")
	case lifetime != 0 && lifetime < time.Second || lifetime > changetoken.MaxLifetime:
		c.fail(below(path, "lifetime"), "a change token lasts from 1s to 2m", "remove lifetime; the token is made after the approval, as the call leaves")
	}
}
