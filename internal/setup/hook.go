package setup

import (
	"bytes"
	"slices"

	"github.com/writehold/writehold/internal/setup/hosts"
)

// The values of --preset.
const (
	CodingPreset = "coding"
	NoPreset     = "none"
)

// Agents returns the hosts on this machine that can have the hook.
func (p Paths) Agents() []hosts.Host {
	return slices.DeleteFunc(slices.Clone(hosts.Hookable), func(host hosts.Host) bool { return !p.Machine.Has(host) })
}

// Signs reports whether the plan has anything to put in force.
func (p *Plan) Signs() bool {
	if len(p.Servers) > 0 {
		return true
	}
	if p.Preset == "" && len(p.Hooks) == 0 {
		return false
	}
	text, _, err := p.PolicyText(p.text)
	unknown := func(host hosts.Host) bool { return !p.InForce.File.Servers[string(host)].Intents }
	return err != nil || !bytes.Equal(text, p.text) || p.InForce.Anchor == "" || slices.ContainsFunc(p.Hooks, unknown)
}
