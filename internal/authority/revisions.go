package authority

import (
	"slices"
	"sync"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/policy"
)

// keptRevisions bounds how many policies a snapshot remembers.
const keptRevisions = 64

// A pastPolicy is one revision's time in force.
type pastPolicy struct {
	revision string
	file     *config.File
	entries  func() (*policy.Policy, error) // compiles it, without the rules and limits
}

// remember notes the policy that has just taken effect.
func (s *Snapshot) remember() {
	bare := *s.File
	bare.Rules, bare.Limits = nil, nil
	entries := sync.OnceValues(func() (*policy.Policy, error) { return policy.Compile(&bare) })
	kept := slices.Clip(s.recent[max(0, len(s.recent)-keptRevisions+1):])
	s.recent = append(kept, pastPolicy{s.Revision, s.File, entries})
	for name, server := range s.File.Servers {
		for glob, tool := range server.Tools {
			if entry := (toolEntry{name, glob}); tool.Retain != 0 && !slices.Contains(s.everRetained, entry) {
				s.everRetained = append(slices.Clip(s.everRetained), entry)
			}
		}
	}
}

type toolEntry struct{ server, glob string }

// LostItsRetain reports whether an earlier policy gave a call's tool a retain of its own, and this one does not.
func (s *Snapshot) LostItsRetain(c *call.Call) bool {
	had := func(e toolEntry) bool { return e.server == c.Server && config.Match(e.glob, c.Tool) }
	now, _ := s.File.Servers[c.Server].Tool(c.Tool)
	return now.Retain == 0 && slices.ContainsFunc(s.everRetained, had)
}

// HasLatestPolicy is false if there is no policy, or this process trusts another file than the latest to start.
func (s *Snapshot) HasLatestPolicy() bool {
	return len(s.recent) > 0 && s.recent[len(s.recent)-1].revision == s.Revision
}

// ToolAsItWas returns the entry by which a call was read when it was made, to say what it did and not to judge it.
// If that revision is too long ago, it is the last entry that the call's server had.
func (s *Snapshot) ToolAsItWas(c *call.Call) *policy.Tool {
	if c.Revision == s.Revision {
		return s.Policy.For(c)
	}
	compile := func() (*policy.Policy, error) { return s.Policy, nil }
	if i := slices.IndexFunc(s.recent, func(past pastPolicy) bool { return past.revision == c.Revision }); i >= 0 {
		compile = s.recent[i].entries
	} else if removal := s.Removed(c.Server, c.Revision); removal != nil {
		compile = removal.Policy
	}
	then, err := compile()
	if err != nil {
		then = s.Policy
	}
	return then.For(c)
}

// PoliciesSince returns each policy that has been in force from a revision on, oldest first. Number is that
// revision's RevisionNumber. It returns nil if there was no such revision, or it is too long ago.
func (s *Snapshot) PoliciesSince(revision string, number int64) (files []*config.File) {
	if revision == s.Revision && number == s.revisions {
		return []*config.File{s.File}
	}
	first := int64(len(s.recent)) - 1 - (s.revisions - number)
	if first < 0 || number > s.revisions || s.recent[first].revision != revision {
		return nil
	}
	for _, past := range s.recent[first:] {
		files = append(files, past.file)
	}
	if !s.HasLatestPolicy() {
		files = append(files, s.File)
	}
	return files
}
