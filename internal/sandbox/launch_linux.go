package sandbox

import (
	"fmt"
	"math"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const ownProgram = "/proc/self/exe"

// init never returns if Start or Confine started this process. Such a process needs nothing else of the program,
// and so does not wait for main, before which the other packages take milliseconds to set themselves up. The
// slowest of them follow net and net/url, so this package imports neither.
func init() {
	var err error
	switch {
	case len(os.Args) == 1 && os.Args[0] == initName:
		err = runInit()
	case len(os.Args) > 1 && os.Args[0] == launcherName:
		err = launch(os.Args[1:])
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "writehold: sandbox:", err)
	}
	unix.Exit(126)
}

// inUserNamespace starts a process as the same user, in new namespaces that it may set up.
func inUserNamespace(others uintptr) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | others,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_SETPCAP,
			unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, // an overlay works with those of whoever mounted it
		},
	}
}

// restrictThread takes from this thread, which is locked, all that a confined program must not inherit.
func restrictThread(filter code) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot forbid new privileges: %w", err)
	}
	// This ends past the last capability, or at once without CAP_SETPCAP. The line above is what root cannot undo.
	for capability := uintptr(0); unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0) == nil; capability++ {
	}
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("cannot drop capabilities: %w", err)
	}
	// No rule applies to what is open already, and writehold may have inherited anything.
	if err := unix.CloseRange(3, math.MaxInt32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("cannot close inherited files: %w", err)
	}
	// A container may refuse this. The filter closes all keyrings in any case.
	_, _ = unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
	if err := filterCalls(filter); err != nil {
		return fmt.Errorf("cannot enforce seccomp: %w", err)
	}
	return nil
}
