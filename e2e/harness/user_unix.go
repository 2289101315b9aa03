//go:build unix

package harness

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

const nobody = 65534

// withoutRoot has a program that refuses root run as nobody, in a folder of nobody's.
func withoutRoot(cmd *exec.Cmd) error {
	if os.Geteuid() != 0 {
		return nil
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return os.Chown(cmd.Dir, nobody, nobody)
}

// DropRoot has cmd run as the World's user, who first gets whatever the test has put in the World.
func (w *World) DropRoot(cmd *exec.Cmd) {
	if !w.ofNobody {
		return
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	filepath.WalkDir(w.root, func(path string, _ fs.DirEntry, _ error) error {
		w.handOver(path)
		return nil
	})
}

// handOver gives a file to the World's user. One that has gone meanwhile is no error.
func (w *World) handOver(path string) {
	if !w.ofNobody {
		return
	}
	if info, err := os.Lstat(path); err == nil && info.Sys().(*syscall.Stat_t).Uid != nobody {
		os.Lchown(path, nobody, nobody)
	}
}
