package sandbox

import (
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// A mount on a file falls off when that file is replaced from another mount namespace, as editors do when they save
// and as NetworkManager does to resolv.conf. Init therefore mounts it again. That leaves a gap, and does not reach a
// nested sandbox that has started already, so nothing that must stay secret may rest on it.

// lookEvery is for the changes that the kernel does not announce.
const lookEvery = time.Second

// From linux/fcntl.h. Unlike inotify, these have no limit that an editor could have used up, and do not delay the exit.
const notifyOfCreation, notifyAlways = 0x4, 0x80000000

// keepCovered mounts on each file again, whenever another takes its place. It is called once the root is entered.
func (r *root) keepCovered(mounts []Mount) {
	covers := map[string]func(point int) error{}
	for _, m := range mounts {
		delete(covers, m.Path)
		if cover := r.coverFor(m); cover != nil {
			covers[m.Path] = cover
		}
	}
	created := make(chan os.Signal, 1)
	signal.Notify(created, unix.SIGIO)
	watched := map[string]bool{}
	for path := range covers {
		if folder := filepath.Dir(path); !watched[folder] {
			watched[folder] = true
			announceCreations(folder)
		}
	}
	go func() {
		for tick := time.Tick(lookEvery); ; {
			select {
			case <-created:
			case <-tick:
			}
			for path, cover := range covers {
				r.coverIfBare(path, cover)
			}
		}
	}()
}

// coverFor returns what makes a mount again on a new file, or nil if it needs none.
func (r *root) coverFor(m Mount) func(point int) error {
	switch m.Kind {
	case File:
		return func(int) error { return r.add(m) }
	case Pin:
		text, err := os.Readlink(m.Path)
		if err != nil {
			return nil
		}
		return func(point int) error { return r.coverWithLink(point, text) }
	case ReadOnly:
		info, err := os.Lstat(m.Path)
		if err != nil || info.IsDir() || unix.Access(filepath.Dir(m.Path), unix.W_OK) != nil {
			return nil
		}
		return func(point int) error { return mountOver(point, point, readOnly) }
	}
	return nil
}

// announceCreations has SIGIO sent for each new name in a folder, which stays open for that.
func announceCreations(path string) {
	folder, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	_, _ = unix.FcntlInt(uintptr(folder), unix.F_SETOWN, os.Getpid())
	_, _, _ = unix.Syscall(unix.SYS_FCNTL, uintptr(folder), unix.F_NOTIFY, notifyOfCreation|notifyAlways)
}

func (r *root) coverIfBare(path string, cover func(point int) error) {
	point, err := openItself(r.top, path[1:])
	if err != nil {
		return
	}
	defer unix.Close(point)
	var info unix.Statx_t
	err = unix.Statx(point, "", unix.AT_EMPTY_PATH, 0, &info)
	if err == nil && info.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0 && !isFolder(point) {
		_ = cover(point) // if it has been replaced once more, that is announced too
	}
}

func (r *root) coverWithLink(point int, text string) error {
	name := r.stagingName()
	if err := unix.Symlinkat(text, r.staging, name); err != nil {
		return err
	}
	link, err := openItself(r.staging, name)
	if err != nil {
		return err
	}
	defer unix.Close(link)
	return mountOver(point, link, readOnly)
}
