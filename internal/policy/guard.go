package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/secret/credential"
)

func (f *Facts) labels() ([]call.Label, bool) {
	if f.Labels == nil {
		return nil, true
	}
	return f.Labels()
}

// Carries reports whether the run has a label. It says yes if the labels cannot be read.
func (f *Facts) Carries(label call.Label) bool {
	labels, known := f.labels()
	return !known || slices.Contains(labels, label)
}

// ListedOnly reports whether a run may read only the resources that the server
// lists. A URI of its own making is a way out, like an external read's arguments.
func (t *Tool) ListedOnly(facts Facts) bool {
	return !t.file.Servers[t.server].Resources.Local && facts.Carries(call.Untrusted) && facts.Carries(call.Private)
}

// Checked reports whether the external check is asked about c, a call to the tool.
func (t *Tool) Checked(c *call.Call) bool {
	check := t.file.Guardrails.Check
	if check == nil || t.method {
		return false
	}
	return check.Tools == nil && c.Governed() || t.namedBy(check.Tools)
}

// redactor returns the function that removes the patterns from a text, or nil for none.
func redactor(patterns []string) (redact func(string) string) {
	if patterns == nil {
		return nil
	}
	steps := make([]func(string) string, len(patterns))
	for i, text := range patterns {
		steps[i] = credential.HideShapes
		if text != config.RedactCredentials {
			// The file was checked, so only another version's syntax can fail here.
			pattern, _ := regexp.Compile(text)
			pattern = cmp.Or(pattern, regexp.MustCompile(`(?s).+`))
			steps[i] = func(text string) string { return pattern.ReplaceAllLiteralString(text, credential.Hidden) }
		}
	}
	return func(text string) string {
		for _, step := range steps {
			text = step(text)
		}
		return text
	}
}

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
func (t *Tool) Beyond(agent string) bool { return !t.MayRead() && t.Exceeds(agent, t.Class) }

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
