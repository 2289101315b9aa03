package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/upstream/child"
)

// stdio is the transport to a child process.
type stdio struct {
	conn    *Conn
	process *child.Process
	out     outbox
}

func (c *Conn) openStdio() error {
	options := &c.session.options
	env := c.pass.over(&Pass{Env: options.Env}).Env // of two with one name, the last counts
	process, err := child.Start(options.Command, env, options.Dir, options.Sandbox, options.Held.Writer(options.Stderr))
	if err != nil {
		return errStart.because(err)
	}
	t := &stdio{conn: c, process: process}
	t.out.pipe, t.out.broken = process.Stdin, func() { go t.hangUp() }
	c.transport = t
	go t.read()
	return nil
}

func (t *stdio) read() {
	lines := wire.NewLineReader(t.process.Stdout)
	lines.Room = t.conn.roomOnPipe
	lines.Each(func(line []byte, skipped *wire.TooLargeError) {
		if skipped != nil {
			t.conn.discard(skipped.Partial, cmp.Or(skipped.NoRoom, errTooLarge.because(skipped)), nil)
		}
		t.conn.receive(line, nil)
	})
	t.conn.retired.Store(true)
	err := errExited.because(errors.New("it closed its output"))
	if status := t.process.ExitStatus(); status != "" {
		err = fmt.Errorf("%w (%s)", errExited, status)
	}
	t.conn.end(t.withStderr(err))
}

// hangUp stops a child that no longer reads. Its output ends, and with that the
// Conn, after any answers that it has already written.
func (t *stdio) hangUp() {
	t.conn.retired.Store(true)
	t.process.Stop()
}

// withStderr adds the end of the child's standard error, unless that may be about another host's calls.
func (t *stdio) withStderr(err error) error {
	if t.conn.session.options.Shared && t.conn.Greeting() != nil {
		return err
	}
	if tail := t.process.StderrTail(); tail != "" {
		return fmt.Errorf("%w. Its standard error ends:\n%s", err, t.conn.session.quote(tail))
	}
	return err
}

func (t *stdio) carry(ctx context.Context, x *exchange) (protocol.Reply, error) {
	f := &frame{exchange: x, rest: append(x.message.Append(nil), '\n')}
	t.out.put(f)
	reply, err := x.wait(ctx)
	return reply, failed(t.out.withdraw(f), err)
}

// A child cannot be replaced unnoticed, but its pass can be outdated.
func (t *stdio) needsVerify() bool { return t.conn.pass != t.conn.session.pass.Load() }

func (t *stdio) verify() error {
	t.conn.retire()
	return nil
}

func (t *stdio) close() { t.process.Stop() }
