package harness

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
)

// NewUser is New for tests of `writehold exec`, and skips them where there is no such thing. If the tests
// run as root, the World's processes run as nobody, who is given the World's files before each of them starts.
func NewUser(t testing.TB) *World {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("exec confines only on Linux")
	}
	w := New(t)
	w.ofNobody = os.Geteuid() == 0
	for _, dir := range []string{binDir, filepath.Dir(w.root)} {
		check(t, os.Chmod(dir, 0o755))
	}
	return w
}

// ExecArgv returns the command line that runs command under `writehold exec`, for Program or Spawn.
func (w *World) ExecArgv(command ...string) []string {
	return w.Argv(slices.Concat([]string{"exec", "--"}, command)...)
}

// Exec runs a script for sh under `writehold exec` to its end, with no terminal and no input.
func (w *World) Exec(script string) Output {
	w.T.Helper()
	return w.StartExec(script).Output()
}

// StartExec is Exec that does not wait.
func (w *World) StartExec(script string) *Program {
	w.T.Helper()
	return w.Program("", w.ExecArgv("sh", "-c", script)...)
}

// ExecOnTerminal starts a command under `writehold exec` on a pseudo-terminal.
func (w *World) ExecOnTerminal(command ...string) *Terminal {
	w.T.Helper()
	return w.onTerminal(w.ExecArgv(command...))
}

// Outside runs a script for sh to its end as the World's user, in no sandbox.
func (w *World) Outside(script string) Output {
	w.T.Helper()
	return w.Program("", "sh", "-c", script).Output()
}

// Stdout returns what the program has written there so far.
func (p *Program) Stdout() string { return p.stdout.String() }
