package web

import (
	"io"
	"net"
	"runtime"
	"strconv"
)

// The ports that stores share out for their inboxes. Systems hand out higher ones for outgoing connections.
const FirstInboxPort, InboxPorts = 20000, 10000

// IsReserved reports whether a person may look for a writehold at a port, even while none listens there.
func IsReserved(port uint16) bool {
	return port == 7413 || port == 7414 || FirstInboxPort <= port && port < FirstInboxPort+InboxPorts
}

// Listen takes a TCP address for one of writehold's own servers. On Linux it also marks
// the port with an abstract socket, which every process sees and which ends with this one.
func Listen(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil || runtime.GOOS != "linux" {
		return listener, err
	}
	mark, err := net.ListenPacket("unixgram", markOf(uint16(listener.Addr().(*net.TCPAddr).Port)))
	if err != nil {
		return listener, nil // the port is marked already, for another address
	}
	return marked{listener, mark}, nil
}

// IsOurs reports whether any writehold listens at a port of this machine. It knows only on Linux.
func IsOurs(port uint16) bool {
	conn, err := net.Dial("unixgram", markOf(port))
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func markOf(port uint16) string { return "@writehold/port/" + strconv.Itoa(int(port)) }

type marked struct {
	net.Listener
	mark io.Closer
}

func (m marked) Close() error {
	defer m.mark.Close()
	return m.Listener.Close()
}
