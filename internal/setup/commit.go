package setup

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/natefinch/atomic"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// Trust signs each launch and its pins. The policy must be in force first, so
// that no tool is ever pinned without its class and rules.
func (p *Plan) Trust(a *authority.Authority, signer signature.Signer) error {
	for _, s := range p.Servers {
		var definitions []*pin.Definition
		for _, t := range s.Tools {
			if !t.Withheld {
				definitions = append(definitions, t.Definition)
			}
		}
		for _, l := range s.Launches {
			if err := a.Trust(signer, s.Name, l.Shape, l.Folder, definitions); err != nil {
				return fmt.Errorf("%s: %w", s.Name, err)
			}
		}
	}
	return nil
}

// Backups returns the folder that keeps what an undo needs.
func (p Paths) Backups() string { return filepath.Join(p.State, "backups") }

// Rewrite returns the host files with the plan's entries wrapped, ready to be
// saved, and leaves out of the plan those that cannot be. It reads the files
// afresh, since a running host may have written them while a person thought.
func (p *Plan) Rewrite(program, anchor string) []*hosts.File {
	fresh := hosts.Find(p.Machine, p.From...)
	entries := fresh.Entries()
	p.Leave(func(l *Launch, planned *hosts.Entry) string {
		i := slices.IndexFunc(entries, func(e *hosts.Entry) bool {
			return e.File.Path == planned.File.Path && e.Project == planned.Project && e.Key == planned.Key
		})
		if i >= 0 && l.Version != "" && entries[i].Floating != nil {
			if err := entries[i].SetVersion(l.Version); err != nil {
				return reason(err)
			}
		}
		if i < 0 || !reflect.DeepEqual(entries[i].Launch, planned.Launch) {
			return "it was edited meanwhile; run `writehold init` again"
		}
		e := entries[i]
		entries = slices.Delete(entries, i, i+1)
		err := e.Wrap(hosts.Wrapping{Program: program, Name: l.Name, Flags: p.flags(l, e, anchor), OAuthCarried: true})
		if err == nil {
			err = fresh.AllowWait(e)
		}
		if err != nil {
			return reason(err)
		}
		return ""
	})
	return fresh.Changed()
}

// SaveHosts saves what Rewrite returns, and returns the paths. A file of settings
// that git tracks is left, since nobody was asked about it.
func (p *Plan) SaveHosts(program, anchor string) (saved []string, failures error) {
	agreed := p.Files()
	for _, file := range p.Rewrite(program, anchor) {
		same := func(other *hosts.File) bool { return other.Path == file.Path }
		if !slices.ContainsFunc(agreed, same) && Shared(file) {
			p.Broken = append(p.Broken, fmt.Errorf("%s is tracked by git; allow writehold_wait in it yourself, or the host asks at each wait", file.Path))
		} else if err := file.Save(p.Backups()); err == nil {
			saved = append(saved, file.Path)
		} else {
			failures = errors.Join(failures, err)
			p.Leave(func(_ *Launch, e *hosts.Entry) string {
				if same(e.File) {
					return "its file could not be written"
				}
				return ""
			})
		}
	}
	return saved, failures
}

// Rewritten returns the entries that a set-up has wrapped, with any state folder.
func (p Paths) Rewritten() []*hosts.Entry {
	return slices.DeleteFunc(hosts.Find(p.Machine, p.From...).Entries(), func(e *hosts.Entry) bool {
		return e.Wrapped == nil || flagValue(e.Wrapped.Flags, "--anchor") == "" || len(e.Launch.Command) == 0 && e.Launch.URL == ""
	})
}

// FolderVariables move the folders in which writehold looks for its files by default.
var FolderVariables = []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME"}

func (p *Plan) flags(l *Launch, e *hosts.Entry, anchor string) []string {
	agent := string(e.File.Host)
	if e.Wrapped != nil && flagValue(e.Wrapped.Flags, "--agent") != "" {
		agent = flagValue(e.Wrapped.Flags, "--agent")
	}
	flags, usual := []string{"--agent", agent, "--anchor", anchor}, p.Usual
	for name := range l.expanded.Env { // these reach writehold too
		usual = usual && name != "HOME" && !slices.Contains(FolderVariables, name) && !strings.HasPrefix(name, "WRITEHOLD_")
	}
	if !usual {
		flags = append(flags, "--config", p.Config, "--state", p.State)
	}
	if p.KeyFile != "" {
		flags = append(flags, "--state-key", p.KeyFile)
	}
	return flags
}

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
		return Program{filepath.Join(state, "bin", "writehold.exe"), executable}
	}
	return Program{filepath.Join(state, "bin", "writehold"), executable}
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
