package policy

import (
	"errors"
	"slices"

	"github.com/writehold/writehold/internal/lib/wire"
)

// A FileWrite is what a host's own tool does to a file, by a preview that names no tool.
type FileWrite struct {
	Path         string     // as written; empty unless the tool's files give exactly one
	After, Edits wire.Value // one of them is set
	Arguments    []string   // that they are made from
}

// WritesFile reports whether the tool's entry says what its calls leave in a file.
func (t *Tool) WritesFile() bool { return t.Preview == nil && t.SaysWhatItLeaves() }

// SaysWhatItLeaves is WritesFile for a preview of any kind.
func (t *Tool) SaysWhatItLeaves() bool { return t.after != nil || t.edits != nil }

// FileWrite evaluates the entry of a tool that SaysWhatItLeaves.
func (t *Tool) FileWrite(args map[string]any) (FileWrite, error) {
	sides, err := t.Sides(Facts{Args: args, PreviewMissing: true})
	if err != nil {
		return FileWrite{}, errors.New("the call lacks the arguments that the policy's preview names")
	}
	write := FileWrite{After: sides.After, Edits: sides.Edits, Arguments: argumentsOf(t.after, t.edits)}
	if paths := slices.Compact(t.NamedPaths(args)); len(paths) == 1 {
		write.Path = paths[0]
	}
	return write, nil
}
