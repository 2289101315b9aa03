package server

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

func inspect(pid int) (process, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}, false
	}
	// After a count come the program's path and its arguments, the first of which
	// is a title: "npm exec" under npx, and "-zsh" for a person's shell.
	title := unix.ByteSliceToString(info.Proc.P_comm[:])
	if raw, err := unix.SysctlRaw("kern.procargs2", pid); err == nil && len(raw) > 4 {
		if words := strings.FieldsFunc(string(raw[4:]), func(r rune) bool { return r == 0 }); len(words) > 1 {
			title = words[1]
		}
	}
	return process{int(info.Eproc.Ppid), fmt.Sprint(info.Proc.P_starttime), !strings.HasPrefix(title, "-") && isLauncher(title)}, true
}
