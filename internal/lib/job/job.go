// Package job suspends this process at a safe moment, and says what holds another up.
package job

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func isGateway(word string) bool {
	return slices.Contains([]string{"run", "serve", "exec", "hook"}, word)
}

// Name describes a process by its id and, on Linux, its program. Its arguments may hold a secret.
func Name(pid int) string {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	words := strings.Split(string(line), "\x00")
	if words[0] == "" {
		return fmt.Sprintf("process %d", pid)
	}
	program := filepath.Base(words[0])
	if i := slices.IndexFunc(words, isGateway); i > 0 {
		program += " " + words[i]
	}
	return fmt.Sprintf("process %d (%s)", pid, program)
}

// Suspended reports whether Linux says that a process has been stopped.
func Suspended(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	afterName := string(stat)[strings.LastIndex(string(stat), ")")+1:]
	return strings.HasPrefix(strings.ToUpper(afterName), " T")
}
