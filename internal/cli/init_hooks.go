package cli

import (
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// checkChoices refuses a --preset or a --hook that names nothing.
func (r *initRun) checkChoices() error {
	if !slices.Contains([]string{"", setup.CodingPreset, setup.NoPreset}, r.presetFlag) {
		return usageError(fmt.Sprintf("there is no preset %q; give --preset coding or --preset none", r.presetFlag))
	}
	for _, name := range r.hookFlags {
		if !slices.Contains(hosts.Hookable, hosts.Host(name)) {
			return usageError(fmt.Sprintf("there is no hook for %q; --hook takes %s", name, join(hosts.Hookable)))
		}
	}
	return nil
}

// offersPreset reports whether the review shows the preset, for the person to take or drop.
func (r *initRun) offersPreset() bool {
	return r.presetFlag == "" && !r.signing.yes && len(r.From) == 0 && r.InForce.Anchor == "" && len(r.Agents()) > 0
}

// choosePreset sets the preset and, with it, the hooks. Without the preset a hook
// would hold every edit and command, so only a host that --hook names gets one.
func (r *initRun) choosePreset(taken bool) {
	r.Preset, r.Hooks = "", nil
	if taken {
		r.Preset = setup.CodingPreset
	}
	for _, host := range hosts.Hookable {
		found := taken && len(r.hookFlags)+len(r.From) == 0 && r.Machine.Has(host)
		if found || slices.Contains(r.hookFlags, string(host)) {
			r.Hooks = append(r.Hooks, host)
		}
	}
}

func (r *initRun) printPreset() {
	if r.Preset == "" && len(r.Hooks) == 0 {
		return
	}
	r.section("Coding agents")
	if len(r.Hooks) > 0 {
		r.flow("  hook    ", "for the shell and file tools of "+join(r.Hooks))
	}
	if r.Preset == "" {
		r.flow("  waits   ", "every edit and command that no rule of yours allows")
		return
	}
	r.flow("  passes  ", "reads, edits in the project, builds and tests, local git, SELECT, pages on localhost")
	r.flow("  waits   ", "pushes and other outside writes, lost work, unknown programs, files that run later")
	r.flow("  denied  ", "reading credential files")
	if r.offersPreset() {
		r.say("")
		r.flow("  ", "This is the coding preset, a few rules that you can edit. To go without it and the hook, type: drop coding")
	}
}
