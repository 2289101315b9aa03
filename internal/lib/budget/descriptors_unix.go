//go:build unix

package budget

import "syscall"

// descriptors returns how many files the process may have open. Go has raised that as far as it may.
func descriptors() int {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return 1024
	}
	return int(min(files.Cur, 1<<20))
}
