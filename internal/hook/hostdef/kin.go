package hostdef

import (
	"cmp"
	"slices"

	"github.com/writehold/writehold/internal/lib/wire"
)

// A kin pairs a host's tool with the tool of Claude Code that does the same.
type kin struct {
	own, claude string
	arguments   map[string]string // Claude Code's names for those that it names otherwise
}

// OwnName returns the host's name for a tool that it has reported under Claude Code's.
func (h *Host) OwnName(tool string) string {
	i := slices.IndexFunc(h.kin, func(k kin) bool { return k.claude == tool })
	if i < 0 {
		return tool
	}
	return h.kin[i].own
}

// Translate returns a use of one of the host's tools as another host would have made it.
// A tool that has no counterpart keeps its name.
func (h *Host) Translate(to *Host, tool string, input wire.Object) (string, wire.Object) {
	input = slices.Clone(input)
	if i := slices.IndexFunc(h.kin, func(k kin) bool { return k.own == tool }); i >= 0 {
		tool = h.kin[i].claude
		for j, member := range input {
			input[j].Name = cmp.Or(h.kin[i].arguments[member.Name], member.Name)
		}
	}
	if i := slices.IndexFunc(to.kin, func(k kin) bool { return k.claude == tool }); i >= 0 {
		tool = to.kin[i].own
		for own, claude := range to.kin[i].arguments {
			if j := slices.IndexFunc(input, func(m wire.Member) bool { return m.Name == claude }); j >= 0 {
				input[j].Name = own
			}
		}
	}
	return tool, input
}
