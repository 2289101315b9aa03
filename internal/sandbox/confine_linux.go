package sandbox

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/writehold/writehold/internal/lib/fspath"
)

const (
	launcherName = "writehold-sandbox" // its argv[0]
	rulesetFD    = 3
	// The program's variables pass the launcher under other names, or one such
	// as LD_PRELOAD would act before anything is confined.
	variablePrefix = "SANDBOXED_"
)

// Confine changes cmd, which has not started, to run inside the sandbox. The
// caller closes cmd.ExtraFiles once it has, and removes scratch, the program's
// temporary folder, once it has ended.
func (s *Spec) Confine(cmd *exec.Cmd) (scratch string, err error) {
	if cmd.Err != nil {
		return "", cmd.Err
	}
	if err := s.enforceable(landlockVersion()); err != nil {
		return "", fmt.Errorf("its sandbox cannot be enforced: %w; use another machine, or remove sandbox: from its entry", err)
	}
	grants, err := s.grants(cmd)
	if err != nil {
		return "", fmt.Errorf("its sandbox is refused: %w", err)
	}
	scratch, err = os.MkdirTemp("", "writehold-sandbox-")
	if err != nil {
		return "", fmt.Errorf("its sandbox has no temporary folder: %w", err)
	}
	scratch = fspath.Real(scratch)
	ruleset, err := s.ruleset(append(grants, grant{scratch, writing}))
	if err != nil {
		return "", errors.Join(fmt.Errorf("its sandbox cannot be enforced: %w", err), os.Remove(scratch))
	}

	cmd.Args = slices.Concat([]string{launcherName, string(s.network()), strconv.FormatBool(len(s.Write) > 0), cmd.Path}, cmd.Args)
	cmd.Path, cmd.ExtraFiles = "/proc/self/exe", []*os.File{ruleset}
	cmd.Env = append(slices.Clone(cmd.Env), "TMPDIR="+scratch) // of two, exec takes the last
	for i, variable := range cmd.Env {
		cmd.Env[i] = variablePrefix + variable
	}
	return scratch, nil
}

// LaunchIfAsked never returns if Confine started this process. A program that
// calls Confine calls this first.
func LaunchIfAsked() {
	if len(os.Args) < 5 || os.Args[0] != launcherName {
		return
	}
	fmt.Fprintln(os.Stderr, "writehold: sandbox:", launch(network(os.Args[1]), os.Args[2] == "true", os.Args[3], os.Args[4:]))
	os.Exit(126)
}

// launch confines one thread. That is enough, since exec ends the others.
func launch(net network, writes bool, program string, args []string) error {
	runtime.LockOSThread()
	// Only this process can name its own folder, and exec keeps it.
	if err := allowPath(rulesetFD, grant{fspath.Real("/proc/self"), reading}); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot forbid new privileges: %w", err)
	}
	var none [2]unix.CapUserData // for root, whose capabilities reach past Landlock
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("cannot drop capabilities: %w", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, rulesetFD, 0, 0); errno != 0 {
		return fmt.Errorf("cannot enforce Landlock: %w", errno)
	}
	// Landlock does not apply to what is open already, and writehold may have inherited anything.
	if err := unix.CloseRange(rulesetFD, math.MaxInt32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("cannot close inherited files: %w", err)
	}
	if err := filterCalls(net, writes); err != nil {
		return fmt.Errorf("cannot enforce seccomp: %w", err)
	}
	var env []string
	for _, variable := range os.Environ() {
		if variable, ok := strings.CutPrefix(variable, variablePrefix); ok {
			env = append(env, variable)
		}
	}
	err := unix.Exec(program, args, env)
	return fmt.Errorf("cannot run %s: %w; if it needs files outside its installation, list them under read", program, err)
}
