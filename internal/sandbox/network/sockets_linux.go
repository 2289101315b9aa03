package network

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// A socketMaker makes sockets in one network. A socket stays in it, whichever process binds or connects it.
type socketMaker func(domain, kind, protocol int) (*os.File, error)

// outside is the machine's own network.
var outside socketMaker = func(domain, kind, protocol int) (*os.File, error) {
	fd, err := unix.Socket(domain, kind|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}

func family(a netip.Addr) uint8 {
	if a.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

func sockaddr(a netip.AddrPort) unix.Sockaddr {
	if a.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: a.Addr().As4(), Port: int(a.Port())}
	}
	return &unix.SockaddrInet6{Addr: a.Addr().As16(), Port: int(a.Port())}
}

// lacksIPv6 reports whether err says only that the machine has no IPv6.
func lacksIPv6(at netip.Addr, err error) bool {
	return at.Is6() && (errors.Is(err, unix.EAFNOSUPPORT) || errors.Is(err, unix.EADDRNOTAVAIL))
}

// listen at IPv6's unspecified address takes IPv4 too.
func (m socketMaker) listen(at netip.AddrPort) (net.Listener, error) {
	file, err := m(int(family(at.Addr())), unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	fd := int(file.Fd())
	unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	if err := unix.Bind(fd, sockaddr(at)); err != nil {
		return nil, err
	}
	if err := unix.Listen(fd, 4096); err != nil {
		return nil, err
	}
	return net.FileListener(file)
}

func (m socketMaker) listenUDP(at netip.AddrPort) (net.PacketConn, error) {
	file, err := m(int(family(at.Addr())), unix.SOCK_DGRAM, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := unix.Bind(int(file.Fd()), sockaddr(at)); err != nil {
		return nil, err
	}
	return net.FilePacketConn(file)
}

// dial does not wait for the other side. A refusal is the error of the first read.
func (m socketMaker) dial(to netip.AddrPort) (net.Conn, error) {
	file, err := m(int(family(to.Addr())), unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	fd := int(file.Fd())
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, err
	}
	if err := unix.Connect(fd, sockaddr(to)); err != nil && err != unix.EINPROGRESS {
		return nil, err
	}
	return net.FileConn(file)
}

// relay copies both ways, within the kernel, until both have ended. It passes on a half-close and a reset.
func relay(a, b net.Conn) {
	defer a.Close()
	defer b.Close()
	copyTo := func(to, from net.Conn) {
		if _, err := io.Copy(tcp(to), tcp(from)); err != nil {
			reset(to)
			reset(from)
			return
		}
		tcp(to).CloseWrite()
	}
	done := make(chan struct{})
	go func() {
		copyTo(a, b)
		close(done)
	}()
	copyTo(b, a)
	<-done
}

// reset ends a connection so that its other side sees a failure, and not an empty answer.
func reset(conn net.Conn) {
	tcp(conn).SetLinger(0)
	conn.Close()
}

// peek waits for a connection's first bytes, and leaves them to be read.
func peek(conn net.Conn) []byte {
	start, size := make([]byte, 4096), 0
	if raw, err := tcp(conn).SyscallConn(); err == nil {
		raw.Read(func(fd uintptr) (done bool) {
			size, _, err = unix.Recvfrom(int(fd), start, unix.MSG_PEEK)
			return err != unix.EAGAIN
		})
	}
	return start[:max(size, 0)]
}

func localAddress(conn net.Conn) netip.AddrPort {
	a := conn.LocalAddr().(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(a.Addr().Unmap(), a.Port())
}

func tcp(conn net.Conn) *net.TCPConn {
	if c, ok := conn.(counted); ok {
		return c.TCPConn
	}
	return conn.(*net.TCPConn)
}
