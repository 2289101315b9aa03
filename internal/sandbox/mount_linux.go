package sandbox

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// The attributes of mounts.
const (
	noDevices = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly  = noDevices | unix.MOUNT_ATTR_RDONLY
)

// keepMountsPrivate keeps out what is mounted outside later, which would arrive writable.
func keepMountsPrivate() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("change mounts: %w", err)
	}
	return nil
}

// openExactly fails with ELOOP if any part of path is a link.
func openExactly(dir int, path string) (int, error) {
	return unix.Openat2(dir, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// openItself is openExactly that opens a link at the end of path, and not what it leads to.
func openItself(dir int, path string) (int, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	return unix.Openat2(dir, path, &how)
}

// pathOf names an open file to a call that takes no descriptor.
func pathOf(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func typeOf(fd int) uint32 {
	var info unix.Stat_t
	_ = unix.Fstat(fd, &info) // what is not open has no type
	return info.Mode & unix.S_IFMT
}

func isFolder(fd int) bool { return typeOf(fd) == unix.S_IFDIR }

// newMount returns a new file system that is not yet mounted anywhere.
func newMount(kind string, attributes int, options ...string) (mount int, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("mount %s: %w", kind, err)
		}
	}()
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(context)
	for _, option := range append(options, "source="+kind) {
		if key, value, ok := strings.Cut(option, "="); ok {
			err = unix.FsconfigSetString(context, key, value)
		} else {
			err = unix.FsconfigSetFlag(context, key)
		}
		if err != nil {
			return -1, err
		}
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return -1, err
	}
	return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, attributes)
}

// copyOfMount returns path and the mounts below it, each with the attributes, and not yet mounted anywhere.
func copyOfMount(dir int, path string, attributes uint64) (int, error) {
	source, err := openExactly(dir, path)
	if err != nil {
		return -1, err
	}
	defer unix.Close(source)
	return copyOfOpen(source, attributes)
}

func copyOfOpen(source int, attributes uint64) (int, error) {
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	mount, err := unix.OpenTree(source, "", whole|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return -1, err
	}
	if err := unix.MountSetattr(mount, "", whole, &unix.MountAttr{Attr_set: attributes}); err != nil {
		unix.Close(mount)
		return -1, err
	}
	return mount, nil
}

// mountOver shows one open file at the place of another, or at its own.
func mountOver(point, source int, attributes uint64) error {
	mount, err := copyOfOpen(source, attributes)
	if err != nil {
		return err
	}
	defer unix.Close(mount)
	return moveMount(mount, point)
}

func moveMount(mount, point int) error {
	return unix.MoveMount(mount, "", point, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}
