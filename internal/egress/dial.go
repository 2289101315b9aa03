package egress

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/web"
)

const (
	dialLimit = 30 * time.Second
	// nextAddress is how long one of a name's addresses is tried before the next is tried beside it.
	nextAddress = 300 * time.Millisecond
)

// A dialer opens a site's connections, through the person's own proxy if they have one.
type dialer struct {
	resolve    func(ctx context.Context, name string) ([]netip.Addr, error)
	connect    func(ctx context.Context, address string) (net.Conn, error)
	outer      func(*url.URL) (*url.URL, error)
	publicOnly bool
}

func newDialer(options Options, publicOnly bool) dialer {
	d := dialer{resolve: options.Resolve, connect: options.Dial, publicOnly: publicOnly}
	if d.resolve == nil {
		d.resolve = func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		}
	}
	if d.connect == nil {
		d.connect = func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}
	d.outer = httpproxy.FromEnvironment().ProxyFunc()
	return d
}

// notPublic refuses a host that no site names, and that leads inward.
var notPublic = call.Refuse(call.CodePolicyDenied,
	"the host is not at a public address, and only a site that the policy names may lead to any other")

// viaKey marks the context of a request that goes through the person's proxy, which may well be private.
type viaKey struct{}

// prepare returns the context in which a request to an address is made. The person's proxy
// does its own lookup, so for a host that no site names one of ours comes first.
func (d *dialer) prepare(ctx context.Context, to *url.URL) (context.Context, error) {
	via, err := d.outer(to)
	if err != nil || via == nil {
		return ctx, err
	}
	if d.publicOnly {
		_, err = d.publicAddresses(ctx, to.Hostname())
	}
	return context.WithValue(ctx, viaKey{}, via), err
}

func viaOf(ctx context.Context) *url.URL {
	via, _ := ctx.Value(viaKey{}).(*url.URL)
	return via
}

func (d *dialer) proxyFor(r *http.Request) (*url.URL, error) { return viaOf(r.Context()), nil }

// dial connects to the very address that it has checked.
func (d *dialer) dial(ctx context.Context, _, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	if !d.publicOnly || viaOf(ctx) != nil {
		return d.connect(ctx, address)
	}
	name, port, _ := net.SplitHostPort(address)
	addresses, err := d.publicAddresses(ctx, name)
	if err != nil {
		return nil, err
	}
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts := make(chan attempt)
	for i, ip := range addresses {
		defer time.AfterFunc(time.Duration(i)*nextAddress, func() {
			conn, err := d.connect(ctx, net.JoinHostPort(ip.String(), port))
			select {
			case attempts <- attempt{conn, err}:
			case <-ctx.Done():
				if err == nil {
					conn.Close()
				}
			}
		}).Stop()
	}
	for range addresses {
		select {
		case a := <-attempts:
			if a.err == nil {
				return a.conn, nil
			}
			err = a.err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, err
}

// tunnel returns a bare connection to an address.
func (d *dialer) tunnel(ctx context.Context, to *url.URL) (net.Conn, error) {
	ctx, err := d.prepare(ctx, to)
	if err != nil {
		return nil, err
	}
	via := viaOf(ctx)
	if via == nil {
		return d.dial(ctx, "tcp", web.HostPort(to))
	}
	conn, err := d.dial(ctx, "tcp", web.HostPort(via))
	if err != nil {
		return nil, err
	}
	conn.SetDeadline(time.Now().Add(dialLimit))
	conn, err = web.CrossProxy(conn, via, nil, web.HostPort(to))
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, conn.SetDeadline(time.Time{})
}

// publicAddresses refuses a name that has any other address too.
func (d *dialer) publicAddresses(ctx context.Context, name string) (addresses []netip.Addr, err error) {
	ip, err := netip.ParseAddr(name)
	addresses = []netip.Addr{ip}
	if err != nil {
		addresses, err = d.resolve(ctx, name+".") // so that no search domain is tried
	}
	if err != nil {
		return nil, err
	}
	if len(addresses) == 0 {
		return nil, errors.New("the name has no address")
	}
	own, _ := net.InterfaceAddrs() // a server's own address may be public, and its ports no more so than loopback's
	for i, ip := range addresses {
		addresses[i] = ip.Unmap()
		isIt := func(a net.Addr) bool { return strings.HasPrefix(a.String(), addresses[i].String()+"/") }
		if slices.ContainsFunc(own, isIt) || !isPublic(ip) {
			return nil, notPublic
		}
	}
	return addresses, nil
}

// special are the ranges that are not of the public internet, beside those that netip knows.
var special = sync.OnceValue(func() (ranges []netip.Prefix) {
	for text := range strings.FieldsSeq(`0.0.0.0/8 100.64.0.0/10 168.63.129.16/32 192.0.0.0/24 192.0.2.0/24
		192.88.99.0/24 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4
		2001::/23 2001:db8::/32 2002::/16 3fff::/20`) {
		ranges = append(ranges, netip.MustParsePrefix(text))
	}
	return ranges
})

func isPublic(ip netip.Addr) bool {
	ip = ip.Unmap()
	if netip.MustParsePrefix("64:ff9b::/96").Contains(ip) { // NAT64 leads to the IPv4 address at its end
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	if ip.Is6() && !netip.MustParsePrefix("2000::/3").Contains(ip) {
		return false
	}
	return ip.IsGlobalUnicast() && !ip.IsPrivate() &&
		!slices.ContainsFunc(special(), func(p netip.Prefix) bool { return p.Contains(ip) })
}

// leadsInward reports a host that is known, with no lookup, not to be public.
func leadsInward(host string) bool {
	name := nameOf(host)
	if ip, err := netip.ParseAddr(name); err == nil {
		return !isPublic(ip)
	}
	return !strings.Contains(name, ".") || strings.HasSuffix(name, ".localhost")
}

// nameOf returns a host without its port and brackets.
func nameOf(host string) string { return (&url.URL{Host: host}).Hostname() }
