package config

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy/request"
)

// A Site is the part of a server's entry that makes it a system which agents reach over HTTP,
// through `exec` or the proxy. The entry's URL, if it has one, is where the site really is.
type Site struct {
	Hosts    []string `json:"site,omitempty"`   // the names that agents dial
	Speaks   []string `json:"speaks,omitempty"` // protocols besides plain HTTP
	CA       string   `json:"ca,omitempty"`     // whom to trust there, in place of the system's roots
	Unopened bool     `json:"unopened,omitzero"`

	ServerName string `json:"server_name,omitempty"` // on its certificate, if that is not the name in its URL
}

// IsSite reports whether the entry is of a site.
func (s Site) IsSite() bool { return len(s.Hosts) > 0 }

// The protocols that a site may speak.
const (
	SpeaksGit        = "git"
	SpeaksGitHub     = "github"
	SpeaksKubernetes = "kubernetes"
)

func siteKeys(k *keys, s *Site) {
	field(k, "site", "Makes the entry a site, which agents reach over HTTP by these names, such as `example.com`, "+
		"`example.com:8443` or `*.example.com`. A name without a port means ports 443 and 80. See sites.md.",
		filled(set(siteName)), &s.Hosts)
	field(k, "speaks", "The protocols that the site speaks besides plain HTTP. See site-protocols.md.",
		set(oneOf(SpeaksGit, SpeaksGitHub, SpeaksKubernetes)), &s.Speaks)
	field(k, "ca",
		"The certificates to trust for the site, as a file's path or as PEM text. See sites.md. Default: the system's.",
		text, &s.CA)
	field(k, "server_name", "The name on the site's certificate, if it is not the one in `url`. See sites.md.",
		text, &s.ServerName)
	field(k, "unopened", "Passes connections to the site without reading them, as for a model's API. See sites.md.",
		boolean, &s.Unopened)
}

// Internet is the built-in site of every host that no other names. It needs no entry.
const Internet = "internet"

// Server returns a server's entry, with what is built in if it is Internet.
// An entry of that name which has a launch, or names of its own, is a server like any other.
func (f *File) Server(name string) (server Server, exists bool) {
	server, exists = f.Servers[name]
	if name != Internet || server.IsSite() || server.Intents || server.Command != nil || server.URL != "" {
		return server, exists
	}
	server.Hosts = anyHost
	return server, true
}

var anyHost = []string{"*"}

// IsInternet reports whether the site is the built-in one.
func (s Site) IsInternet() bool { return slices.Equal(s.Hosts, anyHost) }

// IsMCP reports whether writehold launches the server, and so needs trust in that launch and pins of its tools.
// For a site, and for a server that takes intents, the entry in the policy is all the trust there is.
func (s Server) IsMCP() bool { return !s.Intents && !s.IsSite() }

// IsMCP is Server.IsMCP by name. A server without an entry is one whose launch a host gives.
func (f *File) IsMCP(name string) bool {
	server, _ := f.Server(name)
	return server.IsMCP()
}

// plainTools returns the tools that the site has whatever it speaks.
func (s Site) plainTools() []string {
	if s.Unopened {
		return []string{request.Connect}
	}
	return slices.Concat(request.Methods, []string{request.Upgrade, request.Unreadable})
}

// MayName reports whether a glob can match one of the site's tools. Those of its protocols are not listed here.
func (s Site) MayName(glob string) bool {
	return s.Speaks != nil || slices.ContainsFunc(s.plainTools(), func(tool string) bool { return Match(glob, tool) })
}

func (c *checker) failSiteTool(path []string, server, tool string, s Site) {
	c.fail(path, fmt.Sprintf("the site %q has no tool %q", server, tool),
		"its tools are "+strings.Join(s.plainTools(), ", ")+"; others come with speaks:")
}

// SiteAt returns the site that has a host, as SiteHost spells it, or else Internet.
// An exact name beats a wildcard, and a longer wildcard a shorter.
func (f *File) SiteAt(host string) string {
	found, longest := Internet, 0
	for name, server := range f.Servers {
		for _, pattern := range server.Hosts {
			if pattern == host {
				return name
			}
			if pattern[0] == '*' && len(pattern) > longest && strings.HasSuffix(host, pattern[1:]) {
				found, longest = name, len(pattern)
			}
		}
	}
	return found
}

// SiteHost gives a host name or IP address, with or without a port, its one spelling: in lower
// case, without a final dot, and without the port if that is among the usual ones.
func SiteHost(address string, usualPorts ...string) (host string, ok bool) {
	name, port, err := net.SplitHostPort(address)
	if err != nil {
		name, port = strings.TrimSuffix(strings.TrimPrefix(address, "["), "]"), ""
	}
	host = strings.TrimSuffix(strings.ToLower(name), ".")
	if !isHostName(host) {
		ip, err := netip.ParseAddr(host)
		if err != nil || ip.Zone() != "" {
			return "", false
		}
		host = ip.Unmap().String()
		if ip.Unmap().Is6() {
			host = "[" + host + "]"
		}
	}
	if port == "" {
		return host, true
	}
	number, err := strconv.ParseUint(port, 10, 16)
	port = strconv.FormatUint(number, 10)
	if !slices.Contains(usualPorts, port) {
		host += ":" + port
	}
	return host, err == nil && number != 0
}

// SiteName makes a server's name of a host's.
func SiteName(host string) string {
	isOther := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }
	return strings.Join(strings.FieldsFunc(strings.ToLower(host), isOther), "-")
}

// SiteLine returns the line of a policy that makes a host a site.
func SiteLine(host string, speaks ...string) string {
	entry := fmt.Sprintf("site: [%q]", host)
	if speaks != nil {
		entry += ", speaks: [" + strings.Join(speaks, ", ") + "]"
	}
	return fmt.Sprintf("servers: {%s: {%s}}", SiteName(host), entry)
}

func isHostName(name string) bool {
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return false
		}
	}
	return len(name) <= 253
}

var siteName = single(anyString, "a host name", func(s string) (string, string) {
	name, wild := strings.CutPrefix(strings.TrimSpace(s), "*.")
	host, ok := SiteHost(name, "80", "443")
	if !ok {
		return "", `write it like example.com, example.com:8443 or "*.example.com", in ASCII and with no scheme or path`
	}
	if wild {
		host = "*." + host
	}
	return host, ""
})

// checkSite refuses what would do nothing on a site, and what only a site can use on any other server.
func (c *checker) checkSite(name string, written Server) {
	path := at("servers", name)
	server, _ := c.Server(name)
	if !server.IsSite() {
		c.refuseKeys(path, "without site:, which lists the names that agents dial", "add site", map[string]bool{
			"speaks": server.Speaks != nil, "ca": server.CA != "", "server_name": server.ServerName != "",
			"unopened": server.Unopened,
		})
		return
	}
	const why, other = "on a site", ""
	c.refuseKeys(path, why, other, server.keysOfMCP())
	c.refuseKeys(path, why, other, map[string]bool{"intents": server.Intents, "allow_unsandboxed": server.AllowUnsandboxed})
	c.refuseKeys(below(path, "credentials"), why, other, map[string]bool{UseStage: server.Credentials.Stage != nil})
	for use, credential := range server.Credentials.All() {
		c.refuseKeys(below(path, "credentials", use), why, other, map[string]bool{
			"env": len(credential.Env) > 0, "change_token": credential.ChangeToken != nil,
		})
	}
	for entry, tool := range server.Tools {
		if !server.MayName(entry) {
			c.failSiteTool(below(path, "tools", entry), name, entry, server.Site)
		}
		c.refuseKeys(below(path, "tools", entry), why, other, tool.keysOfMCP())
		c.refuseKeys(below(path, "tools", entry), why, other, map[string]bool{
			"shell": tool.Shell != "", "sql": tool.SQL != "", "patch": tool.Patch != "", "workdir": tool.Workdir != "",
			"files": tool.Files != nil, "preview": tool.Preview != nil, "class": tool.Class == call.Stage,
			"redact": server.Unopened && tool.Redact != nil,
		})
	}
	opened := map[string]bool{
		"speaks": server.Speaks != nil, "ca": server.CA != "", "credentials": server.Credentials != Credentials{},
		"allow_http": server.AllowHTTP, "server_name": server.ServerName != "",
	}
	switch {
	case server.IsInternet():
		opened["unopened"] = server.Unopened
		c.refuseKeys(path, "on the built-in server of the hosts that no site names", "give the site another name", opened)
	case server.Unopened:
		c.refuseKeys(path, "with unopened: true, since writehold never reads these connections", "remove unopened", opened)
	}
	c.checkReferences(below(path, "ca"), server.CA)
	if u, err := WebURL(server.URL); err == nil && (u.User != nil || u.RawQuery != "" || u.Fragment != "") {
		c.fail(below(path, "url"), "a site's url has a user, ? or #", "write it like https://example.com:8443")
	}
	for _, other := range names(c.Servers) {
		for _, host := range written.Hosts {
			if other < name && slices.Contains(c.Servers[other].Hosts, host) {
				c.fail(below(path, "site"), fmt.Sprintf("%s is also a name of the site %q", host, other), "give it to one site")
			}
		}
	}
}
