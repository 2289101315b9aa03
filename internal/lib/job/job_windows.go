package job

import (
	"errors"

	"golang.org/x/sys/windows"
)

// SuspendThrough does nothing, since Windows has no Ctrl-Z.
func SuspendThrough(func(stop func())) {}

// LockingByte returns 0, since Windows does not say who has a lock.
func LockingByte(string, int64) (pid int) { return 0 }

// LockingFile returns 0 too.
func LockingFile(string) (pid int) { return 0 }

// IsDiskFull reports whether a write failed for want of room.
func IsDiskFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL)
}
