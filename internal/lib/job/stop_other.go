//go:build unix && !linux

package job

import "golang.org/x/sys/unix"

// suspend uses SIGSTOP, since Go's handler of SIGTSTP cannot be removed here.
func suspend() {
	if session, err := unix.Getsid(0); err == nil && session != unix.Getpgrp() { // or else no shell could continue us
		_ = unix.Kill(unix.Getpid(), unix.SIGSTOP)
	}
}
