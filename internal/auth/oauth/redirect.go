package oauth

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"syscall"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/web"
)

// A loopback is where the browser comes back to on this machine.
type loopback struct {
	url       *url.URL
	listeners []net.Listener
}

// listenForBrowser keeps the redirect's host and path as they were registered, since issuers compare them as text.
func listenForBrowser(settings *config.OAuth) (*loopback, error) {
	u, err := config.LoopbackRedirect(cmp.Or(settings.RedirectURI, "http://127.0.0.1/callback"))
	if err != nil {
		return nil, fmt.Errorf("the redirect address cannot be used: %w", err)
	}
	hosts := []string{u.Hostname()}
	if u.Hostname() == "localhost" {
		hosts = []string{"127.0.0.1", "::1"} // a browser may try either, and must not find another program there
	}
	l, port := &loopback{url: u}, cmp.Or(u.Port(), strconv.Itoa(settings.RedirectPort))
	for n, host := range hosts {
		listener, err := web.Listen(net.JoinHostPort(host, port))
		if err != nil && n > 0 && !errors.Is(err, syscall.EADDRINUSE) {
			continue // no IPv6 here
		}
		if err != nil {
			l.close()
			return nil, fmt.Errorf("listen for the browser: %w; free the port, or set another in redirect_port", err)
		}
		l.listeners = append(l.listeners, listener)
		port = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	}
	u.Host = net.JoinHostPort(u.Hostname(), port)
	return l, nil
}

func (l *loopback) close() {
	for _, listener := range l.listeners {
		listener.Close()
	}
}
