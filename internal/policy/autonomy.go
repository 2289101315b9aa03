package policy

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
)

// Exceeds reports whether a call of that class is beyond the agent's autonomy.
func (t *Tool) Exceeds(agent string, class call.Class) bool {
	switch t.file.AutonomyOf(agent) {
	case config.Bounded:
		return false
	case config.Supervised:
		return t.method && class.Acts() // nobody knows what it changes
	case config.StageOnly:
		return class.Acts()
	}
	return class != call.Read
}

// Beyond reports whether every call to the tool exceeds the agent's autonomy.
func (t *Tool) Beyond(agent string) bool { return t.readWhen == nil && t.Exceeds(agent, t.Class) }

// groupsOf returns a person's groups: those in the token, and theirs as an approver.
func (t *Tool) groupsOf(person string, inToken []string) []string {
	person = t.file.Person(person)
	for name, approver := range t.file.Approvers {
		if strings.EqualFold(name, person) {
			return slices.Compact(slices.Sorted(slices.Values(slices.Concat(approver.Groups, inToken))))
		}
	}
	return inToken
}
