package setup

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"
)

// programFolder, in the state folder, has the copy that hosts start, if they need one.
const programFolder = "bin"

// A Program is the writehold that hosts are to start.
type Program struct {
	Path string
	from string // set if Path is a copy that Install makes
}

// FindProgram returns a lasting path for the running writehold: its name on
// PATH, which outlives an upgrade; else its own; or that of a copy in the state
// folder, if `go run` built it or its name would not be recognised.
func FindProgram(executable, state string) Program {
	own, _ := os.Stat(executable)
	if onPath, err := exec.LookPath("writehold"); err == nil && filepath.IsAbs(onPath) {
		if info, _ := os.Stat(onPath); own != nil && info != nil && os.SameFile(own, info) {
			return Program{Path: onPath}
		}
	}
	name, folder := filepath.Base(executable), filepath.Dir(executable)
	builtToRun := strings.Contains(folder, "go-build") || strings.HasSuffix(folder, "-d") && len(filepath.Base(folder)) > 64
	if rest, ours := strings.CutPrefix(name, "writehold"); ours && !builtToRun && (rest == "" || strings.ContainsAny(rest[:1], "._-")) {
		return Program{Path: executable}
	}
	if strings.HasSuffix(name, ".exe") {
		return Program{filepath.Join(state, programFolder, "writehold.exe"), executable}
	}
	return Program{filepath.Join(state, programFolder, "writehold"), executable}
}

// Install makes the copy, if one is needed.
func (p Program) Install() error {
	if p.from == "" {
		return nil
	}
	source, err := os.Open(p.from)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(p.Path), 0o700); err != nil {
		return err
	}
	if err := atomic.WriteFile(p.Path, source); err != nil {
		return err
	}
	return os.Chmod(p.Path, 0o700)
}
