// Package local previews what a host's own tools would do on this machine:
// the files that they write, and the commits that they make and push. It changes nothing.
package local

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A machine is where a call would run.
type machine struct {
	reading.Place
	here bool
}

const notHere = "writehold looks at the disk only for a host's own tools, and never under serve or exec"

// Preview returns what makes a call's preview, as a gate.Previewer does, or nil if it has none.
// Here says that the call would run on this machine, as this process's user. Without it
// only the call's own text is shown, or an agent could have a gateway read its own files.
func Preview(tool *policy.Tool, facts policy.Facts, here bool) func(context.Context) preview.Preview {
	text := tool.Text(facts)
	m := machine{text.Place, here}
	switch {
	case tool.WritesFile():
		return func(context.Context) preview.Preview { return m.ofFileWrite(tool, facts.Args) }
	case text.Patch != nil:
		return func(context.Context) preview.Preview { return m.ofPatch(text.Patch, tool.TextArguments()) }
	case text.Shell != nil && lastStep(text.Shell) >= 0:
		return func(ctx context.Context) preview.Preview { return m.ofScript(ctx, text.Shell) }
	}
	return nil
}

func (m machine) ofFileWrite(tool *policy.Tool, args map[string]any) preview.Preview {
	write, err := tool.FileWrite(args)
	if err != nil {
		return preview.Failure(err.Error())
	}
	if write.Edits == nil {
		text, err := textOf(write)
		if err != nil {
			return preview.Failure(err.Error())
		}
		return m.ofWrite(write.Path, text, covered(args, write.Arguments, map[string]bool{text: true}))
	}
	replacements, err := replacementsOf(write)
	if err != nil {
		return preview.Failure(err.Error())
	}
	shown := map[string]bool{"": true}
	for _, r := range replacements {
		shown[r.Path], shown[r.OldText], shown[r.NewText] = true, true, true
	}
	return m.ofReplacements(replacements, covered(args, write.Arguments, shown))
}

// covered returns those of the named arguments that hold no text but what the diff shows. A lone flag is not one.
func covered(args map[string]any, names []string, shown map[string]bool) []string {
	var hides func(value any) bool
	hides = func(value any) bool {
		switch value := value.(type) {
		case string:
			return !shown[value]
		case []any:
			return slices.ContainsFunc(value, hides)
		case map[string]any:
			return slices.ContainsFunc(slices.Collect(maps.Values(value)), hides)
		}
		_, isFlag := value.(bool)
		return !isFlag
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool {
		_, isFlag := args[name].(bool)
		return isFlag || hides(args[name])
	})
}

func (m machine) isCredential(path string) bool {
	return reading.IsCredential(reading.File{Path: filepath.ToSlash(path)}, m.Home)
}
