package upstream

import (
	"io"

	"github.com/writehold/writehold/internal/lib/budget"
)

// room asks whether that much of x's answer may be kept. The wait is no silence of the server's.
func (c *Conn) room(x *exchange, size int, mayWait bool) error {
	if size <= budget.Small || x == nil || x.call == nil || x.call.request == nil || x.call.request.Room == nil {
		return nil
	}
	defer c.pause(x.call)()
	if err := x.call.request.Room(size, mayWait); err != nil {
		return errNoRoom.because(err)
	}
	return nil
}

// roomOnPipe is room for a message of which only the start has come.
// It is charged if it can belong to only one request.
func (c *Conn) roomOnPipe(size int) error {
	var only *exchange
	c.mu.Lock()
	if len(c.pending) == 1 {
		for _, x := range c.pending {
			only = x
		}
	}
	c.mu.Unlock()
	return c.room(only, size, !c.session.options.Shared)
}

// A meter reads the messages on a request's own response, and asks for room as each grows.
type meter struct {
	io.Reader
	conn  *Conn
	x     *exchange
	size  int  // of the present message
	sized bool // its size was declared, and there is room for it
}

func (m *meter) Read(p []byte) (int, error) {
	if !m.sized {
		if err := m.conn.room(m.x, m.size, true); err != nil {
			m.x.fail(err)
			return 0, err
		}
	}
	n, err := m.Reader.Read(p)
	m.size += n
	budget.Yield(m.size)
	return n, err
}
