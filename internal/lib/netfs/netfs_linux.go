package netfs

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// byMagic leaves out 9p and virtiofs, which is how virtual machines and gVisor show the disks of their own host.
var byMagic = map[uint32]string{
	unix.NFS_SUPER_MAGIC: "NFS", unix.SMB_SUPER_MAGIC: "SMB", unix.SMB2_SUPER_MAGIC: "SMB", unix.CIFS_SUPER_MAGIC: "SMB",
	unix.AFS_SUPER_MAGIC: "AFS", unix.AFS_FS_MAGIC: "AFS", unix.CEPH_SUPER_MAGIC: "CephFS", unix.CODA_SUPER_MAGIC: "Coda",
	0x0bd00bd0: "Lustre",
}

// overFUSE are the programs that serve another machine's files.
var overFUSE = []string{"sshfs", "rclone", "s3fs", "gcsfuse", "glusterfs", "ceph-fuse", "juicefs", "gvfsd-fuse"}

func kind(dir string) string {
	var system unix.Statfs_t
	if unix.Statfs(dir, &system) != nil {
		return ""
	}
	var file unix.Stat_t
	if uint32(system.Type) != unix.FUSE_SUPER_MAGIC || unix.Stat(dir, &file) != nil {
		return byMagic[uint32(system.Type)]
	}
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	return servedBy(string(mounts), fmt.Sprintf("%d:%d", unix.Major(uint64(file.Dev)), unix.Minor(uint64(file.Dev))))
}

// servedBy returns the one of overFUSE that has mounted a device, by the lines of proc_pid_mountinfo(5).
func servedBy(mounts, device string) string {
	for line := range strings.Lines(mounts) {
		mount, system, _ := strings.Cut(line, " - fuse.")
		program, _, _ := strings.Cut(system, " ")
		if fields := strings.Fields(mount); len(fields) > 2 && fields[2] == device && slices.Contains(overFUSE, program) {
			return program
		}
	}
	return ""
}
