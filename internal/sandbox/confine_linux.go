package sandbox

import (
	"errors"
	"fmt"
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
// caller keeps what is in cmd.SysProcAttr, closes cmd.ExtraFiles once it has started,
// and removes scratch, the program's
// temporary folder, once it has ended.
func (s *Spec) Confine(cmd *exec.Cmd) (scratch string, err error) {
	if cmd.Err != nil {
		return "", cmd.Err
	}
	if err := s.enforceable(landlockVersion()); err != nil {
		return "", fmt.Errorf("its sandbox cannot be enforced: %w; "+
			"use another machine, or remove sandbox: from its entry", err)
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

	// A program that writes nothing needs no mounts: the filter refuses it every change of metadata.
	var mounted []string
	if len(s.Write) > 0 && canMount() {
		cmd.SysProcAttr = inUserNamespace(unix.CLONE_NEWNS)
		mounted = []string{scratch}
		for _, g := range grants {
			if g.access == writing && g.path != os.DevNull {
				mounted = append(mounted, g.path)
			}
		}
	}
	cmd.Args = slices.Concat([]string{launcherName, string(s.network()), strconv.FormatBool(len(s.Write) > 0)},
		outermost(mounted), []string{"--", cmd.Path}, cmd.Args)
	cmd.Path, cmd.ExtraFiles = ownProgram, []*os.File{ruleset}
	cmd.Env = append(slices.Clone(cmd.Env), "TMPDIR="+scratch) // of two, exec takes the last
	for i, variable := range cmd.Env {
		cmd.Env[i] = variablePrefix + variable
	}
	return scratch, nil
}

// launch confines one thread. That is enough, since exec ends the others.
func launch(words []string) error {
	end := slices.Index(words, "--")
	if end < 2 || len(words) < end+3 {
		return errors.New("only writehold starts this")
	}
	net, writes, mounted, program, args := network(words[0]), words[1] == "true", words[2:end], words[end+1], words[end+2:]
	runtime.LockOSThread()
	if len(mounted) > 0 {
		if err := readOnlyExcept(mounted); err != nil {
			return fmt.Errorf("cannot make other files read-only: %w", err)
		}
	}
	// Only this process can name its own folder, and exec keeps it.
	if err := allowPath(rulesetFD, grant{fspath.Real("/proc/self"), reading}); err != nil {
		return err
	}
	if err := restrictThread(serverFilter(net, writes)); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, rulesetFD, 0, 0); errno != 0 {
		return fmt.Errorf("cannot enforce Landlock: %w", errno)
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
