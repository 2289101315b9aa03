//go:build !unix

package files

import "io/fs"

// ownerOf finds neither owners nor hard links on these systems.
func ownerOf(fs.FileInfo) (_ owner, names uint64) { return owner{}, 1 }
