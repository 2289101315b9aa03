//go:build unix

package fspath

import "syscall"

// HasHardLinks reports whether a path is that of a regular file with other names.
func HasHardLinks(path string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(path, &stat) == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFREG && stat.Nlink > 1
}
