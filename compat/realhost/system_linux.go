package realhost

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

func runWithoutNetwork(cmd *exec.Cmd) error {
	root, ids := os.Geteuid() == 0, 1
	if root {
		ids = 1 << 16 // PostgreSQL runs as another user
	}
	same := func(id int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: ids}}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: same(os.Getuid()),
		GidMappings: same(os.Getgid()),
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN}, // for raiseLoopback

		GidMappingsEnableSetgroups: root,
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("making a network namespace, which needs unprivileged user namespaces: %w", err)
	}
	return cmd.Wait()
}

// raiseLoopback switches lo on. It is off in a new namespace.
func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return os.NewSyscallError("raising lo", unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}

// endWithChildren keeps cmd from the terminal, and makes its cancellation end
// what it started too: two of the hosts are launchers of another process.
func endWithChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
