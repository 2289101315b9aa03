package server

import (
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"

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

// A certificate follows its two files, so that renewing it needs no restart.
type certificate struct {
	certFile, keyFile string
	warn              func(string)

	mu      sync.Mutex
	stamp   string // of the files as they were last read, whether or not they were good
	current *tls.Certificate
}

// load reads the files if they have changed. It keeps the last good pair, since
// a renewal replaces one file before the other.
func (c *certificate) load() error {
	stamp := ""
	for _, path := range []string{c.certFile, c.keyFile} {
		if info, err := os.Stat(path); err == nil {
			stamp += fmt.Sprint(info.ModTime().UnixNano(), info.Size(), info.Mode())
		}
		stamp += ";"
	}
	if stamp == c.stamp {
		return nil
	}
	c.stamp = stamp
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("--tls-cert and --tls-key must be a PEM certificate and its unencrypted key: %w", err)
	}
	c.current = &pair
	return nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.load(); err != nil {
		c.warn("keeping the earlier certificate: " + err.Error())
	}
	return c.current, nil
}
