package setup

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// The values of --preset.
const (
	CodingPreset = "coding"
	NoPreset     = "none"
)

// Agents returns the hosts on this machine that can have the hook.
func (p Paths) Agents() []hosts.Host {
	return slices.DeleteFunc(hosts.Hookable(), func(host hosts.Host) bool { return !p.Machine.Has(host) })
}

// Hooked returns those hooks of the hosts that go through this store.
func (p Paths) Hooked(of ...hosts.Host) (found []*hosts.Hook) {
	for _, host := range of {
		found = append(found, slices.DeleteFunc(p.Machine.FindHooks(host).Hooks(), p.hookElsewhere)...)
	}
	return found
}

// hookElsewhere reports a hook that asks a gateway, or another store.
func (p Paths) hookElsewhere(h *hosts.Hook) bool {
	return hosts.FlagValue(h.Flags, "--url") != "" || p.otherStore(h.Flags)
}

// mendable reports whether a set-up may change the hook. One in a project is the
// person's own only if it names this store's anchor, and git does not share it.
func (p Paths) mendable(h *hosts.Hook) bool {
	if h.File.Project == "" {
		return !h.File.Managed
	}
	return p.InForce.Anchor != "" && hosts.FlagValue(h.Flags, "--anchor") == p.InForce.Anchor && !Shared(h.File)
}

// ChooseHooks sets Hooks to those of the hosts that can have one, and Unhooked to the reasons for the rest.
func (p *Plan) ChooseHooks(wanted []hosts.Host) {
	p.Hooks, p.Unhooked = nil, nil
	for _, host := range wanted {
		if err := p.obstacle(host); err != nil {
			p.Unhooked = append(p.Unhooked, fmt.Errorf("%s gets no hook, since %w", host, err))
		} else {
			p.Hooks = append(p.Hooks, host)
		}
	}
}

func (p *Plan) obstacle(host hosts.Host) error {
	for _, h := range p.Machine.FindHooks(host).Hooks() {
		switch {
		case h.File.Project != "": // it may have come with a clone
		case p.hookElsewhere(h):
			return fmt.Errorf("%s already has one that asks another store or a gateway", h.File.Path)
		case p.Unreviewed && !p.anchored(h.Flags):
			return fmt.Errorf("%s has one that was set up with another store; run `writehold init` without --yes", h.File.Path)
		}
	}
	for name, server := range p.File.Servers {
		if strings.EqualFold(name, string(host)) && !server.Intents {
			return fmt.Errorf("the policy gives its name to an MCP server; rename the server %s", name)
		}
	}
	return nil
}

// Signs reports whether the plan has anything to put in force.
func (p *Plan) Signs() bool {
	if len(p.Servers)+len(p.TakenSites()) > 0 || p.Preset != "" && !p.HasPreset() {
		return true
	}
	if p.Preset == "" && len(p.Hooks) == 0 {
		return false
	}
	text, _, err := p.PolicyText(p.text)
	unknown := func(host hosts.Host) bool { return !p.InForce.File.Servers[string(host)].Intents }
	return err != nil || !bytes.Equal(text, p.text) || p.InForce.Anchor == "" || slices.ContainsFunc(p.Hooks, unknown)
}

// A HookChange is what gives one host a hook that works.
type HookChange struct {
	Host  hosts.Host
	Files []*hosts.File // ready to be saved
	Err   error
}

// HookChanges installs the hook for the plan's Hooks, and mends that of any host
// whose program has moved or whose entry is out of date. It reads the files afresh.
func (p *Plan) HookChanges(program, anchor string) (changes []HookChange) {
	for _, host := range hosts.Hookable() {
		wanted := slices.Contains(p.Hooks, host)
		if !wanted && len(p.From) > 0 {
			continue
		}
		survey := p.Machine.FindHooks(host)
		var err error
		for _, h := range survey.Hooks() {
			if p.mendable(h) {
				err = errors.Join(err, p.mend(h, program, anchor))
			}
			wanted = wanted && !p.mendable(h) && !h.File.Managed
		}
		if wanted {
			err = survey.Install(hostdef.Command{Program: program, Flags: p.HookFlags(anchor)})
		}
		if files := survey.Changed(); err != nil || files != nil {
			changes = append(changes, HookChange{host, files, err})
		}
	}
	return changes
}

// StoreFlags are those with which a hook finds its store.
var StoreFlags = []string{"--state", "--config", "--state-key", "--anchor"}

// HookFlags spells out the folders, since a host has its own directory and variables.
func (p Paths) HookFlags(anchor string) (flags []string) {
	for i, value := range []string{p.State, p.Config, p.KeyFile, anchor} {
		if value != "" {
			flags = append(flags, StoreFlags[i]+"="+value)
		}
	}
	return flags
}

// mend keeps the flags that the person gave the hook, such as --timeout.
func (p *Plan) mend(h *hosts.Hook, program, anchor string) error {
	command, moved := hostdef.Command{Program: program, Flags: h.Flags}, missingProgram(h) != ""
	switch {
	case p.hookElsewhere(h):
		if !moved {
			return nil
		}
	case !p.ownStore(h.Flags):
		if !slices.Contains(p.Hooks, h.File.Host) {
			return nil
		}
		command.Flags = append(p.HookFlags(anchor), withoutFlags(h.Flags, StoreFlags)...)
	case !moved && !h.Outdated() && !h.Untrusted():
		return nil
	}
	return h.Set(command)
}

func withoutFlags(flags, names []string) (kept []string) {
	for i := 0; i < len(flags); i++ {
		if name, _, joined := strings.Cut(flags[i], "="); !slices.Contains(names, name) {
			kept = append(kept, flags[i])
		} else if !joined {
			i++
		}
	}
	return kept
}

// SaveHooks saves what HookChanges returns, and returns the changes that were made. A new
// hook is saved only if the policy in force knows its host, or it would block every tool.
func (p *Plan) SaveHooks(program, anchor string, inForce *config.File) (saved []HookChange, failures error) {
	for _, change := range p.HookChanges(program, anchor) {
		err := change.Err
		if slices.Contains(p.Hooks, change.Host) && !inForce.Servers[string(change.Host)].Intents {
			err = errors.New("the policy in force has no server of that name with `intents: true`")
		}
		for _, file := range change.Files {
			if err == nil {
				err = file.Save(p.Backups())
			}
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("the hook for %s could not be set up: %w", change.Host, err))
		} else {
			saved = append(saved, change)
		}
	}
	return saved, failures
}
