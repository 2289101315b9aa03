package netfs

import "golang.org/x/sys/unix"

// byName is a list, since the system also denies MNT_LOCAL to an encrypted folder that macFUSE serves.
var byName = map[string]string{"nfs": "NFS", "smbfs": "SMB", "afpfs": "AFP", "webdav": "WebDAV"}

func kind(dir string) string {
	var system unix.Statfs_t
	if unix.Statfs(dir, &system) != nil {
		return ""
	}
	return byName[unix.ByteSliceToString(system.Fstypename[:])]
}
