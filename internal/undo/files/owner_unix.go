//go:build unix

package files

import (
	"io/fs"
	"syscall"
)

// ownerOf also returns how many names the file has.
func ownerOf(info fs.FileInfo) (_ owner, names uint64) {
	stat := info.Sys().(*syscall.Stat_t)
	return owner{int(stat.Uid), int(stat.Gid)}, uint64(stat.Nlink)
}
