// Package program starts other programs so that their arguments reach them as they were given.
package program

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
)

// Command is exec.CommandContext in dir, which may be empty. On Windows it also starts a batch file,
// such as npx.cmd, safely. For that it may set SysProcAttr, so a caller only adds to that.
func Command(ctx context.Context, dir string, words ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir = dir
	if cmd.Err == nil {
		cmd.Err = adapt(cmd)
	}
	return cmd
}

// CheckFolder says why no program can start in dir, which may be empty. The system would blame the program.
func CheckFolder(dir string) error {
	switch info, err := os.Stat(dir); {
	case dir == "":
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("its working folder (cwd) " + dir + " does not exist")
	case err != nil || !info.IsDir():
		return errors.New("its working folder (cwd) " + dir + " is not a folder that can be entered")
	}
	return nil
}
