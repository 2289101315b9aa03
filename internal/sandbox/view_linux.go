package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/writehold/writehold/internal/lib/fspath"
)

// canMount reports whether a child may have mounts of its own. The child that finds out
// makes its mounts private and then fails to run a program, so it costs no start.
var canMount = sync.OnceValue(func() bool {
	attr := inUserNamespace(0)
	attr.Unshareflags = unix.CLONE_NEWNS
	pid, err := syscall.ForkExec(os.DevNull+"/absent", nil, &syscall.ProcAttr{Sys: attr})
	if err == nil { // a service's filter has killed it
		_, _ = unix.Wait4(pid, nil, 0, nil)
	}
	return errors.Is(err, unix.ENOTDIR)
})

// outermost leaves out the paths that lie in another, since a file cannot be renamed from one mount to the next.
func outermost(paths []string) (kept []string) {
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if !slices.ContainsFunc(kept, func(folder string) bool { return fspath.InsideAsWritten(path, folder) }) {
			kept = append(kept, path)
		}
	}
	return kept
}

// readOnlyExcept makes every mount read-only but for these paths.
// Unlike Landlock, that covers modes, times and attributes.
func readOnlyExcept(writable []string) error {
	dir, dirErr := unix.Getwd()
	if err := keepMountsPrivate(); err != nil {
		return err
	}
	copies := make([]int, len(writable))
	for i, path := range writable {
		mount, err := copyOfMount(unix.AT_FDCWD, path, unix.MOUNT_ATTR_NOSUID)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		copies[i] = mount
	}
	err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	if err != nil {
		return err
	}
	for i, path := range writable {
		point, err := openExactly(unix.AT_FDCWD, path)
		if err == nil {
			err = moveMount(copies[i], point)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	if dirErr == nil {
		_ = unix.Chdir(dir) // into the new mount. If it cannot be reached by name, it is in none
	}
	return nil
}
