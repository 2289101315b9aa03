package exec

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// fullScreen reads single keys, and stops itself on Ctrl-Z, as agents' interfaces do.
const fullScreen = `
import os, signal, termios, tty
say = lambda text: os.write(1, f"<{text}>\r\n".encode())
signal.signal(signal.SIGWINCH, lambda *_: say("size %d %d" % tuple(os.get_terminal_size())))
cooked = termios.tcgetattr(0)
tty.setraw(0)
say("drawn")
while (key := os.read(0, 1)) != b"q":
    if key in b"\x1as":
        say("left the screen")
        termios.tcsetattr(0, termios.TCSANOW, cooked)
        os.kill(0, signal.SIGSTOP if key == b"s" else signal.SIGTSTP)
        tty.setraw(0)
        say("drawn")
    elif key == b"k":
        os.kill(os.getpid(), signal.SIGKILL)
    else:
        say("key " + key.hex())`

func shellWithAgent(t *testing.T) (*harness.World, *harness.Terminal) {
	w := bareWorld(t)
	w.WriteFile(filepath.Join(w.Dir, "agent.py"), fullScreen)
	return w, w.ShellOnTerminal().Await("ready>")
}

const runAgent = "$EXEC /usr/bin/python3 agent.py"

func TestAFullScreenProgramWorks(t *testing.T) {
	_, term := shellWithAgent(t)
	term.Resize(100, 30).Type("$EXEC sh -c 'stty size; tty; echo to it > /dev/tty'\n")
	term.Await(`30 100\s+/dev/pts/0\s+to it\s+ready>`)
	term.Type(runAgent + "\n").Await("<drawn>\r\n")
	term.Type("\x03\r\x13").Await(`<key 03>\s+<key 0d>\s+<key 13>`)
	term.Resize(90, 20).Await("<size 90 20>")
	for _, key := range []string{"\x1a", "s"} {
		term.Type(key).Await(`(?s)<left the screen>.*Stopped.*ready>`)
		term.Type("echo $((6*7))\n").Await(`42\s+ready>`)
		term.Type("fg\n").Await("<drawn>").Type("a").Await("<key 61>")
	}
	term.Type("q").Await("ready>").Type("echo status $?\n").Await("status 0")
}

func TestCtrlCAndCtrlZReachAnOrdinaryProgram(t *testing.T) {
	w, term := shellWithAgent(t)
	w.WriteFile(filepath.Join(w.Dir, "lines"), `trap 'echo interrupted' INT; echo reading
		while :; do read line && echo "read $line" && test "$line" = last && exec cat; done`)
	// The shell waits for the script around exec, so that must stop too.
	term.Type("bash -c '$EXEC sh lines; echo status $?'\n").Await("reading")
	term.Type("\x03").Await("interrupted").Type("one\n").Await("read one")
	term.Type("\x1a").Await(`(?s)Stopped.*ready>`)
	w.CLI("freeze").OK() // which writes to the store
	term.Type("fg\n").Await(`sh lines`).Type("last\n").Await("read last")
	term.Type("again\n").Await(`again\s+again`).Type("\x03").Await("status 130")
}

func TestWhatIsTypedAfterCtrlZStaysOutside(t *testing.T) {
	w, term := shellWithAgent(t)
	w.WriteFile(filepath.Join(w.Dir, "listener.py"), `
import os, signal
if os.fork():
    os.wait()
os.setpgid(0, 0)
signal.signal(signal.SIGTTOU, signal.SIG_IGN)
os.tcsetpgrp(0, os.getpid())
os.killpg(os.getppid(), signal.SIGSTOP)
print("heard", input(), flush=True)`)
	term.Type("$EXEC /usr/bin/python3 listener.py\n").Await(`(?s)Stopped.*ready>`)
	term.Type("echo a-passphrase-$((6*7))\n").Await(`a-passphrase-42\s+ready>`)
	harness.Lacks(t, term.Stderr(), "heard echo")
}

func TestModesAreRestored(t *testing.T) {
	w, term := shellWithAgent(t)
	term.Type("sh -c 'stty erase ^H; stty -g >before; $EXEC stty -g >inside; " + runAgent + "; stty -g >after'\n")
	term.Await("<drawn>").Type("k").Await("ready>")
	modes := func(name string) string { return w.ReadFile(filepath.Join(w.Dir, name)) }
	fixture.Want(t, "the modes inside", modes("inside"), modes("before"))
	fixture.Want(t, "the modes afterwards", modes("after"), modes("before"))
}

func TestPipelinesAndBackgroundJobsShareTheKeyboard(t *testing.T) {
	w, term := shellWithAgent(t)
	// A pager gets the keys, since the command does not ask for them.
	term.Type(`$EXEC sh -c 'echo page; until test -e end; do sleep 0.02; done' | ` +
		`{ read page; echo "<$page>"; read key </dev/tty; echo "pager got $key"; touch end; }` + "\n")
	term.Await("<page>").Type("space\n").Await(`(?s)pager got space.*ready>`)

	term.Type(`echo piped | $EXEC sh -c 'read a; echo "<$a>"; read b </dev/tty; echo "$a and $b"' | cat` + "\n")
	term.Await("<piped>").Type("typed\n").Await(`(?s)piped and typed.*ready>`)

	term.Type(`$EXEC sh -c 'echo "<$0>"; exec sleep 600' | cat` + "\n").Await("<sh>")
	term.Type("\x1a").Await(`(?s)Stopped.*ready>`).Type("fg\n").Await("sleep 600")
	term.Type("\x03").Await("ready>")

	term.Type("set -b; " + runAgent + " &\n").Await("Stopped")
	term.Type("fg\n").Await("<drawn>").Type("\x1a").Await("Stopped")
	term.Type("bg\n").Await("Stopped").Type("fg\n").Await("<drawn>").Type("q").Await("ready>")

	// All of a long output is shown before exec ends.
	out := w.ExecOnTerminal("seq", "30000").Finish().OK()
	fixture.Want(t, "the lines shown", strings.Count(out.Stdout, "\r\n"), 30000)
}

func TestCtrlZDoesNothingWithoutAShell(t *testing.T) {
	w := bareWorld(t)
	w.WriteFile(filepath.Join(w.Dir, "agent.py"), fullScreen)
	term := w.ExecOnTerminal("/usr/bin/python3", "agent.py").Await("<drawn>")
	term.Type("\x1a").Await("<drawn>").Type("q").Finish().OK()
}

func TestAShellInsideHasItsOwnJobs(t *testing.T) {
	_, term := shellWithAgent(t)
	term.Type("$EXEC env PS1=in$((1+1))side bash --norc --noediting\n").Await("in2side")
	term.Type("/usr/bin/python3 agent.py\n").Await("<drawn>").Type("\x1a").Await(`(?s)Stopped.*in2side`)
	term.Type("fg\n").Await("<drawn>").Type("q").Await("in2side")
	term.Type("suspend\n").Await(`(?s)Stopped.*ready>`).Type("fg\n").Await("in2side")
	term.Type("exit 3\n").Await("ready>").Type("echo status $?\n").Await("status 3")
}

func TestClosingTheWindowEndsTheCommand(t *testing.T) {
	w := bareWorld(t)
	// Its output wakes the harness's reader, which keeps the terminal open until then.
	term := w.ExecOnTerminal("sh", "-c", `trap '' HUP; (while echo waiting; do sleep 0.05; done) & read line || exit 4`)
	term.Await("waiting").HangUp()
	fixture.Want(t, "the exit code", term.ExitCode(), 4)
}
