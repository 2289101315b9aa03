//go:build !linux

package sandbox

import (
	"fmt"
	"os/exec"
	"runtime"
)

// Confine refuses: only Linux can enforce a Spec.
func (s *Spec) Confine(*exec.Cmd) (scratch string, err error) {
	return "", fmt.Errorf("its sandbox cannot be enforced on %s; run it on Linux, or remove sandbox: from its entry", runtime.GOOS)
}
