// Package network gives a box its only way out, which is the gate.
//
// The box has a loopback of its own, and one link. At the link's far end is a second, empty network that takes
// every address for its own, and in which this process listens. Each name gets a made-up address there, so the
// address that a program dials tells which name it meant. Nothing is routed any further.
package network

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/config"
)

// A Plan is all that a box's network follows from.
type Plan struct {
	Policy  *config.File
	CA      []byte   // the gate's certificate, as PEM
	Environ []string // the variables outside
	Remotes []string // the project's git addresses, of which those for SSH are sent over HTTPS
}

// A Box makes sockets in its own network, and in the empty one beside it.
type Box interface {
	Socket(domain, kind, protocol int) (*os.File, error)
	FarSocket(domain, kind, protocol int) (*os.File, error)
}

// A Gate takes over the connections that leave a box, and closes each when it is done with it.
type Gate struct {
	Dialled func(conn net.Conn, hostPort string)
	Proxy   func(conn net.Conn) // for CONNECT and absolute-form requests
}

// An endpoint is a host, by name or address, and a port.
type endpoint struct {
	host string
	port uint16
}

func (e endpoint) String() string { return net.JoinHostPort(e.host, strconv.Itoa(int(e.port))) }

// bracketed is the host as a URL has it.
func (e endpoint) bracketed() string { return strings.TrimSuffix(e.String(), fmt.Sprint(":", e.port)) }

// covers reports whether a site's endpoint, which may begin with "*.", stands for another.
func (e endpoint) covers(other endpoint) bool { return e.port == other.port && e.hasHost(other.host) }

func (e endpoint) hasHost(host string) bool {
	suffix, wild := strings.CutPrefix(e.host, "*")
	return e.host == host || wild && strings.HasSuffix(host, suffix)
}

// proxy is where a program that insists on a proxy finds the gate.
var proxy = endpoint{"writehold.internal", 3128}

// webPorts lead to the gate at every host.
var webPorts = []uint16{80, 443}

// endpointsOf reads HOST or HOST:PORT, as the policy spells them.
func endpointsOf(hostPort string) []endpoint {
	u := url.URL{Host: strings.ToLower(hostPort)}
	host := u.Hostname()
	if port, err := strconv.ParseUint(u.Port(), 10, 16); err == nil {
		return []endpoint{{host, uint16(port)}}
	}
	return []endpoint{{host, 80}, {host, 443}}
}

// Sites returns their entries in the order of their names, each with its URL expanded.
func (p Plan) Sites() (all []config.Server) {
	for _, name := range slices.Sorted(maps.Keys(p.Policy.Servers)) {
		if site := p.Policy.Servers[name]; site.IsSite() {
			site.URL, _ = config.Expand(site.URL) // a request to the site says what is wrong with it
			all = append(all, site)
		}
	}
	return all
}

func (p Plan) siteEndpoints() (all []endpoint) {
	for _, site := range p.Sites() {
		for _, host := range site.Hosts {
			all = append(all, endpointsOf(host)...)
		}
	}
	return all
}

// proxyEndpoints includes the person's own proxies. Their names linger in the settings
// of npm, Maven and the like, and inside the box the gate stands in for them.
func (p Plan) proxyEndpoints() []endpoint {
	all := []endpoint{proxy}
	for _, variable := range p.Environ {
		name, value, _ := strings.Cut(variable, "=")
		if !isProxyVariable(name) || strings.Contains(strings.ToLower(name), "no_proxy") {
			continue
		}
		if !strings.Contains(value, "://") {
			value = "http://" + value
		}
		if u, err := url.Parse(value); err == nil && u.Scheme == "http" && u.Hostname() != "" {
			all = append(all, endpointsOf(u.Host)[0])
		}
	}
	return all
}

func isProxyVariable(name string) bool {
	name = strings.TrimPrefix(strings.ToLower(name), "npm_config_")
	return slices.Contains([]string{"http_proxy", "https_proxy", "all_proxy", "ftp_proxy", "no_proxy", "proxy"}, name)
}

var loopbacks = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

// loopbacksOf returns the addresses of a host that is on the box's own loopback, and nil for any other.
func loopbacksOf(host string) []netip.Addr {
	if host == "localhost" || strings.HasSuffix(host, ".localhost") {
		return loopbacks
	}
	if address, err := netip.ParseAddr(host); err == nil && address.IsLoopback() {
		return []netip.Addr{address}
	}
	return nil
}

// lookup returns the value of a variable, or "".
func lookup(environ []string, name string) string {
	for _, variable := range slices.Backward(environ) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}
