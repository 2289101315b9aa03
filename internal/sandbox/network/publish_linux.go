package network

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// lookEvery is how often the box's listeners are looked at. The kernel announces no new one.
const lookEvery = 200 * time.Millisecond

// A server is what listens at one port inside.
type server struct {
	addresses []netip.AddrPort
	since     time.Time
	release   []func() // of its listeners outside
}

// watchServers gives each server inside its port of the machine's loopback, while it listens and if the plan allows.
func (n *Network) watchServers() error {
	diag, err := n.near.netlink(unix.NETLINK_SOCK_DIAG)
	if err != nil {
		n.report.note("No server inside could be opened from this machine: the kernel does not list sockets.")
		return nil
	}
	n.running.Go(func() {
		defer diag.Close()
		servers := map[uint16]*server{}
		defer n.follow(servers, nil)
		ticker := time.NewTicker(lookEvery)
		defer ticker.Stop()
		for {
			select {
			case <-n.ctx.Done():
				return
			case <-ticker.C:
			}
			if listening, err := diag.listening(); err == nil {
				n.follow(servers, listening)
			}
		}
	})
	return nil
}

// follow brings servers up to date.
func (n *Network) follow(servers map[uint16]*server, listening []netip.AddrPort) {
	now := map[uint16][]netip.AddrPort{}
	for _, at := range listening {
		if !n.taken[at] {
			now[at.Port()] = append(now[at.Port()], at)
		}
	}
	for port, s := range servers {
		if !slices.Equal(s.addresses, now[port]) {
			s.withdraw()
			delete(servers, port)
			n.report.served(port, time.Since(s.since))
		}
	}
	for port, addresses := range now {
		if servers[port] == nil {
			servers[port] = &server{addresses: addresses, since: time.Now()}
			if n.plan.publishes(port) {
				n.publish(servers[port], port)
			}
		}
	}
}

// publish takes both addresses or neither, so that "localhost" never leads to two programs.
// A port that is in use is not tried again: its owner may only be restarting.
func (n *Network) publish(s *server, port uint16) {
	var listeners []net.Listener
	for _, address := range loopbacks {
		listener, err := outside.listen(netip.AddrPortFrom(address, port))
		if err == nil {
			listeners = append(listeners, listener)
		} else if !lacksIPv6(address, err) {
			for _, listener := range listeners {
				listener.Close()
			}
			n.report.note(fmt.Sprintf("The server at port %d inside could not be opened from this machine (%v). "+
				"Free that port, or start the server at another.", port, err))
			return
		}
	}
	for _, listener := range listeners {
		s.release = append(s.release, n.accept(listener, func(conn net.Conn) { n.toServer(conn, s) }))
	}
	n.report.note(fmt.Sprintf("The server at port %d inside was open to this machine as localhost:%[1]d.", port))
}

func (s *server) withdraw() {
	for _, release := range s.release {
		release()
	}
}

// toServer relays a connection from the machine, whichever address the server chose.
func (n *Network) toServer(conn net.Conn, s *server) {
	to := s.addresses[0]
	switch to.Addr() {
	case netip.IPv4Unspecified():
		to = netip.AddrPortFrom(loopbacks[0], to.Port())
	case netip.IPv6Unspecified():
		to = netip.AddrPortFrom(loopbacks[1], to.Port())
	}
	inside, err := n.near.dial(to)
	if err != nil {
		reset(conn)
		return
	}
	defer n.keep(inside)()
	relay(conn, inside)
}
