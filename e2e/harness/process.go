package harness

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Process is a program that a test started. It is killed when the test ends,
// and a race report or a panic on its stderr fails the test.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	stderr buffer
	exited chan struct{}
}

// Argv returns writehold's command line in this World, global flags included.
func (w *World) Argv(args ...string) []string {
	return slices.Concat([]string{w.Binary, "--config", w.Config, "--state", w.State}, w.Flags, args)
}

// command prepares a program that sees only this World and has no terminal.
func (w *World) command(argv []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = w.Dir
	cmd.Env = []string{"HOME=" + w.Home, "USERPROFILE=" + w.Home, "GORACE=atexit_sleep_ms=0", "WRITEHOLD_DESKTOP=off", "WRITEHOLD_INBOX=off"}
	for _, name := range []string{"PATH", "SYSTEMROOT", "TMPDIR", "GOCOVERDIR", "WRITEHOLD_TEST_WITHOUT"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Env = append(cmd.Env, w.Env...)
	cmd.SysProcAttr = ownSession(false)
	cmd.WaitDelay = time.Second // a child may outlive it and hold its stderr
	return cmd
}

func (w *World) start(cmd *exec.Cmd) *Process {
	w.T.Helper()
	p := &Process{t: w.T, cmd: cmd, exited: make(chan struct{})}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	w.DropRoot(cmd)
	check(w.T, cmd.Start())
	go func() {
		cmd.Wait()
		close(p.exited)
	}()
	w.processes = append(w.processes, p)
	w.T.Cleanup(p.finish)
	return p
}

func (p *Process) finish() {
	p.Kill()
	stderr := p.Stderr()
	if strings.Contains(stderr, "WARNING: DATA RACE") || strings.Contains(stderr, "\ngoroutine ") {
		p.t.Errorf("%s raced or panicked", p)
	}
	if p.t.Failed() && stderr != "" {
		p.t.Logf("stderr of %s:\n%.8000s", p, stderr)
	}
}

// String is the command line without the flags that every command has.
func (p *Process) String() string {
	args := p.cmd.Args
	if i := slices.Index(args, "--state"); i >= 0 {
		args = args[i+2:]
	}
	return "`" + strings.Join(args, " ") + "`"
}

// Stderr returns what the process has written there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	check(p.t, p.cmd.Process.Signal(signal))
}

// Kill is kill -9. It returns when the process is gone.
func (p *Process) Kill() {
	p.cmd.Process.Kill()
	<-p.exited
}

// ExitCode waits for the process to end.
func (p *Process) ExitCode() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s did not exit", p)
	}
	return p.cmd.ProcessState.ExitCode()
}

// A buffer can be read while a process writes to it.
type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
