package job

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func suspend() { Stop(unix.SIGTSTP, false) }

// Stop stops this process as sig does by default, and returns when it has been continued.
func Stop(sig syscall.Signal, wholeJob bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer ActByDefault(sig)()
	// The signal waits on this thread until the job has it too. An early fg discards it.
	var only, before unix.Sigset_t
	only.Val[0] = 1 << (sig - 1)
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &only, &before)
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), sig)
	if wholeJob {
		_ = unix.Kill(0, sig)
	}
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
}

// ActByDefault removes Go's handler of a signal, which signal.Reset does not.
func ActByDefault(sig syscall.Signal) (restore func()) {
	type action [4]uint64 // struct sigaction; all zero is SIG_DFL
	set := func(to, from *action) {
		const maskSize = 8
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig),
			uintptr(unsafe.Pointer(to)), uintptr(unsafe.Pointer(from)), maskSize, 0, 0)
	}
	var before action
	set(new(action), &before)
	return func() { set(&before, nil) }
}
