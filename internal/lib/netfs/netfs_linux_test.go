package netfs

import (
	"path/filepath"
	"testing"
)

func TestALocalFolderIsNoNetworkFolder(t *testing.T) {
	for _, dir := range []string{t.TempDir(), filepath.Join(t.TempDir(), "not", "yet"), "/proc"} {
		if got := Kind(dir); got != "" {
			t.Errorf("%s is on %s", dir, got)
		}
	}
}

func TestAFolderThatIsNotYetThereHasItsParentsFileSystem(t *testing.T) {
	const proc = 0x9fa0
	byMagic[proc] = "NFS"
	defer delete(byMagic, proc)
	if got := Kind("/proc/not/yet"); got != "NFS" {
		t.Errorf("it is on %q", got)
	}
}

func TestOnlySomeProgramsServeNetworkFolders(t *testing.T) {
	const mounts = `36 25 0:51 / /home/kim/far\040away rw,nosuid shared:1 - fuse.sshfs kim@host: rw
37 25 0:5 / /home/kim/vault rw - fuse.gocryptfs /home/kim/.vault rw
`
	for device, want := range map[string]string{"0:51": "sshfs", "0:5": "", "8:1": ""} {
		if got := servedBy(mounts, device); got != want {
			t.Errorf("%s is served by %q, want %q", device, got, want)
		}
	}
}
