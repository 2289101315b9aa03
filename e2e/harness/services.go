package harness

import (
	"net"
	"os"
	"os/exec"
	"testing"
)

// startService runs a server on a free loopback port until the test ends, and
// returns once ready says so. If another process takes the port first, the
// server exits, and is tried again on a new one.
func startService(t testing.TB, command func(port int) *exec.Cmd, ready func(port int) bool) (port int, p *Process) {
	t.Helper()
	for range 5 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		port = listener.Addr().(*net.TCPAddr).Port
		listener.Close()
		p = awaitService(t, command(port), func() bool { return ready(port) })
		if !p.ended() {
			return port, p
		}
	}
	t.Fatalf("%s did not start:\n%s", p, p.Stderr())
	return 0, nil
}

// awaitService starts a server, and returns when it is ready or has exited.
func awaitService(t testing.TB, cmd *exec.Cmd, ready func() bool) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stderr, &p.stderr
	check(t, cmd.Start())
	go func() {
		cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		cmd.Process.Signal(os.Interrupt) // so that it ends its own children
		<-p.exited
	})
	Eventually(t, p.String(), func() bool { return p.ended() || ready() })
	return p
}

func (p *Process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}
