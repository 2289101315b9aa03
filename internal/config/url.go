package config

import (
	"errors"
	"net/netip"
	"net/url"
	"strings"

	"github.com/writehold/writehold/internal/secret/credential"
)

// WebURL parses an http or https address. Its error does not repeat the text.
func WebURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("the address is not a URL that begins with https:// or http://")
	}
	return u, nil
}

// Confidential reports whether a token that is sent to u is hidden from the network.
// Only localhost in lower case counts: Go sends any other spelling through HTTP_PROXY.
func Confidential(u *url.URL) bool {
	address, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "https" || u.Hostname() == "localhost" || address.IsLoopback()
}

// What is wrong with a launch that Exposes reports, and what to do about it.
const (
	Exposure    = "its credentials would cross the network unencrypted"
	exposureFix = "use https://, or give the server allow_http: true in the policy if that network is private or encrypted"
)

// ErrExposed refuses such a launch.
var ErrExposed = errors.New(Exposure + "; " + exposureFix)

// Exposes reports whether l, a launch of the server, would show credentials to the
// network without allow_http. Any header counts, since any may hold one.
func (s Server) Exposes(l Launch) bool {
	address, err := WebURL(l.URL)
	if err != nil || s.AllowHTTP || Confidential(address) {
		return false
	}
	for _, value := range l.Headers {
		if value != "" {
			return true
		}
	}
	return address.User != nil || credential.InSetting("", l.URL) != nil || s.OAuth != nil || s.Credentials != Credentials{}
}

// CheckURL returns a check's address, unless others could read or forge what passes.
func CheckURL(expanded string) (string, error) {
	if address, err := WebURL(expanded); err == nil && Confidential(address) {
		return address.String(), nil
	}
	return "", errors.New("the check's url must be https://, or http:// on loopback")
}

// ServiceURL returns the address of an issuer of credentials without its last
// slash, unless others could read what passes.
func ServiceURL(expanded string) (string, error) {
	if address, err := WebURL(expanded); err == nil && Confidential(address) {
		return strings.TrimSuffix(address.String(), "/"), nil
	}
	return "", errors.New("its address must be https://, or http:// on loopback")
}

var baseURL = single(anyString, "a URL", func(s string) (string, string) {
	u, err := WebURL(strings.TrimSpace(s))
	if err != nil || u.User != nil || strings.ContainsAny(s, "?#") {
		return "", "write it like https://example.com/path, with no password, ? or #"
	}
	return strings.TrimRight(u.String(), "/"), ""
})

var secretURL = single(anyString, "a URL or a reference", func(s string) (string, string) {
	s = strings.TrimSpace(s)
	if reference().MatchString(s) {
		if err := checkReferences(s); err != nil {
			return "", err.Error()
		}
	} else if u, err := WebURL(s); err != nil || u.User != nil {
		return "", "write it like https://example.com/path, or as ${env:NAME} or ${file:PATH} if it holds a secret"
	}
	return s, ""
})

// LoopbackRedirect parses an address on this machine that a browser comes back to from a login.
func LoopbackRedirect(text string) (*url.URL, error) {
	u, err := WebURL(text)
	if err != nil || u.Scheme != "http" || !Confidential(u) || u.User != nil || strings.ContainsAny(text, "?#") {
		return nil, errors.New(redirectFix)
	}
	return u, nil
}

const redirectFix = "write it like http://localhost:8765/callback or http://127.0.0.1/callback"

var redirectURI = passing(anyString, "an http:// address on this machine", redirectFix, func(s string) bool {
	_, err := LoopbackRedirect(s)
	return err == nil
})

const issuerFix = "copy it from the issuer's /.well-known/openid-configuration"

var issuerURL = passing(anyString, "an https:// address", issuerFix, isIssuerURL)

func isIssuerURL(text string) bool {
	u, err := WebURL(text)
	return err == nil && Confidential(u) && u.User == nil
}
