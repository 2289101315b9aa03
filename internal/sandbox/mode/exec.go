package mode

import (
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/mcp/launch"
)

// A Box is what an agent under exec can reach.
type Box struct {
	Ports []int
	Reads func(path string) bool
	Sees  func(value string) bool // in a variable
}

// boxOf returns what the policy alone says of the box that exec would make.
func boxOf(terms config.Exec) *Box {
	return &Box{
		Ports: terms.Ports,
		Reads: func(path string) bool {
			return slices.ContainsFunc(slices.Concat(terms.Read, terms.Write), func(listed string) bool {
				folder, err := config.FilePath(listed)
				return err == nil && fspath.Inside(path, folder)
			})
		},
		Sees: func(value string) bool {
			return slices.ContainsFunc(terms.Env, func(name string) bool { return valueOf("${env:"+name+"}") == value })
		},
	}
}

// wayRound returns how an agent in the box could reach a server, or its credentials, without the gate.
func (b *Box) wayRound(server config.Server) call.Cause {
	for _, credential := range server.Credentials.All() {
		if slices.ContainsFunc(launch.SecretsOf(credential), b.exposes) {
			return call.CauseExposedSecret
		}
	}
	if slices.Contains(b.Ports, localPort(valueOf(server.URL))) {
		return call.CauseListedPort
	}
	for _, host := range server.Hosts {
		if server.URL == "" && slices.Contains(b.Ports, localPort("https://"+host)) {
			return call.CauseListedPort
		}
	}
	return ""
}

func (b *Box) exposes(reference string) bool {
	if path, isFile := fileOf(reference); isFile && b.Reads(fspath.Real(path)) {
		return true
	}
	return b.Sees(valueOf(reference))
}

// localPort returns the port of an address that may be this machine's, and 0 for any other.
// It looks no name up, so only a name with a dot is taken for another machine's.
func localPort(address string) int {
	u, err := url.Parse(address)
	if err != nil {
		return 0
	}
	name := strings.ToLower(u.Hostname())
	ip, notIP := netip.ParseAddr(name)
	local := ip.IsLoopback() || ip.IsUnspecified()
	if notIP != nil {
		local = name != "" && !strings.Contains(name, ".") || strings.HasSuffix(name, ".localhost")
	}
	if !local {
		return 0
	}
	port, err := strconv.Atoi(u.Port())
	if err != nil {
		port, _ = net.LookupPort("tcp", u.Scheme)
	}
	return port
}
