package server

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

func inspect(pid int) (process, bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	open, shut := strings.Index(string(stat), "("), strings.LastIndex(string(stat), ")")
	const parentField, startField = 1, 19 // counted from the field after the command's name
	fields := strings.Fields(string(stat[shut+1:]))
	if open < 0 || shut < open || len(fields) <= startField {
		return process{}, false
	}
	parent, _ := strconv.Atoi(fields[parentField])
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")

	// Whatever it is called, a process that passed on its own input is a wrapper.
	// A shell that reads a terminal is a person's.
	theirs, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/0", pid))
	ours, _ := os.Readlink("/proc/self/fd/0")
	passedOn := theirs == ours && (strings.HasPrefix(ours, "pipe:") || strings.HasPrefix(ours, "socket:"))
	atTerminal := strings.HasPrefix(theirs, "/dev/pts/") || strings.HasPrefix(theirs, "/dev/tty")
	return process{parent, string(boot) + fields[startField], passedOn || !atTerminal && isLauncher(string(stat[open+1:shut]))}, true
}
