package network

import (
	"net/url"
	"slices"
	"strconv"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/web"
)

// developmentPorts are those of Hugo, Next.js and Rails, Vite, Angular, Astro, Storybook and Django.
// Left out are the ports at which programs look for something that they trust: databases, debuggers,
// models, 5000 (an image registry), 8080 (a proxy, and kubectl's default) and 8888 (Jupyter).
var developmentPorts = []int{1313, 3000, 3001, 3002, 3003, 4173, 4200, 4321, 5173, 5174, 5175, 5176, 6006, 8000}

var loopbackPort = lazyregexp.Compile(`(?i)(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):(\d+)`)

// publishes reports whether a server that listens at a port inside may have that port outside too.
func (p Plan) publishes(port uint16) bool {
	if listed := p.Policy.Exec.Publish; listed != nil {
		return slices.Contains(listed, int(port)) && p.mayPublish(port)
	}
	// A variable that names the port is a sign that a program outside trusts whoever answers there.
	return slices.Contains(developmentPorts, int(port)) && !namesPort(p.Environ, port) && p.mayPublish(port)
}

// mayPublish is false where the person looks for writehold, and wherever
// writehold looks for something itself: a site, an MCP server, a vault.
func (p Plan) mayPublish(port uint16) bool {
	return !web.IsReserved(port) && !slices.Contains(p.Policy.Exec.Ports, int(port)) &&
		!p.isSitePort(port) && !namesPort([]string{string(p.Policy.Canonical())}, port)
}

// isSitePort reports whether the gate may send a site's credentials to that port of the machine.
// Any name could lead there, but whoever answers in TLS must show the site's certificate.
func (p Plan) isSitePort(port uint16) bool {
	return slices.ContainsFunc(p.Sites(), func(site config.Server) bool {
		addresses := site.Hosts
		if u, err := url.Parse(site.URL); err == nil && u.Host != "" {
			addresses = []string{u.Host}
		}
		return namesPort(addresses, port) || site.AllowHTTP && slices.ContainsFunc(addresses, func(a string) bool {
			return endpointsOf(a)[0].port == port
		})
	})
}

func namesPort(texts []string, port uint16) bool {
	for _, text := range texts {
		for _, match := range loopbackPort().FindAllStringSubmatch(text, -1) {
			if match[1] == strconv.Itoa(int(port)) {
				return true
			}
		}
	}
	return false
}
