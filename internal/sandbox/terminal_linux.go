package sandbox

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muesli/cancelreader"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A terminal joins the person's terminal to one of the Box's own. With the person's own, a process inside
// could go on reading after Ctrl-Z, when a passphrase may be typed there.
//
// In a pipeline or in the background the keyboard may be another program's. The command then starts in the
// background of its terminal, where the kernel stops it as soon as it wants the keyboard, and so tells us.
//
// A nil terminal does nothing.
type terminal struct {
	in, out *os.File // the person's
	streams [3]bool
	master  *os.File // nil until the command runs
	wanted  bool     // the command gets the keyboard whenever this process is in the foreground

	keys  cancelreader.CancelReader // nil unless the keyboard is taken
	modes *unix.Termios             // from before it was taken

	ended   atomic.Bool
	shown   chan struct{} // closed when all output has been
	closing sync.Once
}

func terminalAmong(streams [3]*os.File) *terminal {
	t := &terminal{shown: make(chan struct{})}
	for i, stream := range streams {
		t.streams[i] = stream != nil && term.IsTerminal(descriptor(stream))
		if t.streams[i] && t.in == nil {
			t.in = stream
		}
		if t.streams[i] && (t.out == nil || t.out == streams[0]) {
			t.out = stream
		}
	}
	if t.in == nil {
		return nil
	}
	t.wanted = t.streams[0] && t.streams[1]
	return t
}

// describe says what terminal init should make.
func (t *terminal) describe() *terminalOrder {
	if t == nil {
		return nil
	}
	o := &terminalOrder{Streams: t.streams}
	if modes, err := unix.IoctlGetTermios(descriptor(t.in), unix.TCGETS); err == nil {
		o.Modes = *modes
	}
	if size, err := unix.IoctlGetWinsize(descriptor(t.out), unix.TIOCGWINSZ); err == nil {
		o.Size = *size
	}
	o.Foreground = t.wanted && t.inForeground()
	return o
}

// openTerminal makes a terminal in the Box, and makes it that of init's session.
func openTerminal(o *terminalOrder) (master, tty *os.File, err error) {
	master, err = os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	if err := unix.IoctlSetPointerInt(descriptor(master), unix.TIOCSPTLCK, 0); err != nil {
		return nil, nil, err
	}
	// It is the first of its file system, and a session's leader that opens a terminal gets it.
	fd, err := unix.Open("/dev/pts/0", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	if err := unix.IoctlSetTermios(fd, unix.TCSETS, &o.Modes); err != nil {
		return nil, nil, err
	}
	return master, os.NewFile(uintptr(fd), "terminal"), unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &o.Size)
}

func (t *terminal) connect(master *os.File) {
	if t == nil {
		return
	}
	t.master = master
	t.take()
	go t.show()
}

// show copies the command's output. It reads on when the person's terminal has gone, or the command would block.
func (t *terminal) show() {
	defer close(t.shown)
	buffer := make([]byte, 32<<10)
	for {
		n, err := t.master.Read(buffer)
		if err != nil {
			return
		}
		_, _ = t.out.Write(buffer[:n])
		if t.ended.Load() {
			t.expectEnd()
		}
	}
}

// expectEnd bounds the wait for more output, in case the terminal's other end was passed out of the Box.
func (t *terminal) expectEnd() { _ = t.master.SetReadDeadline(time.Now().Add(5 * time.Second)) }

// inForeground is also true of a terminal that does not control this process, and so has no jobs.
func (t *terminal) inForeground() bool {
	group, err := unix.IoctlGetUint32(descriptor(t.in), unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp()
}

// take passes each key to the command from now on, if it should have them, and reports whether it does.
func (t *terminal) take() bool {
	if t == nil || !t.wanted || !t.inForeground() {
		return false
	}
	if t.keys != nil {
		return true
	}
	// If either fails the terminal has been hung up, which the command finds out by reading.
	modes, err := unix.IoctlGetTermios(descriptor(t.in), unix.TCGETS)
	if err != nil {
		return true
	}
	keys, err := cancelreader.NewReader(t.in)
	if err != nil {
		return true
	}
	t.keys, t.modes = keys, modes
	t.makeRaw()
	go t.pass(keys)
	return true
}

// pass copies keys until they are released, or the person's terminal is hung up. It then hangs up the command's.
func (t *terminal) pass(keys cancelreader.CancelReader) {
	defer keys.Close()
	buffer := make([]byte, 4<<10)
	for {
		n, err := keys.Read(buffer)
		if errors.Is(err, cancelreader.ErrCanceled) {
			return
		}
		// The end of input is also what Ctrl-D gives, while another program has changed the modes.
		if err != nil && (err != io.EOF || !term.IsTerminal(descriptor(t.in))) {
			t.master.Close()
			return
		}
		_, _ = t.master.Write(buffer[:n]) // fails once the Box has ended
	}
}

func (t *terminal) makeRaw() {
	raw := *t.modes
	raw.Iflag &^= unix.IGNBRK | unix.BRKINT | unix.PARMRK | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
	raw.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
	raw.Cc[unix.VMIN], raw.Cc[unix.VTIME] = 1, 0
	if t.streams[1] { // otherwise the rest of a pipeline writes lines here
		raw.Oflag &^= unix.OPOST
	}
	_ = unix.IoctlSetTermios(descriptor(t.in), unix.TCSETS, &raw)
}

// retake follows a stop that came from outside, during which the shell has set its own modes.
func (t *terminal) retake() {
	if t != nil && t.keys != nil && t.inForeground() {
		t.makeRaw()
		t.resize()
	}
}

// release gives the keyboard back, and reports whether it had been taken.
func (t *terminal) release() bool {
	if t == nil || t.keys == nil {
		return false
	}
	t.awaitShown()
	t.keys.Cancel()
	t.keys = nil
	if t.inForeground() {
		_ = unix.IoctlSetTermios(descriptor(t.in), unix.TCSETS, t.modes)
	}
	return true
}

// awaitShown gives what a program wrote before it stopped, such as leaving the full screen, time to be shown.
func (t *terminal) awaitShown() {
	for range 50 {
		waiting, err := unix.Poll([]unix.PollFd{{Fd: int32(descriptor(t.master)), Events: unix.POLLIN}}, 0)
		select {
		case <-t.shown:
			return
		case <-time.After(10 * time.Millisecond):
		}
		if err == nil && waiting == 0 {
			return
		}
	}
}

func (t *terminal) resize() {
	if t == nil {
		return
	}
	if size, err := unix.IoctlGetWinsize(descriptor(t.out), unix.TIOCGWINSZ); err == nil {
		_ = unix.IoctlSetWinsize(descriptor(t.master), unix.TIOCSWINSZ, size)
	}
}

// close shows the rest of the output of a Box that has ended.
func (t *terminal) close() {
	if t == nil || t.master == nil {
		return
	}
	t.closing.Do(func() {
		t.ended.Store(true)
		t.expectEnd()
		<-t.shown
		t.release()
		t.master.Close()
	})
}
