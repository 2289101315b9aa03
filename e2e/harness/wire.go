package harness

import (
	"fmt"
	"net"
	"sync"
	"testing"
)

// A Wire carries TCP connections to a port on loopback, and lets a test meddle with them.
type Wire struct {
	Port int

	mu    sync.Mutex
	conns []net.Conn
	tap   Tap
}

// A Tap sees bytes on their way, and says whether they arrive. The connection stays open if not.
type Tap func(data []byte, toServer bool) (arrive bool)

// NewWire listens until the test ends.
func NewWire(t testing.TB, to int) *Wire {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	w := &Wire{Port: listener.Addr().(*net.TCPAddr).Port}
	t.Cleanup(func() {
		listener.Close()
		w.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			w.connect(client, to)
		}
	}()
	return w
}

func (w *Wire) connect(client net.Conn, to int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", to))
	if err != nil {
		client.Close()
		return
	}
	w.conns = append(w.conns, client, server)
	go w.carry(client, server, true)
	go w.carry(server, client, false)
}

func (w *Wire) carry(from, to net.Conn, toServer bool) {
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		w.mu.Lock()
		tap := w.tap
		w.mu.Unlock()
		if tap == nil || tap(buffer[:n], toServer) {
			to.Write(buffer[:n])
		}
	}
}

// SetTap applies to every connection from now on. Nil lets everything arrive.
func (w *Wire) SetTap(tap Tap) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tap = tap
}

// Cut closes the connections that there are.
func (w *Wire) Cut() { w.CutWhile(func() {}) }

// CutWhile is Cut, and has new connections wait until f returns.
func (w *Wire) CutWhile(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, conn := range w.conns {
		conn.Close()
	}
	w.conns = nil
	f()
}
