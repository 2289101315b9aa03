//go:build !windows

package program

import "os/exec"

// adapt has nothing to do, since a program gets its arguments as a list.
func adapt(*exec.Cmd) error { return nil }
