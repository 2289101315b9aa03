package layout

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// changedSince goes by the time of the last change to a file or its name, which no program can set.
func changedSince(path string, since time.Time) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && time.Unix(stat.Ctim.Unix()).After(since)
}

// awaitFileClock returns once each new change will count as one since then. Files are stamped by a clock that lags.
func awaitFileClock(since time.Time) {
	var now unix.Timespec
	for range 100 {
		if unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) != nil || time.Unix(now.Unix()).After(since) {
			return
		}
		time.Sleep(200 * time.Microsecond)
	}
}

// identity tells a file from one that has taken its place. It is empty if there is none.
func identity(path string) string {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &stat) != nil {
		return ""
	}
	return fmt.Sprint(stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}

func mayRead(path string) bool { return unix.Access(path, unix.R_OK) == nil }

func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// lock takes a lock on an open file, which lasts until it is closed. Only a shared lock is waited for.
func lock(file *os.File, shared bool) bool {
	how := unix.LOCK_EX | unix.LOCK_NB
	if shared {
		how = unix.LOCK_SH
	}
	return unix.Flock(int(file.Fd()), how) == nil
}

// openFolder saves the four system calls with which os.Open finds that a folder cannot be polled.
func openFolder(path string) (*os.File, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}
