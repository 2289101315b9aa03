package gate

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A Located Kind knows the folder in which its calls run.
type Located interface {
	// Dir follows Route, and returns "" if the folder is not known.
	Dir() string
}

// locate notes where a new call runs, so that the paths in it can be followed.
func (a *attempt) locate() {
	paths := &a.found.paths
	if a.Undo != nil { // wherever the person happens to be, it runs where its original did
		was := a.Undo.Payload.Paths
		paths.Dir, paths.Home, paths.Roots = was.Dir, was.Home, append([]string{}, was.Roots...)
		return
	}
	if kind, ok := a.request.Kind.(Located); ok {
		paths.Dir = kind.Dir()
	}
	if !a.gate.Serving {
		paths.Home = homeFolder()
	}
	if a.Call.Confined() {
		paths.Roots = a.gate.Roots // whatever the agent says of them
	}
}

var homeFolder = sync.OnceValue(func() string {
	home, _ := os.UserHomeDir()
	return home
})

// roots returns the folders that the requester works in.
func (a *attempt) roots(ctx context.Context) (folders []string, known bool) {
	f := &a.found
	if f.paths.Roots != nil || f.askedRoots {
		return f.paths.Roots, f.paths.Roots != nil
	}
	f.askedRoots = true
	asked := a.gate.Serving
	if asked {
		f.paths.Roots = []string{} // the agent itself would be saying where it may write
	} else if host, ok := a.request.Kind.(Attended); ok {
		f.paths.Roots, asked = host.Roots(ctx)
	}
	if !asked {
		f.paths.Roots = WorkingRoots()
	}
	return f.paths.Roots, f.paths.Roots != nil
}

// WorkingRoots is the working directory, unless that is only where a desktop
// program happens to start: the top of a disk, the home folder, or above it.
var WorkingRoots = sync.OnceValue(func() []string {
	dir, err := os.Getwd()
	if err != nil {
		return nil
	}
	if dir == filepath.Dir(dir) || fspath.Inside(homeFolder(), dir) {
		return []string{}
	}
	return []string{dir}
})

// tellOfFiles leaves out credentials, which nobody should be prompted to show to an agent.
func (a *attempt) tellOfFiles() {
	if a.gate.Named == nil || !a.Call.RunsInside() {
		return
	}
	for _, file := range a.Tool.Read(a.known.Facts).Files {
		inProject := func(root string) bool { return fspath.InsideAsWritten(file.Path, root) }
		plain := !file.Unknown && !file.Pattern && !reading.IsCredential(file, a.found.paths.Home)
		if plain && !slices.ContainsFunc(a.gate.Roots, inProject) {
			a.gate.Named(file.Path)
		}
	}
}
