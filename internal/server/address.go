package server

import (
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/config"
)

// An Address says where `serve` listens, and how agents get there.
type Address struct {
	Listen, PublicURL string
	CertFile, KeyFile string
	BehindProxy       bool

	// The rest is set by check.
	local   *net.TCPAddr
	hosts   []string // the names in Listen and PublicURL
	exposed bool     // other machines can reach the listener
}

func (a *Address) check() (err error) {
	a.local, err = net.ResolveTCPAddr("tcp", a.Listen)
	if err != nil {
		return FlagError(fmt.Sprintf("--listen takes HOST:PORT, such as 127.0.0.1:7413: %v", err))
	}
	if host := a.host(); host != "" {
		a.hosts = append(a.hosts, host)
	}
	a.exposed = a.BehindProxy || !a.local.IP.IsLoopback()
	if (a.CertFile == "") != (a.KeyFile == "") {
		return FlagError("give both --tls-cert and --tls-key")
	}
	if a.PublicURL == "" {
		return nil
	}
	u, err := config.WebURL(a.PublicURL)
	if err != nil || !config.Confidential(u) || u.User != nil ||
		strings.Trim(u.Path, "/") != "" || strings.ContainsAny(a.PublicURL, `?#"`) {
		return FlagError("--public-url takes https://HOST or https://HOST:PORT, with no path")
	}
	if u.Scheme == "https" {
		u.Host = strings.TrimSuffix(u.Host, ":443")
	}
	a.PublicURL, a.hosts = u.Scheme+"://"+strings.ToLower(u.Host), append(a.hosts, u.Hostname())
	u.Scheme = "http" // which only loopback may use
	a.exposed = a.exposed || !config.Confidential(u)
	return nil
}

// host returns the name in --listen, or "" if that is every address.
func (a *Address) host() string {
	if host, _, _ := net.SplitHostPort(a.Listen); !a.local.IP.IsUnspecified() {
		return host
	}
	return ""
}

// secure returns the listener's TLS settings, or nil where tokens are safe without.
func (a *Address) secure(warn func(string)) (*tls.Config, error) {
	switch {
	case a.CertFile != "":
		c := &certificate{certFile: a.CertFile, keyFile: a.KeyFile, warn: warn}
		return &tls.Config{GetCertificate: c.get}, c.load()
	case !a.local.IP.IsLoopback() && !a.BehindProxy:
		return nil, FlagError("agents' tokens would cross the network in clear text; " +
			"give --tls-cert and --tls-key, or --behind-proxy if a proxy ends TLS")
	}
	return nil, nil
}

func (a *Address) scheme() string {
	if a.CertFile != "" {
		return "https://"
	}
	return "http://"
}

// resource returns the address that agents use, or "" if the flags do not tell.
func (a *Address) resource(port int) bearer.Resource {
	if a.PublicURL != "" || a.BehindProxy || a.host() == "" {
		return bearer.Resource(a.PublicURL)
	}
	address := a.scheme() + net.JoinHostPort(a.host(), strconv.Itoa(port))
	if a.CertFile != "" {
		address = strings.TrimSuffix(address, ":443")
	}
	return bearer.Resource(address)
}
