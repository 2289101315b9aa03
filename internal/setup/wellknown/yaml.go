package wellknown

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ScopeYAML returns the entry's scope as a line of a tool's entry, or nothing.
func (e *Entry) ScopeYAML() string {
	if e.Scope == nil {
		return ""
	}
	return "scope: [" + strings.Join(e.Scope, ", ") + "]\n"
}

// PreviewYAML returns the entry's preview as lines of a tool's entry, or nothing.
func (e *Entry) PreviewYAML() string {
	p := e.Preview
	if p == nil {
		return ""
	}
	var args []string
	for _, name := range slices.Sorted(maps.Keys(p.Args)) {
		args = append(args, name+": "+scalar(p.Args[name]))
	}
	text := fmt.Sprintf("preview:\n  tool: %s\n  args: {%s}\n", p.Tool, strings.Join(args, ", "))
	if p.Ignore != nil {
		text += "  ignore: [" + strings.Join(p.Ignore, ", ") + "]\n"
	}
	for _, key := range [][2]string{{"creates", p.Creates}, {"missing", p.Missing}, {"before", p.Before}, {"after", p.After}, {"edits", p.Edits}} {
		if key[1] != "" {
			text += "  " + key[0] + ": " + scalar(key[1]) + "\n"
		}
	}
	return text
}

// scalar writes one of this package's expressions, none of which holds a single quote.
func scalar(expression string) string {
	if expression == "null" || strings.ContainsAny(expression, `"{[, `) {
		return "'" + expression + "'"
	}
	return expression
}
