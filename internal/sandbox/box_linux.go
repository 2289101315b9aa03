package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const boxNamespaces = unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS

// A Box is a set of namespaces for one command. Its first process, init, is
// this program. Init ends when the command does or this process does, and the
// kernel then kills all that is left inside.
type Box struct {
	init     *exec.Cmd
	orders   *channel // each is answered with one report
	events   *channel // reports that the command has stopped or ended
	ordering sync.Mutex
	reap     func() error

	terminal *terminal // nil if none of the three streams is one
	signals  chan os.Signal
	pause    func(stop func())
}

// Start makes an empty Box whose command will have these streams. It does not
// wait for init, which starts while the caller prepares the command. The caller
// closes the Box.
func Start(stdin, stdout, stderr *os.File) (*Box, error) {
	if err := supported(); err != nil {
		return nil, err
	}
	streams := [3]*os.File{stdin, stdout, stderr}
	b := &Box{terminal: terminalAmong(streams), signals: make(chan os.Signal, 16)}
	b.init = &exec.Cmd{Path: ownProgram, Args: []string{initName}, Env: []string{}, Dir: "/"}
	b.init.SysProcAttr = inUserNamespace(boxNamespaces)
	b.init.SysProcAttr.Setsid = true // or kill(0, …) inside would reach our process group
	for _, stream := range streams {
		if leadsOut(descriptor(stream)) {
			return nil, errors.New("a standard stream is a folder or a network socket, " +
				"which would lead out of the sandbox; use a file or a pipe")
		}
	}
	if passes(stdin) {
		b.init.Stdin = stdin
	}
	if passes(stdout) {
		b.init.Stdout = stdout
	}
	if passes(stderr) {
		b.init.Stderr = stderr
	}

	orders, theirOrders, err := newChannel()
	if err != nil {
		return nil, err
	}
	defer theirOrders.Close()
	events, theirEvents, err := newChannel()
	if err != nil {
		orders.Close()
		return nil, err
	}
	defer theirEvents.Close()
	b.orders, b.events, b.init.ExtraFiles = orders, events, []*os.File{theirOrders, theirEvents}
	if err := b.init.Start(); err != nil {
		orders.Close()
		events.Close()
		return nil, cannotConfine(err)
	}
	b.reap = sync.OnceValue(b.init.Wait)
	return b, nil
}

// leadsOut reports whether an open file reaches more than itself. Most sockets can be pointed at another address.
func leadsOut(fd int) bool {
	family, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	if err != nil {
		return isFolder(fd)
	}
	kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	_, err = unix.Getpeername(fd)
	return family != unix.AF_UNIX || kind == unix.SOCK_DGRAM || err != nil
}

// passes reports whether the command gets the stream itself. It never gets a terminal of ours.
func passes(stream *os.File) bool { return stream != nil && !term.IsTerminal(descriptor(stream)) }

// Socket calls socket(2) in the command's network namespace, whose loopback is up.
func (b *Box) Socket(domain, kind, protocol int) (*os.File, error) {
	return b.socket(socketOrder{Domain: domain, Kind: kind, Protocol: protocol})
}

// FarSocket calls socket(2) in a second network namespace of the Box, in which no process runs.
func (b *Box) FarSocket(domain, kind, protocol int) (*os.File, error) {
	return b.socket(socketOrder{Domain: domain, Kind: kind, Protocol: protocol, Far: true})
}

func (b *Box) socket(o socketOrder) (*os.File, error) {
	answer, file, err := b.ask(order{Socket: &o})
	if err == nil && answer.Errno != 0 {
		err = os.NewSyscallError("socket", answer.Errno)
	}
	return file, err
}

// Listen returns a listening abstract Unix socket, such as "@name", that only what is inside the Box can reach.
func (b *Box) Listen(name string) (*os.File, error) {
	file, err := b.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	err = os.NewSyscallError("bind", unix.Bind(descriptor(file), &unix.SockaddrUnix{Name: name}))
	if err == nil {
		err = os.NewSyscallError("listen", unix.Listen(descriptor(file), unix.SOMAXCONN))
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// FullScreen reports whether the running command reads its terminal key by key, as one that draws on it does.
func (b *Box) FullScreen() bool {
	if b.terminal == nil {
		return false
	}
	modes, err := unix.IoctlGetTermios(descriptor(b.terminal.master), unix.TCGETS)
	return err == nil && modes.Lflag&unix.ICANON == 0
}

// Run builds the root and starts the command. If the command itself is at
// fault, the error is a *StartError. Otherwise the caller goes on to Wait.
func (b *Box) Run(c Command) error {
	if len(c.Args) == 0 {
		return errors.New("there is no command to run")
	}
	b.pause = c.Pause
	catch(b.signals, forwarded...)
	catch(b.signals, unix.SIGWINCH, unix.SIGCONT)
	run := c.order()
	run.Terminal = b.terminal.describe()
	answer, master, err := b.ask(order{Run: run, held: c.Hold})
	switch {
	case err != nil:
		return err
	case answer.Errno != 0:
		return &StartError{Program: c.Args[0], Cause: answer.Errno}
	}
	b.terminal.connect(master)
	return nil
}

// Close kills all that is inside, returns when it is gone, and gives the terminal back as it was.
func (b *Box) Close() {
	_ = b.init.Process.Kill() // it may have ended
	_ = b.reap()
	b.orders.Close()
	b.events.Close()
	b.terminal.close()
}

func (b *Box) ask(o order) (answer report, file *os.File, err error) {
	b.ordering.Lock()
	defer b.ordering.Unlock()
	err = b.orders.send(o, o.held)
	if err == nil {
		file, err = b.orders.receive(&answer)
	}
	switch {
	case err != nil:
		return answer, nil, fmt.Errorf("the sandbox has ended: %w", err)
	case answer.Unable:
		return answer, nil, cannotConfine(errors.New(answer.Failure))
	case answer.Failure != "":
		return answer, nil, errors.New(answer.Failure)
	}
	return answer, file, nil
}

// descriptor is File.Fd without its side effect, which is to make the file blocking.
func descriptor(file *os.File) int {
	number := -1
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { number = int(fd) })
	}
	return number
}
