//go:build unix

package cli

import "syscall"

// detached keeps a process from ending with its parent's group, which a host may kill.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
