package server

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/egress/git"
	"github.com/writehold/writehold/internal/egress/github"
	"github.com/writehold/writehold/internal/egress/kubernetes"
	"github.com/writehold/writehold/internal/lib/web"

	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/egress"
)

// protocols returns what sites may speak besides plain HTTP, by the word that their entries have under speaks.
func protocols() map[string]egress.Protocol {
	return map[string]egress.Protocol{
		config.SpeaksGit:        git.Protocol{},
		config.SpeaksGitHub:     github.Protocol{},
		config.SpeaksKubernetes: kubernetes.Protocol{},
	}
}

// newProxy returns the way to sites, for a gate that has yet to be started.
func (g *gateway) newProxy() *egress.Proxy {
	options := *cmp.Or(g.sites, &egress.Options{OnlyUndos: true})
	options.Protocols, options.Leases, options.Mode = protocols(), g.servers.Leases(), g.servers.Mode
	return egress.New(g.gate, options)
}

// checkProxy holds the proxy's address to what the gateway's own must meet.
func (h *HTTP) checkProxy() error {
	if h.Proxy == "" {
		return nil
	}
	address, err := net.ResolveTCPAddr("tcp", h.Proxy)
	switch {
	case err != nil:
		return FlagError(fmt.Sprintf("--proxy takes HOST:PORT, such as 127.0.0.1:7414: %v", err))
	case address.IP.IsLoopback():
	case h.Anonymous:
		return FlagError("--anonymous is for loopback addresses only; give agents tokens with `writehold agent add`")
	case h.CertFile == "" && !h.BehindProxy:
		return FlagError("agents' tokens would cross the network to --proxy in clear text; give --tls-cert and --tls-key, " +
			"or --behind-proxy if that network is private or something else encrypts it")
	}
	return nil
}

// serveProxy offers sites to the agents that have a token, until stop is called. Secure may be nil.
func (g *gateway) serveProxy(h HTTP, secure *tls.Config, authenticator *agents.Authenticator) (stop func(), err error) {
	if h.Proxy == "" {
		return func() {}, nil
	}
	if _, err := g.proxy.Certificate(); err != nil {
		return nil, fmt.Errorf("the proxy's certificate cannot be kept in the store: %w", err)
	}
	listener, err := web.Listen(h.Proxy)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --proxy", err)
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	server := g.httpServer(g.proxy.Handler(g.admit(authenticator)))
	go server.Serve(listener)
	address := h.scheme() + listener.Addr().String()
	g.log.Info("the proxy is at "+address+" for agents", "certificate", address+egress.CertificatePath)
	return func() { server.Close() }, nil
}
