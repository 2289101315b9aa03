package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A root is the file system of a Box while it is built. Until enter, paths still lead to the files outside.
// Every step goes from descriptor to descriptor, so what was checked is what is mounted.
type root struct {
	top     int
	staging int   // holds given files in memory. It lies beneath /run, where no path leads
	staged  int   // how many names in staging are taken
	sealed  []int // the mounts that become read-only at the end
}

// newRoot makes what every Box has.
func newRoot() (r *root, err error) {
	if err := keepMountsPrivate(); err != nil {
		return nil, err
	}
	r = new(root)
	r.top, err = newMount("tmpfs", noDevices, "mode=755")
	if err != nil {
		return nil, err
	}
	// A mount on top of / is not seen by paths that start there.
	if err := unix.MoveMount(r.top, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return nil, fmt.Errorf("mount a new root: %w", err)
	}
	r.sealed = append(r.sealed, r.top)
	if err := r.makeStaging(); err != nil {
		return nil, err
	}
	for _, m := range []struct {
		path, kind string
		attributes int
		options    []string
	}{
		{"/proc", "proc", noDevices | unix.MOUNT_ATTR_NOEXEC, nil},
		{"/dev/pts", "devpts", unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NOEXEC, []string{"ptmxmode=666", "mode=620"}},
		{"/dev/shm", "tmpfs", noDevices, nil},
		{"/tmp", "tmpfs", noDevices, nil},
		{"/var/tmp", "tmpfs", noDevices, nil},
		{"/run", "tmpfs", noDevices, []string{"mode=755"}},
	} {
		mount, err := newMount(m.kind, m.attributes, m.options...)
		if err == nil {
			err = r.attach(mount, m.path)
		}
		if err != nil {
			return nil, fmt.Errorf("make %s: %w", m.path, err)
		}
	}
	for _, device := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"} {
		if err := r.bind(unix.AT_FDCWD, device, device, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NOSUID); err != nil {
			return nil, fmt.Errorf("make %s: %w", device, err)
		}
	}
	for path, text := range map[string]string{
		"/dev/ptmx": "pts/ptmx", "/dev/fd": "/proc/self/fd",
		"/dev/stdin": "/proc/self/fd/0", "/dev/stdout": "/proc/self/fd/1", "/dev/stderr": "/proc/self/fd/2",
	} {
		if err := r.link(path, text); err != nil {
			return nil, fmt.Errorf("make %s: %w", path, err)
		}
	}
	return r, r.coverKernelSettings()
}

func (r *root) makeStaging() error {
	mount, err := newMount("tmpfs", noDevices)
	if err == nil {
		err = r.attach(mount, "/run")
	}
	if err == nil {
		r.staging, err = openExactly(r.top, "run")
	}
	return err
}

// coverKernelSettings matters to root, who needs no capability to write most of /proc, and could name a
// program there for the kernel to run. Others are spared, since a covered /proc allows no nested one.
func (r *root) coverKernelSettings() error {
	if os.Getuid() != 0 && unix.Access("/proc/sys/kernel/core_pattern", unix.W_OK) != nil {
		return nil
	}
	entries, err := os.ReadDir(pathOf(r.top) + "/proc")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || entry.Name() == "1" || entry.Type() == os.ModeSymlink {
			continue
		}
		if path := "/proc/" + entry.Name(); entry.IsDir() || info.Mode()&0o200 != 0 {
			if err := r.bind(r.top, path[1:], path, readOnly); err != nil {
				return fmt.Errorf("cover %s: %w", path, err)
			}
		}
	}
	return nil
}

// enter makes the mounts, and leaves this process with no other files.
func (r *root) enter(mounts []Mount) error {
	for _, m := range mounts {
		err := r.add(m)
		switch {
		case err == nil, m.Optional && (errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EROFS)):
		case errors.Is(err, unix.ELOOP):
			return fmt.Errorf("cannot put %q in the sandbox: a symbolic link is in the way, which an agent may have planted; "+
				"remove it, or name the place that it leads to", m.Path)
		default:
			return fmt.Errorf("cannot put %q in the sandbox: %w", m.Path, err)
		}
	}
	for _, step := range []func() error{
		func() error { return unix.Fchdir(r.top) },
		r.seal,
		func() error { return unix.PivotRoot(".", ".") }, // which leaves the old root on top of the new
		func() error { return unix.Unmount(".", unix.MNT_DETACH) },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("cannot enter the sandbox's root: %w", err)
		}
	}
	return nil
}

func (r *root) seal() (err error) {
	for _, mount := range r.sealed {
		err = errors.Join(err, unix.MountSetattr(mount, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: readOnly}))
	}
	return err
}

func (r *root) add(m Mount) error {
	source := cmp.Or(m.Source, m.Path)
	if !filepath.IsAbs(m.Path) || filepath.Clean(m.Path) == "/" || m.Kind != Link && !filepath.IsAbs(source) {
		return errors.New("it needs an absolute path other than /")
	}
	switch m.Kind {
	case ReadOnly:
		return r.bind(unix.AT_FDCWD, source, m.Path, readOnly)
	case Writable:
		return r.bind(unix.AT_FDCWD, source, m.Path, noDevices)
	case Empty:
		return r.empty(m.Path)
	case File:
		name := r.stagingName()
		if err := os.WriteFile(pathOf(r.staging)+"/"+name, m.Content, 0o644); err != nil {
			return err
		}
		return r.bind(r.staging, name, m.Path, readOnly)
	case Link:
		return r.link(m.Path, m.Source)
	case Overlay:
		return r.overlay(source, m.Upper, m.Path)
	case Pin:
		return r.pin(filepath.Clean(m.Path))
	}
	return fmt.Errorf("there is no mount of kind %d", m.Kind)
}

func (r *root) stagingName() string {
	r.staged++
	return strconv.Itoa(r.staged)
}

func (r *root) bind(dir int, source, path string, attributes uint64) error {
	mount, err := copyOfMount(dir, source, attributes)
	if err != nil {
		return err
	}
	return r.attach(mount, path)
}

func (r *root) pin(path string) error {
	point, err := openItself(r.top, path[1:])
	if err != nil {
		return err
	}
	defer unix.Close(point)
	attributes := uint64(noDevices)
	if typeOf(point) == unix.S_IFLNK {
		attributes = readOnly // or a nested bubblewrap tries to make it so, follows the link, and fails
	}
	return mountOver(point, point, attributes)
}

func (r *root) empty(path string) error {
	mount, err := newMount("tmpfs", noDevices, "mode=700")
	if err != nil {
		return err
	}
	kept, err := unix.FcntlInt(uintptr(mount), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		err = r.attach(mount, path)
	}
	if err == nil {
		r.sealed = append(r.sealed, kept)
	}
	return err
}

func (r *root) link(path, text string) error {
	dir, err := folderBelow(r.top, filepath.Dir(path))
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if existing, _ := os.Readlink(pathOf(dir) + "/" + filepath.Base(path)); existing == text {
		return nil
	}
	return unix.Symlinkat(text, dir, filepath.Base(path))
}

func (r *root) overlay(source, store, path string) error {
	lower, err := openExactly(unix.AT_FDCWD, source)
	if err != nil {
		return err
	}
	defer unix.Close(lower)
	changes, err := openExactly(unix.AT_FDCWD, store)
	if err != nil {
		return err
	}
	defer unix.Close(changes)
	upper, err := folderBelow(changes, "upper")
	if err != nil {
		return err
	}
	defer unix.Close(upper)
	work, err := folderBelow(changes, "work")
	if err != nil {
		return err
	}
	defer unix.Close(work)
	// Unless it is volatile, the Box's end syncs the whole disk. The last mount has left a mark that refuses the next.
	if folder, err := os.OpenRoot(pathOf(work)); err == nil {
		_ = folder.RemoveAll("work")
		folder.Close()
	}
	mount, err := newMount("overlay", noDevices,
		"userxattr", "volatile", "lowerdir="+pathOf(lower), "upperdir="+pathOf(upper), "workdir="+pathOf(work))
	if err != nil {
		return r.bind(changes, "upper", path, noDevices)
	}
	return r.attach(mount, path)
}

// attach puts a mount at path, which it makes if need be, and closes the mount's descriptor.
func (r *root) attach(mount int, path string) error {
	defer unix.Close(mount)
	path = filepath.Clean(path)
	var point int
	var err error
	if isFolder(mount) {
		point, err = folderBelow(r.top, path)
	} else {
		point, err = fileBelow(r.top, path)
	}
	if err != nil {
		return err
	}
	defer unix.Close(point)
	if isFolder(mount) != isFolder(point) {
		return errors.New("a file and a folder cannot cover each other")
	}
	return moveMount(mount, point)
}

// folderBelow opens a path below dir, and makes the folders that are missing.
func folderBelow(dir int, path string) (int, error) {
	path = cmp.Or(strings.TrimPrefix(path, "/"), ".")
	folder, err := openExactly(dir, path)
	if err != unix.ENOENT || path == "." {
		return folder, err
	}
	parent, err := folderBelow(dir, filepath.Dir(path))
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	if err := unix.Mkdirat(parent, filepath.Base(path), 0o755); err != nil && err != unix.EEXIST {
		return -1, err
	}
	return openExactly(parent, filepath.Base(path))
}

// fileBelow opens what is at a path below dir, even a link, and makes an empty file if there is nothing.
func fileBelow(dir int, path string) (int, error) {
	parent, err := folderBelow(dir, filepath.Dir(path))
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	if err := unix.Mknodat(parent, filepath.Base(path), unix.S_IFREG|0o644, 0); err != nil && err != unix.EEXIST {
		return -1, err
	}
	return unix.Openat(parent, filepath.Base(path), unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}
