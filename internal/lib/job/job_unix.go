//go:build unix

package job

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// SuspendThrough has Ctrl-Z stop this process only when pause runs the function that it is given.
func SuspendThrough(pause func(stop func())) {
	if signal.Ignored(unix.SIGTSTP) {
		return
	}
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, unix.SIGTSTP, unix.SIGCONT)
	go func() {
		for latest := range signals {
			if latest != unix.SIGTSTP {
				continue
			}
			pause(func() {
				for len(signals) > 0 { // somebody may have typed fg meanwhile
					latest = <-signals
				}
				if latest == unix.SIGTSTP {
					suspend()
				}
			})
		}
	}()
}

// asked holds the files that LockingByte has opened. Closing one would drop this process's own locks on it.
var asked struct {
	sync.Mutex
	byInode map[[2]uint64]int
}

// LockingByte returns the other process that has a byte of a file locked for writing, or 0.
func LockingByte(path string, offset int64) (pid int) {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return 0
	}
	asked.Lock()
	defer asked.Unlock()
	inode := [2]uint64{uint64(stat.Dev), stat.Ino}
	fd, open := asked.byInode[inode]
	if !open {
		var err error
		if fd, err = unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
			return 0
		}
		if asked.byInode == nil {
			asked.byInode = map[[2]uint64]int{}
		}
		asked.byInode[inode] = fd
	}
	lock := unix.Flock_t{Type: unix.F_RDLCK, Start: offset, Len: 1}
	if unix.FcntlFlock(uintptr(fd), unix.F_GETLK, &lock) != nil || lock.Type == unix.F_UNLCK {
		return 0
	}
	return max(0, int(lock.Pid))
}

// LockingFile returns the other process that has an flock on a file, or 0. Only Linux tells.
func LockingFile(path string) (pid int) {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return 0
	}
	device := uint64(stat.Dev)
	file := fmt.Sprintf("%02x:%02x:%d", unix.Major(device), unix.Minor(device), stat.Ino)
	locks, _ := os.ReadFile("/proc/locks")
	for line := range strings.Lines(string(locks)) {
		if f := strings.Fields(line); len(f) > 5 && f[1] == "FLOCK" && f[5] == file {
			pid, _ = strconv.Atoi(f[4])
		}
	}
	if pid == os.Getpid() {
		return 0
	}
	return pid
}

// IsDiskFull reports whether a write failed for want of room or quota.
func IsDiskFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }
