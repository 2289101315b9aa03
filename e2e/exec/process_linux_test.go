package exec

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// bareWorld has a policy with no servers. Its scripts outside have $EXEC for `writehold exec --`.
func bareWorld(t *testing.T) *harness.World {
	t.Parallel()
	testenv.Program(t, "/usr/bin/python3")
	w := harness.NewUser(t)
	w.Signed(fixture.People)
	w.Env = append(w.Env, "EXEC="+strings.Join(w.ExecArgv(), " "))
	return w
}

// failing defines a shell function that prints its command if that works.
const failing = `no() { if ("$@") >/dev/null 2>&1; then echo "could $*"; fi; }; `

func wantWords(t *testing.T, out harness.Output, want string) {
	t.Helper()
	if got := strings.Join(strings.Fields(out.OK().Stdout), " "); got != want {
		t.Errorf("got  %s\nwant %s\n%s", got, want, out.Stderr)
	}
}

func awaitPrinted(t *testing.T, p *harness.Program, text string) {
	t.Helper()
	harness.Eventually(t, text, func() bool { return strings.Contains(p.Stdout(), text) })
}

func TestExecEndsAsItsCommandDid(t *testing.T) {
	w := bareWorld(t)
	w.WriteFile(filepath.Join(w.Dir, "text"), "echo no first line\n")
	w.WriteFile(filepath.Join(w.Dir, "ends.py"), `
import os, subprocess
for script in "exit 0", "exit 7", "exit 130", "kill -INT $$", "kill -KILL $$", "kill -SEGV $$":
    print(subprocess.run(os.environ["EXEC"].split() + ["sh", "-c", script]).returncode)`)
	wantWords(t, w.Outside(`/usr/bin/python3 ends.py
		$EXEC no-such-program; echo $?
		$EXEC ./text; echo $?
		chmod +x text; $EXEC ./text`).Says(`"no-such-program"`, "permission denied"),
		"0 7 130 -2 -9 -11 127 126 no first line")
}

func TestStreamsPassWithoutATerminal(t *testing.T) {
	w := bareWorld(t)
	w.WriteFile(filepath.Join(w.Home, "prompt"), "first\nsecond\n")
	wantWords(t, w.Outside(`
		head -c 3000000 /dev/urandom > bytes; cat bytes | $EXEC cat | cmp - bytes
		$EXEC sh -c 'echo out; echo err >&2; test -t 0 || test -t 1 || echo none' 2>errors; cat errors
		$EXEC yes | head -1
		$EXEC printf %s "$(printf '\377')" | od -An -tx1
		{ read line; $EXEC sh -c 'cat; echo changed > /dev/stdin; chmod 0 /dev/stdin' 2>/dev/null; } < ~/prompt; cat ~/prompt
		$EXEC true < ~ || echo refused`).Says("would lead out of the sandbox"),
		"out none err y ff second first second refused")
}

func TestSignalsAreForwarded(t *testing.T) {
	w := bareWorld(t)
	p := w.StartExec(`for s in HUP INT QUIT USR1; do trap "echo got $s" $s; done; trap 'exit 9' TERM
		echo started; while :; do sleep 600 & wait; done`)
	awaitPrinted(t, p, "started")
	for name, signal := range map[string]os.Signal{
		"HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "QUIT": syscall.SIGQUIT, "USR1": syscall.SIGUSR1,
	} {
		p.Signal(signal)
		awaitPrinted(t, p, "got "+name)
	}
	p.Signal(syscall.SIGTERM)
	p.Output().Exits(9)
	wantWords(t, w.Outside(`nohup $EXEC sh -c 'kill -HUP $$; echo lives'`), "lives")
}

// running counts the processes of this machine whose arguments hold text.
func running(text string) (n int) {
	for _, path := range testenv.Must(filepath.Glob("/proc/[0-9]*/cmdline")) {
		if arguments, _ := os.ReadFile(path); strings.Contains(string(arguments), text) {
			n++
		}
	}
	return n
}

func TestNothingOutlivesExec(t *testing.T) {
	w := bareWorld(t)
	length := fmt.Sprint("600.", os.Getpid())
	w.WriteFile(filepath.Join(w.Dir, "daemon"), `trap '' HUP TERM; (setsid sleep `+length+` &)
		until test -e "$1"; do sleep 0.02; done`)
	started := func() { harness.Eventually(t, "the daemon", func() bool { return running(length) > 0 }) }

	p := w.StartExec("sh daemon end")
	started()
	w.WriteFile(filepath.Join(w.Dir, "end"), "")
	p.Output().OK()
	fixture.Want(t, "the processes left", running(length), 0)

	p = w.StartExec("kill -STOP 1; sh daemon never")
	started()
	p.Kill()
	harness.Eventually(t, "the daemon to die", func() bool { return running(length) == 0 })
}

func TestTheSweepAfterAKilledExecWaitsForTheSandboxToEnd(t *testing.T) {
	w := bareWorld(t)
	// Stopping init stands for a busy machine, on which it is slow to notice. The agent outlasts the sweeper's pause.
	w.Outside(`$EXEC sh -c 'touch started; until test -e killed; do sleep 0.02; done
			sleep 0.6; echo {} > .mcp.json; touch planted' &
		await() { until test -e $1; do sleep 0.02; done; }
		await started
		for child in $(cat /proc/$!/task/*/children)
		do grep -qa writehold-init /proc/$child/cmdline && init=$child; done
		kill -STOP $init; kill -KILL $!; touch killed; await planted; kill -CONT $init
		await .mcp.json.disarmed`).OK()
}

func TestTheAgentHasNoHoldOnOtherProcesses(t *testing.T) {
	w := bareWorld(t)
	w.WriteFile(filepath.Join(w.Dir, "inside"), failing+`
		no kill -0 $1; no ls /proc/$1; no cat /proc/1/environ; no cat /proc/1/mem
		no ls /proc/1/root/; no readlink /proc/1/fd/0
		for task in /proc/1/task/*; do no cat $task/environ; done
		trap '' USR1; kill -USR1 0
		for s in HUP INT QUIT TERM USR1 USR2 TSTP STOP KILL; do kill -$s 1; done
		ls /proc/self/fd
		grep -E '^(Cap|NoNewPrivs)' /proc/self/status | cut -f2 | uniq
		tr -d '\0' < /proc/1/cmdline; echo
		/usr/bin/python3 calls.py`)
	w.WriteFile(filepath.Join(w.Dir, "calls.py"), fmt.Sprintf(`
import ctypes, errno, fcntl, os, socket, termios
libc = ctypes.CDLL(None, use_errno=True)
def call(*args):
    print("works" if libc.syscall(*map(ctypes.c_long, args)) >= 0 else errno.errorcode[ctypes.get_errno()])
_, terminal = os.openpty()
call(%d, 0x4206, 1, 0, 0)             # PTRACE_SEIZE
call(%d, 0, -3, 0)                    # the session's keyring
call(%d, socket.AF_VSOCK, socket.SOCK_STREAM, 0)
call(%[3]d, socket.AF_INET, socket.SOCK_RAW, 1)
for request in termios.TIOCSTI, termios.TIOCSTI | 1 << 32, termios.TIOCLINUX:
    call(%d, terminal, request, 0)`, syscall.SYS_PTRACE, syscall.SYS_KEYCTL, syscall.SYS_SOCKET, syscall.SYS_IOCTL))
	wantWords(t, w.Outside(`trap 'echo signalled' USR1; $EXEC sh inside $$ 7< ~ 8> ~/open`),
		"0 1 2 3 0000000000000000 1 writehold-init EPERM ENOSYS EAFNOSUPPORT EPERM EACCES EACCES EACCES")
}

func TestANestedSandboxWorksAndUndoesNothing(t *testing.T) {
	testenv.Program(t, "bwrap")
	w := bareWorld(t)
	w.Outside("git init -q").OK()
	w.WriteFile(filepath.Join(w.Dir, "nested"), failing+`
		for path in .git/hooks /etc/hosts /usr; do no umount $path; no umount -l $path; done
		no mount -o remount,bind,rw /etc/hosts; no test -w /etc/hosts; no rm .git/config; no mv .git moved
		mkdir /tmp/under /tmp/lower; no mount --bind .git /tmp/under
		no mount -t overlay -o userxattr,lowerdir=/tmp/lower,upperdir=.git,workdir=$(mktemp -dp .) own /tmp/under
		mount -t tmpfs own /tmp/under && id -u`)
	wantWords(t, w.Exec(`
		bwrap --unshare-all --die-with-parent --new-session --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp \
			--bind "$PWD" "$PWD" sh -c 'echo $$ > made; ! rm .git/config'; cat made
		unshare -Urmpfn --mount-proc sh nested`), "2 0")
}

func TestExecSaysHowToTurnNamespacesOn(t *testing.T) {
	w := bareWorld(t)
	// The limit is that of a namespace which the test makes.
	out := w.Outside(`unshare -Ur sh -c 'echo 0 > /proc/sys/user/max_user_namespaces; $EXEC touch ran'; ls`)
	harness.Contains(t, out.Stderr, "cannot confine", "sysctl user.max_user_namespaces=")
	fixture.Want(t, "the files made", out.Stdout, "")
}

func TestDoctorSaysWhetherTheSandboxAndItsNetworkCanBeMade(t *testing.T) {
	w := bareWorld(t)
	doctor := strings.Join(w.Argv("doctor", "--json"), " ")
	w.Outside(doctor).Says(`"confines": true`)
	for limit, cause := range map[string]string{
		"0": "sysctl user.max_net_namespaces=", "1": "cannot set up the sandbox's network",
	} {
		out := w.Outside(`unshare -Ur sh -c 'echo ` + limit + ` > /proc/sys/user/max_net_namespaces; ` + doctor + `'`)
		out.Says(`"confines": false`, "cannot_confine", cause)
	}
}

func TestExecWorksForRoot(t *testing.T) {
	w := bareWorld(t)
	wantWords(t, w.Outside(`unshare -Ur $EXEC sh -c 'id -u; touch made
		grep CapEff /proc/self/status; test -w /usr || ls'`), "0 CapEff: 0000000000000000 made")
}
