package harness

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/testenv"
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

// ShellOnTerminal starts an interactive bash, whose prompt is "ready>".
// In it, $EXEC stands for `writehold exec --`.
func (w *World) ShellOnTerminal() *Terminal {
	w.T.Helper()
	return w.onTerminal([]string{"env", "PS1=ready>", "TERM=dumb", "EXEC=" + strings.Join(w.ExecArgv(), " "),
		testenv.Program(w.T, "bash"), "--norc", "--noediting", "-i"})
}

// Await waits for new text that matches a regular expression. It leaves what follows that for the next Await.
func (term *Terminal) Await(text string) *Terminal {
	term.t.Helper()
	pattern := regexp.MustCompile(text)
	Eventually(term.t, "the text "+text, func() bool {
		match := pattern.FindStringIndex(term.Stderr()[term.seen:])
		if match != nil {
			term.seen += match[1]
		}
		return match != nil
	})
	return term
}

// HangUp closes the terminal's window.
func (term *Terminal) HangUp() {
	term.t.Helper()
	check(term.t, term.keyboard.(io.Closer).Close())
}
