package setup

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/setup/hosts"
)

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
			p.LeaveFiles([]*hosts.File{file}, "its file could not be written")
		}
	}
	return saved, failures
}

// Rewritten returns the entries that a set-up has wrapped, with any state folder.
func (p Paths) Rewritten() []*hosts.Entry {
	return slices.DeleteFunc(hosts.Find(p.Machine, p.From...).Entries(), func(e *hosts.Entry) bool {
		return e.Wrapped == nil || hosts.FlagValue(e.Wrapped.Flags, "--anchor") == "" ||
			len(e.Launch.Command) == 0 && e.Launch.URL == ""
	})
}

// FolderVariables move the folders in which writehold looks for its files by default.
var FolderVariables = []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME"}

func (p *Plan) flags(l *Launch, e *hosts.Entry, anchor string) []string {
	agent := string(e.File.Host)
	if e.Wrapped != nil && hosts.FlagValue(e.Wrapped.Flags, "--agent") != "" {
		agent = hosts.FlagValue(e.Wrapped.Flags, "--agent")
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

// A Move takes the plain-text tokens out of the entries that this store guards.
type Move struct {
	Tokens  hosts.Tokens
	Entries []*hosts.Entry
	Broken  []error

	backups string
}

// PlanMove reads the hosts' files afresh, and changes nothing yet.
func (p Paths) PlanMove() *Move {
	m := &Move{Tokens: hosts.Tokens{}, backups: p.Backups()}
	for _, e := range p.Rewritten() {
		if hosts.FlagValue(e.Wrapped.Flags, "--anchor") != p.InForce.Anchor {
			continue // another store would not have the token
		}
		if moved, err := e.MoveTokens(m.Tokens); err != nil {
			m.Broken = append(m.Broken, err)
		} else if moved > 0 {
			m.Entries = append(m.Entries, e)
		}
	}
	return m
}

// Save writes the hosts' files and their backups. The tokens must be in the store.
func (m *Move) Save() error {
	failures := m.Broken
	var saved []*hosts.File
	for _, e := range m.Entries {
		if !slices.Contains(saved, e.File) {
			saved = append(saved, e.File)
			failures = append(failures, e.File.Save(m.backups), e.File.HideInBackups(m.backups, m.Tokens))
		}
	}
	return errors.Join(failures...)
}
