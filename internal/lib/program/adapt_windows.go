package program

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

// adapt has cmd.exe run a batch file. Windows would do that by itself, but with quoting meant for other programs.
func adapt(cmd *exec.Cmd) error {
	path, err := locate(cmd)
	if err != nil || !isBatch(path) {
		return err
	}
	line, err := batchLine(path, cmd.Args[1:])
	if err != nil {
		return err
	}
	system, err := windows.GetSystemDirectory() // a launch's variables could name any ComSpec
	cmd.Path, cmd.SysProcAttr = filepath.Join(system, "cmd.exe"), &syscall.SysProcAttr{CmdLine: line}
	return err
}

// locate returns the file that Start would run, with the extension that it would add.
func locate(cmd *exec.Cmd) (string, error) {
	dir, err := filepath.Abs(cmd.Dir)
	if err != nil {
		return "", err
	}
	path := filepath.FromSlash(cmd.Path)
	switch {
	case filepath.VolumeName(path) != "":
	case strings.HasPrefix(path, `\`):
		path = filepath.VolumeName(dir) + path
	default:
		path = filepath.Join(dir, path)
	}
	return exec.LookPath(path)
}
