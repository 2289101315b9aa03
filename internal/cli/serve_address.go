package cli

import (
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/config"
)

// addressFlags say where `serve` listens, and how agents get there.
type addressFlags struct {
	listen, public    string
	certFile, keyFile string
	behindProxy       bool

	local *net.TCPAddr
	hosts []string // the names in listen and public
	// exposed is set if the flags show that other machines can reach the listener.
	exposed bool
}

func addAddressFlags(command *cobra.Command) *addressFlags {
	f, flags := new(addressFlags), command.Flags()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:7413", "the `address` to listen on")
	flags.StringVar(&f.public, "public-url", "", "the `URL` at which agents reach the gateway, without a path (default: the listening address)")
	flags.StringVar(&f.certFile, "tls-cert", "", "serve HTTPS with the PEM certificate chain in this `file`, which is read again when it changes")
	flags.StringVar(&f.keyFile, "tls-key", "", "the `file` with its key")
	flags.BoolVar(&f.behindProxy, "behind-proxy", false, "a proxy ends TLS, so plain HTTP may be served beyond loopback")
	return f
}

func (f *addressFlags) check() (err error) {
	f.local, err = net.ResolveTCPAddr("tcp", f.listen)
	if err != nil {
		return usageError(fmt.Sprintf("--listen takes HOST:PORT, such as 127.0.0.1:7413: %v", err))
	}
	if host := f.host(); host != "" {
		f.hosts = append(f.hosts, host)
	}
	f.exposed = f.behindProxy || !f.local.IP.IsLoopback()
	if (f.certFile == "") != (f.keyFile == "") {
		return usageError("give both --tls-cert and --tls-key")
	}
	if f.public == "" {
		return nil
	}
	u, err := config.WebURL(f.public)
	if err != nil || !config.Confidential(u) || u.User != nil || strings.Trim(u.Path, "/") != "" || strings.ContainsAny(f.public, `?#"`) {
		return usageError("--public-url takes https://HOST or https://HOST:PORT, with no path")
	}
	if u.Scheme == "https" {
		u.Host = strings.TrimSuffix(u.Host, ":443")
	}
	f.public, f.hosts = u.Scheme+"://"+strings.ToLower(u.Host), append(f.hosts, u.Hostname())
	u.Scheme = "http" // which only loopback may use
	f.exposed = f.exposed || !config.Confidential(u)
	return nil
}

// host returns the name in --listen, or "" if that is every address.
func (f *addressFlags) host() string {
	if host, _, _ := net.SplitHostPort(f.listen); !f.local.IP.IsUnspecified() {
		return host
	}
	return ""
}

// secure returns the listener's TLS settings, or nil where tokens are safe without.
func (f *addressFlags) secure(warn func(string)) (*tls.Config, error) {
	switch {
	case f.certFile != "":
		c := &certificate{certFile: f.certFile, keyFile: f.keyFile, warn: warn}
		return &tls.Config{GetCertificate: c.get}, c.load()
	case !f.local.IP.IsLoopback() && !f.behindProxy:
		return nil, usageError("agents' tokens would cross the network in clear text; give --tls-cert and --tls-key, or --behind-proxy if a proxy ends TLS")
	}
	return nil, nil
}

func (f *addressFlags) scheme() string {
	if f.certFile != "" {
		return "https://"
	}
	return "http://"
}

// resource returns the address that agents use, or "" if the flags do not tell.
func (f *addressFlags) resource(port int) bearer.Resource {
	if f.public != "" || f.behindProxy || f.host() == "" {
		return bearer.Resource(f.public)
	}
	address := f.scheme() + net.JoinHostPort(f.host(), strconv.Itoa(port))
	if f.certFile != "" {
		address = strings.TrimSuffix(address, ":443")
	}
	return bearer.Resource(address)
}
