package gate

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/policy"
)

// rootsWait is how long a host has to say what its roots are.
const rootsWait = 10 * time.Second

// newFacts returns what rules may know of the call before any preview. What
// they learn of paths is noted in a.places, to be kept with it.
func (a *attempt) newFacts(ctx context.Context) policy.Facts {
	a.places.Paths = nil
	now := call.Now()
	return policy.Facts{
		Args: a.arguments, Requester: a.call.Requester, Groups: a.call.Groups, Run: a.call.RunID, Now: now, Seen: a.link.gate.store.Seen(&a.call, now),
		Labels: a.runLabels, Guards: call.Guards{Held: a.heldIn()},
		Roots: func() ([]string, bool) {
			if a.places.Roots == nil && !a.askedRoots {
				a.places.Roots, a.askedRoots = a.link.gate.roots(ctx, &a.request), true
			}
			return a.places.Roots, a.places.Roots != nil
		},
		Inside: func(path, folder string) bool { return a.places.Note(path, folder, fspath.Inside) },
	}
}

// recheckPlaces makes sure that every path that a rule asked about still gives the same answer.
func recheckPlaces(places call.Places) *call.Refusal {
	for path, folders := range places.Paths {
		for folder, inside := range folders {
			if fspath.Inside(path, folder) != inside {
				return call.Refuse(call.CodeStalePreview, "a path in it no longer leads where it did when it was judged")
			}
		}
	}
	return nil
}

// hostRoots are those of the one host under run.
type hostRoots struct {
	folders []string
	changes uint64 // that it had announced when it was asked
}

// roots returns the folders that the host works in, or nil if it does not say.
func (g *Gate) roots(ctx context.Context, request *protocol.Request) []string {
	if g.options.Serving {
		return []string{} // the agent itself would be saying where it may write
	}
	if declared, _ := wire.ParseObject(request.Client.Capabilities); declared.Object("roots") == nil {
		return workingRoots()
	}
	if known := g.hostRoots.Load(); known != nil && known.changes == request.RootsChanges && !request.Client.IsModern() {
		return known.folders // a modern host announces no changes, and is asked each time
	}
	if request.Caller == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, rootsWait)
	defer cancel()
	replies, err := request.Caller.Ask(ctx, protocol.Input{Method: "roots/list"})
	if err != nil {
		return nil
	}
	listed, err := wire.ParseArray(replies[0].Result.Get("roots"))
	if err != nil {
		return nil
	}
	roots := []string{}
	for _, item := range listed {
		root, _ := wire.ParseObject(item)
		if path, ok := fspath.OfURI(root.Text("uri")); ok {
			roots = append(roots, path)
		}
	}
	g.hostRoots.Store(&hostRoots{roots, request.RootsChanges})
	return roots
}

// workingRoots is the working directory, unless that is only where a desktop
// program happens to start: the top of a disk, the home folder, or above it.
var workingRoots = sync.OnceValue(func() []string {
	dir, err := os.Getwd()
	if err != nil {
		return nil
	}
	if home, _ := os.UserHomeDir(); dir == filepath.Dir(dir) || fspath.Inside(home, dir) {
		return []string{}
	}
	return []string{dir}
})
