package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/web"
)

// maxConnections leaves the gateway descriptors for its store, however many connections an agent opens.
const maxConnections = 4096

// A Network serves a box until it is closed.
type Network struct {
	plan      Plan
	gate      Gate
	near, far socketMaker
	names     names
	sites     []endpoint
	proxies   []endpoint
	taken     map[netip.AddrPort]bool // what we listen at on the box's own loopback
	report    report

	ctx         context.Context
	stop        context.CancelFunc
	running     sync.WaitGroup
	connections chan struct{} // one for each that is open
}

// Start connects a box whose command has not started yet.
func (p Plan) Start(ctx context.Context, box Box, gate Gate) (*Network, error) {
	n := &Network{
		plan: p, gate: gate, near: box.Socket, far: box.FarSocket,
		sites: p.siteEndpoints(), proxies: p.proxyEndpoints(), taken: map[netip.AddrPort]bool{},
		connections: make(chan struct{}, maxConnections),
	}
	n.ctx, n.stop = context.WithCancel(ctx)
	steps := []func() error{
		func() error { return join(box) }, n.serveNames, n.listenFar, n.listenNear, n.watchRefusals, n.watchServers,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			n.Close()
			return nil, fmt.Errorf("cannot set up the sandbox's network: %w", err)
		}
	}
	return n, nil
}

// Close ends every connection. It returns what the person should be told, as one sentence or two for each thing.
func (n *Network) Close() []string {
	n.stop()
	n.running.Wait()
	return n.report.lines(n.plan, listeningOutside)
}

func listeningOutside() []netip.AddrPort {
	diag, err := outside.netlink(unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil
	}
	defer diag.Close()
	all, _ := diag.listening()
	return all
}

// keep closes c when the network is closed, unless release is called before, which closes it then.
func (n *Network) keep(c io.Closer) (release func()) {
	forget := context.AfterFunc(n.ctx, func() { c.Close() })
	return func() {
		forget()
		c.Close()
	}
}

func (n *Network) serveNames() error {
	conn, err := n.far.listenUDP(netip.AddrPortFrom(nameServer, 53))
	if err != nil {
		return err
	}
	n.keep(conn)
	n.running.Go(func() { n.names.serve(conn) })
	return nil
}

// listenFar takes the ports at which hosts other than the box's own loopback are reached.
func (n *Network) listenFar() error {
	ports := slices.Clone(webPorts)
	for _, e := range slices.Concat(n.sites, n.proxies) {
		if loopbacksOf(e.host) == nil && !slices.Contains(ports, e.port) {
			ports = append(ports, e.port)
		}
	}
	for _, port := range ports {
		listener, err := n.far.listen(netip.AddrPortFrom(netip.IPv6Unspecified(), port))
		if lacksIPv6(netip.IPv6Unspecified(), err) {
			listener, err = n.far.listen(netip.AddrPortFrom(netip.IPv4Unspecified(), port))
		}
		if err != nil {
			return fmt.Errorf("port %d: %w", port, err)
		}
		n.accept(listener, func(conn net.Conn) { n.toGate(conn, n.names.endpoint(localAddress(conn))) })
	}
	return nil
}

func (n *Network) toGate(conn net.Conn, to endpoint) {
	switch {
	case slices.Contains(n.proxies, to):
		n.gate.Proxy(conn)
	case slices.Contains(webPorts, to.port) || n.isSite(to):
		n.gate.Dialled(conn, to.String())
	default:
		n.report.refuse(refusal{to, false})
		reset(conn)
	}
}

// listenNear takes ports of the box's own loopback, but only those that mean something else on the machine's.
// Sites come first, so that listing a site's port is no way round the gate.
func (n *Network) listenNear() error {
	var failures []error
	take := func(e endpoint, serve func(net.Conn)) {
		for _, address := range loopbacksOf(e.host) {
			at := netip.AddrPortFrom(address, e.port)
			if n.taken[at] {
				continue
			}
			n.taken[at] = true
			listener, err := n.near.listen(at)
			if err == nil {
				n.accept(listener, serve)
			} else if !lacksIPv6(address, err) {
				failures = append(failures, fmt.Errorf("%v: %w", at, err))
			}
		}
	}
	gated := slices.DeleteFunc(slices.Concat(n.sites, n.proxies), func(e endpoint) bool {
		return loopbacksOf(e.host) == nil
	})
	for _, e := range gated {
		take(e, func(conn net.Conn) { n.toGate(conn, n.loopbackSite(conn, e)) })
	}
	for _, port := range n.plan.Policy.Exec.Ports {
		if !slices.ContainsFunc(gated, func(e endpoint) bool { return int(e.port) == port }) {
			take(endpoint{"localhost", uint16(port)}, n.toMachine)
		}
	}
	return errors.Join(failures...)
}

// saidLoopback finds a name of the loopback in a Host header, or as the server name of a TLS hello.
var saidLoopback = lazyregexp.Compile(`(?is)(?:\r\nhost: *|\x00\x00.)((?:[\w-]+\.)*localhost)`)

// loopbackSite tells apart the sites that share a port of the loopback, where the address does not.
// It only looks at the connection's first bytes, since the gate checks the name in each request.
func (n *Network) loopbackSite(conn net.Conn, first endpoint) endpoint {
	dialled := endpoint{localAddress(conn).Addr().String(), first.port}
	if slices.Contains(n.proxies, first) {
		return first
	}
	if match := saidLoopback().FindSubmatch(peek(conn)); match != nil {
		if said := (endpoint{strings.ToLower(string(match[1])), first.port}); n.isSite(said) {
			return said
		}
	}
	if n.isSite(dialled) {
		return dialled
	}
	return first
}

func (n *Network) isSite(e endpoint) bool {
	return slices.ContainsFunc(n.sites, func(site endpoint) bool { return site.covers(e) })
}

// toMachine relays a connection to the same port of the machine's loopback.
// It tries both addresses, since a program inside has no way to see that one of them would refuse.
func (n *Network) toMachine(conn net.Conn) {
	dialled := localAddress(conn)
	addresses := slices.Clone(loopbacks)
	if dialled.Addr().Is6() {
		slices.Reverse(addresses)
	}
	for _, address := range addresses {
		if web.IsOurs(dialled.Port()) {
			n.report.note(fmt.Sprintf("Refused localhost:%d, although exec.ports lists it: a writehold listens there, "+
				"and no agent may reach one.", dialled.Port()))
			break
		}
		server, err := new(net.Dialer).DialContext(n.ctx, "tcp", netip.AddrPortFrom(address, dialled.Port()).String())
		if err == nil {
			defer n.keep(server)()
			relay(conn, server)
			return
		}
	}
	reset(conn)
}

// accept hands over a listener's connections until the network is closed, or release is called.
func (n *Network) accept(listener net.Listener, serve func(net.Conn)) (release func()) {
	n.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(10 * time.Millisecond) // out of descriptors, until a connection ends
				continue
			}
			select {
			case n.connections <- struct{}{}:
				closeConn := n.keep(conn)
				release := sync.OnceFunc(func() {
					closeConn()
					<-n.connections
				})
				n.running.Go(func() { serve(counted{conn.(*net.TCPConn), release}) })
			default:
				n.report.note(fmt.Sprintf("Refused connections while %d were open, which is the limit.", maxConnections))
				reset(conn)
			}
		}
	})
	return n.keep(listener)
}

// A counted connection makes room for another when it is closed.
type counted struct {
	*net.TCPConn
	release func()
}

func (c counted) Close() error {
	c.release()
	return nil
}
