package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// checkChoices refuses a --preset or a --hook that names nothing.
func (r *initRun) checkChoices() error {
	if !slices.Contains([]string{"", setup.CodingPreset, setup.NoPreset}, r.presetFlag) {
		return usageError(fmt.Sprintf("there is no preset %q; give --preset coding or --preset none", r.presetFlag))
	}
	for _, name := range r.hookFlags {
		if !slices.Contains(hosts.Hookable(), hosts.Host(name)) {
			return usageError(fmt.Sprintf("there is no hook for %q; --hook takes %s", name, join(hosts.Hookable())))
		}
	}
	return nil
}

// offersPreset reports whether the review shows the preset, for the person to take or drop.
func (r *initRun) offersPreset() bool {
	return r.presetFlag == "" && !r.signing.yes && len(r.From) == 0 && r.InForce.Anchor == "" && len(r.Agents()) > 0
}

// choosePreset sets the preset and, with it, the hooks. Without the preset a hook would
// hold every edit and command, so then only a host that the person has chosen gets one.
func (r *initRun) choosePreset(taken bool) {
	r.Preset = ""
	if taken {
		r.Preset = setup.CodingPreset
	}
	r.ChooseHooks(slices.DeleteFunc(hosts.Hookable(), func(host hosts.Host) bool {
		return !r.wantsHook(host)
	}))
}

func (r *initRun) wantsHook(host hosts.Host) bool {
	switch {
	case slices.Contains(r.dropped, host):
		return false
	case len(r.hookFlags)+len(r.From) > 0:
		return slices.Contains(r.hookFlags, string(host))
	case r.Preset != "":
		return r.Machine.Has(host)
	case r.presetFlag != "" || r.signing.yes:
		return false
	}
	// The review offers to finish what an earlier run, or the person by hand, has begun.
	return r.Machine.Has(host) && (r.HasPreset() || r.File.Servers[string(host)].Intents) ||
		slices.ContainsFunc(r.Hooked(host), func(h *hosts.Hook) bool {
			return h.File.Project == "" && hosts.FlagValue(h.Flags, "--server") == ""
		})
}

// amendHooks carries out a take or a drop of the preset or of a host's hook, if that is what word names.
func (r *initRun) amendHooks(word string, take bool) (named bool) {
	host := hosts.Host(word)
	switch {
	case word == setup.CodingPreset && r.offersPreset():
		r.choosePreset(take)
	case slices.Contains(r.Hooks, host) && !take:
		r.dropped = append(r.dropped, host)
		r.choosePreset(r.Preset != "")
	case slices.Contains(r.dropped, host) && take:
		r.dropped = slices.DeleteFunc(r.dropped, func(other hosts.Host) bool { return other == host })
		r.choosePreset(r.Preset != "")
	default:
		return false
	}
	r.flow("  ", fmt.Sprintf("Preset: %s. Hooks: %s.", cmp.Or(r.Preset, "none"), cmp.Or(join(r.Hooks), "none")))
	return true
}

// hookChanges returns what the plan would do to hooks as it now stands.
func (r *initRun) hookChanges() []setup.HookChange {
	return r.HookChanges(r.program.Path, cmp.Or(r.InForce.Anchor, "FIRST-REVISION"))
}

// printHooks shows the hooks that would be written, and the preset if it is new.
func (r *initRun) printHooks() {
	changes, isNew := r.hookChanges(), r.Preset != "" && !r.HasPreset()
	if len(changes) == 0 && !isNew {
		return
	}
	r.section("Coding agents")
	for _, change := range changes {
		if change.Err != nil {
			r.flow("  !       ", fmt.Sprintf("%s cannot be hooked: %s", change.Host, nearby(phrase.OneLine(change.Err.Error()))))
		} else {
			r.flow("  hook    ", fmt.Sprintf("%s, in %s", change.Host, nearby(join(paths(change.Files)))))
		}
		if slices.ContainsFunc(change.Files, setup.Shared) {
			r.flow("          ! ", "git tracks this; keep the hook out of commits, since elsewhere it would block every tool")
		}
	}
	switch {
	case isNew:
		r.flow("  passes  ", "reads, edits in the project, builds and tests, local git, SELECT, pages on localhost")
		r.flow("  waits   ", "pushes and other outside writes, lost work, unknown programs, files that run later")
		r.flow("  denied  ", "reading credential files")
	case !r.HasPreset() && r.Signs() && len(r.Hooks) > 0:
		r.flow("  waits   ", "every edit and command that no rule of yours allows; --preset coding has rules")
	}
	if isNew && r.offersPreset() {
		r.say("")
		r.flow("  ", "This is the coding preset, a few rules that you can edit later. "+
			"Type `drop coding` to go without it, or `drop` and a host's name to leave that host alone.")
	}
}

func paths(files []*hosts.File) (all []string) {
	for _, file := range files {
		all = append(all, file.Path)
	}
	return all
}

// printHookFindings says what still keeps a host's tools from being judged.
func (r *initRun) printHookFindings(place setup.Paths) {
	if len(r.From) > 0 {
		return
	}
	chosen := r.presetFlag != "" || r.signing.yes || len(r.hookFlags)+len(r.dropped) > 0 || r.offersPreset()
	findings := slices.DeleteFunc(place.HookFindings(), func(f setup.Finding) bool {
		return f.Kind != setup.BrokenHook && f.Kind != setup.HookOff && (f.Kind != setup.NoHook || chosen)
	})
	if len(findings) > 0 {
		r.say("")
		r.printFindings(findings)
	}
}
