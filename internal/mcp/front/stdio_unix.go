//go:build unix

package front

import (
	"os"

	"golang.org/x/sys/unix"
)

// pollable returns a non-blocking duplicate of a pipe or socket. Go's poller can wait on
// that, which is far quicker for large messages than blocking a thread. The mode is
// shared with every other holder, so a terminal is left alone, and so is a pipe
// that is also standard error. Writing to the duplicate of a broken pipe is an
// error where the original would end the process before it had recorded anything.
func pollable(file *os.File) (_ *os.File, restore func()) {
	unchanged := func() {}
	info, err := file.Stat()
	if err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
		return file, unchanged
	}
	original := file.Fd()
	flags, err := unix.FcntlInt(original, unix.F_GETFL, 0)
	if err != nil {
		return file, unchanged
	}
	fd, err := unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return file, unchanged
	}
	if stderr, err := os.Stderr.Stat(); err != nil || !os.SameFile(info, stderr) {
		_ = unix.SetNonblock(fd, true) // failing that, it is merely slower
	}
	duplicate := os.NewFile(uintptr(fd), file.Name())
	return duplicate, func() {
		_ = duplicate.Close()
		_ = unix.SetNonblock(int(original), flags&unix.O_NONBLOCK != 0)
	}
}
