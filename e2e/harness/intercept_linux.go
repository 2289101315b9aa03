package harness

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file stops a process at its system calls, as seccomp_unotify(2) describes.
// strace can inject the same faults, but it counts each thread's calls apart, and
// goroutines change threads, so it cannot name a Go program's third sync.

// An Op is a kind of Step.
type Op string

// The kinds of step.
const (
	Write   Op = "write"   // to the database, its log or the log's index
	Sync    Op = "sync"    // of a file or folder
	Arrival Op = "arrival" // the server has the call, and has not answered
	Query   Op = "query"   // something is on its way to PostgreSQL
	Commit  Op = "commit"  // PostgreSQL has committed, and its answer is on the way
)

// intercepted leaves out write(2): SQLite does not use it, and pipes and sockets do.
var intercepted = map[uint32]Op{
	unix.SYS_PWRITE64: Write, unix.SYS_PWRITEV2: Write, unix.SYS_FTRUNCATE: Write,
	unix.SYS_FSYNC: Sync, unix.SYS_FDATASYNC: Sync,
}

// notification and verdict are the kernel's seccomp_notif and seccomp_notif_resp.
type notification struct {
	id        uint64
	thread, _ uint32
	syscall   uint32
	_         [12]byte
	args      [6]uint64
}

type verdict struct {
	id    uint64
	_     int64
	errno int32 // negated
	flags uint32
}

// intercepting runs start on a thread whose children wait at each intercepted call
// for an answer on the listener. The filter cannot be removed, so the thread then ends.
func intercepting(start func()) (listener *os.File, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if listener, err = filterThisThread(); err == nil {
			start()
		}
	}()
	<-done
	return listener, err
}

func filterThisThread() (listener *os.File, err error) {
	program := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // the call's number
	for number := range intercepted {
		program = append(program,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	program = append(program, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return nil, err
	}
	// Without the second flag, one of the Go runtime's signals would restart a call that has been counted.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
	if errno != 0 {
		return nil, fmt.Errorf("injecting faults takes seccomp notifications, as in Linux 5.19: %w", errno)
	}
	return os.NewFile(fd, "seccomp"), nil
}

// answer has each call go ahead, or fail with what decide returns, until stop can be read.
func answer(listener, stop *os.File, decide func(op Op, file string) syscall.Errno) error {
	for {
		ready := []unix.PollFd{{Fd: int32(listener.Fd()), Events: unix.POLLIN}, {Fd: int32(stop.Fd()), Events: unix.POLLIN}}
		_, err := unix.Poll(ready, -1)
		if err == nil && (ready[0].Revents&unix.POLLHUP != 0 || ready[1].Revents != 0) {
			return nil
		}
		if err == nil && ready[0].Revents&unix.POLLIN != 0 {
			err = answerOne(listener, decide)
		}
		if err != nil && !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ENOENT) { // its caller was interrupted or killed
			return err
		}
	}
}

func answerOne(listener *os.File, decide func(op Op, file string) syscall.Errno) error {
	var call notification
	if err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&call)); err != nil {
		return err
	}
	file, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", call.thread, call.args[0])) // it may have been killed
	v := verdict{id: call.id, errno: -int32(decide(intercepted[call.syscall], file))}
	if v.errno == 0 {
		v.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	for {
		if err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&v)); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func ioctl(file *os.File, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}
