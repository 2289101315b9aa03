package oauth

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"syscall"
	"time"

	"github.com/writehold/writehold/internal/lib/web"
)

const (
	requestTimeout = 30 * time.Second
	maxRedirects   = 5
	maxHeaderBytes = 64 << 10
)

// A guard is the transport of every OAuth request. A server chooses most of
// their addresses, so the guard keeps them from this machine and its network.
type guard struct {
	named   []string // the host:port of each URL that a person wrote, which may be anywhere
	local   bool     // the server is on loopback, so its issuer may be nearby too
	direct  *http.Transport
	checked *http.Transport // dials only addresses that permit accepts
}

func newGuard(serverURL, issuer string) *guard {
	g := &guard{}
	if u, err := url.Parse(serverURL); err == nil {
		g.named, g.local = append(g.named, web.HostPort(u)), web.IsLoopback(u.Hostname())
	}
	if u, err := url.Parse(issuer); err == nil && u.Host != "" {
		g.named = append(g.named, web.HostPort(u))
	}
	// Requests are rare, and a connection that is never reused is never stale.
	g.direct = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaderBytes}
	// The address is checked as it is dialled, so a name cannot resolve one
	// way for the check and another for the connection.
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return g.permit(target.Addr())
	}}
	g.checked = &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaderBytes}
	return g
}

func (g *guard) client() *http.Client {
	return &http.Client{
		Transport: g,
		Timeout:   requestTimeout,
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			// A POST carries credentials, which go to the published endpoint only.
			if via[0].Method != http.MethodGet || len(via) > maxRedirects {
				return http.ErrUseLastResponse
			}
			next.Header.Del("Referer") // it would repeat the server's URL
			return nil
		},
	}
}

func (g *guard) RoundTrip(r *http.Request) (*http.Response, error) {
	transport, err := g.route(r)
	if err != nil {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, err
	}
	return transport.RoundTrip(r)
}

func (g *guard) route(r *http.Request) (*http.Transport, error) {
	if err := g.check(r.URL); err != nil {
		return nil, err
	}
	if slices.Contains(g.named, web.HostPort(r.URL)) {
		return g.direct, nil
	}
	if proxy, err := g.direct.Proxy(r); err != nil || proxy == nil {
		return g.checked, err
	}
	// The proxy dials, so all we can check is what the name means here. Behind
	// some proxies it means nothing.
	addresses, _ := net.DefaultResolver.LookupNetIP(r.Context(), "ip", r.URL.Hostname())
	for _, address := range addresses {
		if err := g.permit(address); err != nil {
			return nil, err
		}
	}
	return g.direct, nil
}

// check refuses a URL for what can be seen without resolving its host.
func (g *guard) check(u *url.URL) error {
	if u.Hostname() == "" || u.Scheme != "https" && (u.Scheme != "http" || !web.IsLoopback(u.Hostname())) {
		return errors.New("OAuth needs https, except on loopback")
	}
	if slices.Contains(g.named, web.HostPort(u)) {
		return nil
	}
	if web.IsLoopback(u.Hostname()) {
		return g.permit(netip.IPv6Loopback())
	}
	if address, err := netip.ParseAddr(u.Hostname()); err == nil {
		return g.permit(address)
	}
	return nil
}

var errNotPublic = errors.New("the server may not point writehold at an address that is not public; if its issuer is there, name it in oauth.issuer")

func (g *guard) permit(address netip.Addr) error {
	address = address.Unmap().WithZone("")
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	nearby := address.IsLoopback() || address.IsPrivate()
	public := address.IsGlobalUnicast() && !nearby &&
		!slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(address) })
	if public || nearby && g.local {
		return nil
	}
	return errNotPublic
}

// nat64 addresses stand for the IPv4 address in their last four bytes.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// reserved are the ranges that netip calls global though they lead inwards.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("::/96"),
	netip.MustParsePrefix("64:ff9b:1::/48"),
	netip.MustParsePrefix("2002::/16"),
	netip.MustParsePrefix("fec0::/10"),
}

// hideURL cuts the URL in an HTTP client's error down to its host, since the
// rest may hold a credential.
func hideURL(err error) error {
	failed, ok := errors.AsType[*url.Error](err)
	if !ok {
		return err
	}
	if u, parseErr := url.Parse(failed.URL); parseErr == nil {
		return fmt.Errorf("%s: %w", quote(u.Host), failed.Err)
	}
	return errors.New("the address is not a URL")
}

// quote makes a server's or an issuer's text short, and safe to print.
func quote(text string) string {
	const limit = 200
	if len(text) > limit {
		return fmt.Sprintf("%+q (cut short)", text[:limit])
	}
	return fmt.Sprintf("%+q", text)
}
