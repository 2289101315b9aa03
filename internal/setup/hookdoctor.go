package setup

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// HookFindings says, for each host, what keeps its own tools from being judged. It starts nothing.
func (p Paths) HookFindings() []Finding {
	_, findings := p.surveyHooks()
	return findings
}

// surveyHooks also says how the tools of each host on this machine are gated.
func (p Paths) surveyHooks() (gatings []fleet.Hook, findings []Finding) {
	for _, host := range hosts.Hookable() {
		survey := p.Machine.FindHooks(host)
		hooks := survey.Hooks()
		var found []Finding
		for i, h := range hooks {
			found = append(found, p.findingsOf(h)...)
			if i > 0 && !reflect.DeepEqual(h.Command, hooks[0].Command) {
				found = append(found, Finding{Kind: OtherHook, File: h.File.Path, Line: h.Line,
					Message: "has a second hook of writehold's, beside that in " + hooks[0].File.Path})
			}
		}
		known := p.InForce.File.Servers[string(host)].Intents
		if len(hooks) > 0 || known || p.Machine.Has(host) {
			gatings = append(gatings, fleet.Hook{App: string(host), Gating: p.hookGating(hooks, found)})
		}
		unhooked := "has no hook, so its own tools bypass writehold"
		if hostdef.Named(string(host)).Guest && len(p.Hooked(hosts.ClaudeCode)) > 0 {
			unhooked += ", unless it runs Claude Code's"
		}
		switch {
		case len(hooks) > 0:
			for _, rival := range survey.Rivals() {
				found = append(found, Finding{Kind: OtherHook, File: rival.Path, Line: rival.Line,
					Message: "has another hook at " + rival.Name +
						", which could change a tool's input after writehold has judged it"})
			}
		case p.InForce.Anchor == "" || !p.Machine.Has(host):
			continue
		case known:
			found = append(found, Finding{Kind: NoHook, Problem: true, File: survey.Path(),
				Message: "is in the policy but " + unhooked,
				Fix:     "Run `writehold init --hook " + string(host) + "`."})
		default:
			found = append(found, Finding{Kind: NoHook, Message: unhooked,
				Fix: "To gate its commands and edits, run `writehold init --preset coding`."})
		}
		for _, err := range survey.Broken {
			if len(hooks) > 0 || known {
				findings = appendNew(findings, unreadable(err))
			}
		}
		for _, f := range found {
			f.Server = string(host)
			findings = appendNew(findings, f)
		}
	}
	return gatings, findings
}

// hookGating says how a host's tools are gated, given its hooks and what was found of them.
func (p Paths) hookGating(hooks []*hosts.Hook, found []Finding) fleet.Gating {
	has := func(kind string) bool {
		return slices.ContainsFunc(found, func(f Finding) bool { return f.Kind == kind })
	}
	// A host goes on without a hook that it cannot start, or that misses some of its tools.
	leaks := func(h *hosts.Hook) bool { return missingProgram(h) != "" || h.Gap() != "" }
	ours := slices.DeleteFunc(slices.Clone(hooks), p.hookElsewhere)
	switch {
	case len(hooks) == 0, has(HookOff), !slices.ContainsFunc(hooks, func(h *hosts.Hook) bool { return !leaks(h) }):
		return fleet.Ungated
	case len(ours) > 0 && has(BrokenHook):
		return fleet.Broken
	case len(ours) > 0:
		return fleet.Gated
	}
	if url := hosts.FlagValue(hooks[0].Flags, "--url"); url != "" {
		return p.gatewayGating(url)
	}
	return fleet.OtherStore
}

func (p Paths) findingsOf(h *hosts.Hook) (findings []Finding) {
	mend := "Run `writehold init`."
	if !p.mendable(h) || p.InForce.TrustConfig {
		mend = "Mend or remove the entry by hand; `writehold hook " + string(h.File.Host) + " --settings` prints a right one."
	}
	add := func(kind, message, fix string) {
		findings = append(findings, Finding{Kind: kind, Problem: kind != OutdatedHook,
			File: h.File.Path, Line: h.Line, Message: "has a hook that " + message, Fix: fix})
	}
	server := cmp.Or(hosts.FlagValue(h.Flags, "--server"), string(h.File.Host))
	inTerminal := strings.Replace(mend, "init`.", "init` in a terminal.", 1)
	switch {
	case missingProgram(h) != "":
		add(BrokenHook, "starts "+missingProgram(h)+", which is not there", mend)
	case p.hookElsewhere(h):
	case !p.ownStore(h.Flags):
		add(BrokenHook, "was set up with another state folder, so it blocks every tool", inTerminal)
	case !p.InForce.File.Servers[server].Intents:
		if server != string(h.File.Host) {
			inTerminal = "Add that server to the policy, and run `writehold apply`."
		}
		add(BrokenHook, fmt.Sprintf("blocks every tool, since the policy in force has no server %s with `intents: true`",
			server), inTerminal)
	case h.Gap() != "":
		add(BrokenHook, h.Gap(), mend)
	case h.Untrusted():
		add(HookOff, "it does not run, since it has not trusted it", "Run `writehold init`, or type /hooks in Codex.")
	case h.Outdated():
		add(OutdatedHook, "differs from what this writehold installs", mend)
	}
	if syntax := h.Unread(); syntax != "" {
		add(HookOff, "it does not run, since it passes over a file with "+syntax, "Save the file as plain JSON.")
	}
	for _, setting := range h.SwitchedOff() {
		findings = append(findings, Finding{Kind: HookOff, Problem: true, File: setting.Path, Line: setting.Line,
			Message: "does not run the hook, because of " + setting.Name,
			Fix:     "Until that setting is taken out, the host's own tools bypass writehold."})
	}
	return findings
}

// missingProgram returns a writehold that the hook names and that cannot be started.
// A name that a shell has yet to expand, or to find on the host's PATH, is taken on trust.
func missingProgram(h *hosts.Hook) string {
	programs := h.Programs()
	if i := slices.IndexFunc(programs, gone); i >= 0 {
		return programs[i]
	}
	return ""
}

func gone(program string) bool {
	_, err := exec.LookPath(program)
	return err != nil && filepath.IsAbs(program)
}
