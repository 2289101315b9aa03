//go:build unix

package child

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

// The watchdog leads the child's process group and reads a pipe that only
// writehold can write to. However writehold ends, the pipe ends with it.
// Its argument is a folder to remove then.
const watchdogScript = `trap '' HUP INT TERM; read _; sleep 0.5; kill -s TERM 0; sleep 1; [ -z "$1" ] || rm -rf -- "$1"; kill -s KILL 0`

type group struct {
	id       int
	watchdog *exec.Cmd // nil on a system with no shell, such as a minimal container
	lifeline io.Closer
}

// startInGroup starts the watchdog first, so that the child is never unwatched,
// and so that the group's id cannot pass to a stranger before kill.
func startInGroup(cmd *exec.Cmd, scratch string) (*group, error) {
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript, "writehold-watchdog", scratch)
	watchdog.Env, watchdog.Dir = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}, "/"
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watchdog.StdinPipe()
	if err != nil {
		return nil, err
	}
	g := new(group)
	if err := watchdog.Start(); err == nil {
		g = &group{watchdog.Process.Pid, watchdog, lifeline}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if cmd.SysProcAttr == nil { // a sandbox may have set it
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pgid = true, g.id
	if err := cmd.Start(); err != nil {
		if g.watchdog != nil {
			g.kill()
		}
		return nil, err
	}
	if g.watchdog == nil {
		g.id = cmd.Process.Pid
	}
	return g, nil
}

func (g *group) terminate() { syscall.Kill(-g.id, syscall.SIGTERM) }

func (g *group) kill() {
	syscall.Kill(-g.id, syscall.SIGKILL)
	if g.watchdog != nil {
		g.lifeline.Close()
		g.watchdog.Wait()
	}
}
