package authority

import (
	"maps"
	"slices"
	"sync"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/policy"
)

// A Removal is the end of a server's entry in the policy. A rename is one too.
//
// It does not end the server's trust, since a trusted server needs no entry. But
// the entry said who may see and decide its calls, and they keep that audience.
type Removal struct {
	// File is the last policy that had the entry, and Policy compiles it.
	File   *config.File
	Policy func() (*policy.Policy, error)

	since []string // the revisions that have lacked the entry
}

// Removed returns the removal of a server's entry, if that came after revision was
// in force and the entry has not been put back. Otherwise it returns nil.
func (s *Snapshot) Removed(server, revision string) *Removal {
	removal, removed := s.removals[server]
	if _, named := s.File.Servers[server]; named || !removed || slices.Contains(removal.since, revision) {
		return nil
	}
	return &removal
}

// removalsAfter returns the removals that stand once next is in force as revision.
func (s *Snapshot) removalsAfter(next *config.File, revision string) map[string]Removal {
	all := map[string]Removal{}
	maps.Copy(all, s.removals)
	last := s.File
	compile := sync.OnceValues(func() (*policy.Policy, error) { return policy.Compile(last) })
	for server := range last.Servers {
		all[server] = Removal{File: last, Policy: compile}
	}
	standing := map[string]Removal{}
	for server, removal := range all {
		if _, named := next.Servers[server]; !named {
			removal.since = append(slices.Clip(removal.since), revision)
			standing[server] = removal
		}
	}
	return standing
}
