package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	initName = "writehold-init" // its argv[0]
	ordersFD = 3
	eventsFD = 4
)

// A boxInit is the first process of a Box. It keeps its capabilities there, and is given no variables.
type boxInit struct {
	events  *channel
	root    *root
	far     chan func() // runs on the thread that is in the far network namespace
	command int         // its process, and process group; 0 until it runs
	tty     *os.File    // the command's terminal, if it has one
	held    *os.File    // the Command's Hold
}

// runInit obeys orders until the process outside has gone.
func runInit() error {
	runtime.LockOSThread() // so that no goroutine that changes its own thread gets the main one
	if os.Getpid() != 1 {
		return errors.New("only writehold exec starts this")
	}
	// The command can send signals here, and none of them should end the Box.
	catch(make(chan os.Signal, 1), forwarded...)
	orders, err := channelAt(ordersFD)
	if err != nil {
		return err
	}
	in := new(boxInit)
	in.events, err = channelAt(eventsFD)
	if err != nil {
		return err
	}
	unable := in.prepare()
	for {
		var o order
		held, err := orders.receive(&o)
		if err != nil {
			return nil
		}
		if held != nil {
			in.held = held
		}
		var answer report
		var file *os.File
		if unable != nil {
			answer = report{Failure: unable.Error(), Unable: true}
		} else {
			answer, file = in.obey(o)
		}
		if err := orders.send(answer, file); err != nil {
			return nil
		}
		file.Close()
		if o.Run != nil && in.command != 0 {
			go in.watch() // only now, or init might end before it has answered
		}
	}
}

// prepare does all that needs no order.
func (in *boxInit) prepare() (err error) {
	// This closes its memory and its descriptors to the command, which is of the same user.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("forbid tracing: %w", err)
	}
	in.root, err = newRoot()
	if err != nil {
		return err
	}
	protectInput()
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("bring up loopback: %w", err)
	}
	return nil
}

// protectInput opens a file that is the standard input again, on a read-only mount. The command could otherwise
// write to it as /dev/stdin. One that cannot be reached by name, such as a shell's here-document, is left.
func protectInput() {
	given, err := os.Stdin.Stat()
	if err != nil || !given.Mode().IsRegular() {
		return
	}
	path, _ := os.Readlink(pathOf(0))
	mount, err := copyOfMount(unix.AT_FDCWD, path, readOnly)
	if err != nil {
		return
	}
	defer unix.Close(mount)
	file, err := os.Open(pathOf(mount))
	if err != nil {
		return
	}
	defer file.Close()
	if opened, err := file.Stat(); err == nil && os.SameFile(given, opened) {
		offset, _ := os.Stdin.Seek(0, io.SeekCurrent)
		_, _ = file.Seek(offset, io.SeekStart)
		_ = unix.Dup3(descriptor(file), 0, 0)
	}
}

func (in *boxInit) obey(o order) (answer report, file *os.File) {
	var err error
	switch {
	case o.Socket != nil:
		file, err = in.socket(*o.Socket)
	case o.Run != nil:
		file, err = in.run(*o.Run)
	case in.command != 0:
		in.signal(o.Signal, o.Foreground)
	}
	// Only socket and exec give a bare number.
	if errno, ok := err.(syscall.Errno); ok {
		answer.Errno = errno
	} else if err != nil {
		answer.Failure = err.Error()
	}
	return answer, file
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

func (in *boxInit) socket(o socketOrder) (*os.File, error) {
	var fd int
	var err error
	open := func() { fd, err = unix.Socket(o.Domain, o.Kind|unix.SOCK_CLOEXEC, o.Protocol) }
	if !o.Far {
		open()
	} else if err := in.inFarNetwork(open); err != nil {
		return nil, fmt.Errorf("make a second network namespace: %w", err)
	}
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}

func (in *boxInit) inFarNetwork(do func()) error {
	done := make(chan error)
	if in.far == nil {
		work := make(chan func())
		go func() {
			runtime.LockOSThread()
			if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
				done <- err
				return
			}
			// Without a limit on ICMP, every refused packet is refused at once.
			_ = os.WriteFile("/proc/sys/net/ipv4/icmp_ratemask", []byte("0\n"), 0)
			_ = os.WriteFile("/proc/sys/net/ipv6/icmp/ratemask", []byte("\n"), 0)
			done <- raiseLoopback()
			for do := range work {
				do()
			}
		}()
		if err := <-done; err != nil {
			return err
		}
		in.far = work
	}
	in.far <- func() { do(); close(done) }
	return <-done
}

// run returns the master of the command's terminal, if it has one.
func (in *boxInit) run(o runOrder) (master *os.File, err error) {
	if err := in.root.enter(o.Mounts); err != nil {
		return nil, err
	}
	in.root.keepCovered(o.Mounts)
	if err := os.Chdir(o.Dir); err != nil {
		return nil, fmt.Errorf("the working directory is not in the sandbox: %w", err)
	}
	attr := &syscall.ProcAttr{Env: o.Env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true}}
	if o.Terminal != nil {
		master, in.tty, err = openTerminal(o.Terminal)
		if err != nil {
			return nil, fmt.Errorf("make the sandbox's terminal: %w", err)
		}
		for i, isTerminal := range o.Terminal.Streams {
			if isTerminal {
				attr.Files[i] = in.tty.Fd()
			}
		}
		attr.Sys.Foreground, attr.Sys.Ctty = o.Terminal.Foreground, int(in.tty.Fd())
	}
	// A child takes after the thread that forks it, so one thread gives up everything, and ends with its goroutine.
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := restrictThread(boxFilter())
		if err == nil {
			in.command, err = spawn(o.Args, attr)
		}
		started <- err
	}()
	err = <-started
	signal.Ignore(unix.SIGTTOU) // to hand the terminal over from the background; the command must not inherit this
	return master, err
}

// spawn finds and starts a program as a shell does.
func spawn(args []string, attr *syscall.ProcAttr) (pid int, err error) {
	program := args[0]
	if !strings.Contains(program, "/") {
		os.Setenv("PATH", "/usr/local/bin:/usr/bin:/bin")
		for _, variable := range attr.Env {
			if folders, ok := strings.CutPrefix(variable, "PATH="); ok {
				os.Setenv("PATH", folders)
			}
		}
		program, err = exec.LookPath(program)
		if err != nil && !errors.Is(err, exec.ErrDot) {
			return 0, unix.ENOENT
		}
	}
	pid, err = syscall.ForkExec(program, args, attr)
	if err == unix.ENOEXEC {
		return syscall.ForkExec("/bin/sh", slices.Concat([]string{"sh", program}, args[1:]), attr)
	}
	return pid, err
}

// watch reaps orphans, reports on the command, and ends the Box with it.
func (in *boxInit) watch() {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED, nil)
		if err != nil && err != unix.EINTR {
			unix.Exit(1)
		}
		if pid == in.command && (in.events.send(report{Status: status}, nil) != nil || !status.Stopped()) {
			unix.Exit(0)
		}
	}
}

// signal sends what a terminal would send to the command's whole group, and the rest to the command alone.
func (in *boxInit) signal(sig syscall.Signal, foreground bool) {
	if sig == unix.SIGCONT && in.tty != nil {
		group := os.Getpid()
		if foreground {
			group = in.command
		}
		_ = unix.IoctlSetPointerInt(int(in.tty.Fd()), unix.TIOCSPGRP, group) // fails once it has been hung up
	}
	switch sig {
	case unix.SIGINT, unix.SIGQUIT, unix.SIGTSTP, unix.SIGCONT, unix.SIGHUP:
		if unix.Kill(-in.command, sig) == nil {
			return
		}
	}
	_ = unix.Kill(in.command, sig) // it may just have ended
}
