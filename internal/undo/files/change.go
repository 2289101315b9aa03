package files

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A Change is what a call did to files, with all that is needed to take it back.
type Change struct {
	Place reading.Place `json:"place"`
	Named []named       `json:"named"`
	Steps []step        `json:"steps"` // by path, so a folder comes before what it holds
}

// A step is what became of one path.
type step struct {
	Path   string `json:"path"`
	Before state  `json:"before,omitzero"`
	After  state  `json:"after,omitzero"`
	// OnTheWay marks a folder that was made only to hold a named path. It stays if others have put things in it.
	OnTheWay bool `json:"on_the_way,omitzero"`

	// The old file is the one now at MovedTo, or else at Path, with Was in the place of some of its bytes.
	MovedTo string `json:"moved_to,omitzero"`
	Offset  int    `json:"offset,omitzero"`
	Length  int    `json:"length,omitzero"`
	Was     []byte `json:"was,omitempty"`

	// These are for the preview, which is made before the step is stored.
	is      []byte // the bytes that Was replaces
	skipped int    // the lines before them
}

var errOtherWriter = errors.New("is not what the call alone would have left: " +
	"a formatter or somebody else may have changed it at the same time")

// Compare looks at the files once the call has succeeded.
func (c *Copy) Compare(bounds Bounds) (*Change, error) {
	now, err := c.survey(bounds)
	if err != nil {
		return nil, err
	}
	// Unless a call gives a file's text, it may only move, copy or remove what was there.
	held := map[string]bool{}
	for _, e := range c.Found {
		held[e.State.Digest] = true
	}
	paths := slices.Concat(slices.Collect(maps.Keys(c.Found)), slices.Collect(maps.Keys(now)))
	slices.Sort(paths)
	made, above := &Change{Place: c.Place, Named: c.Named}, c.foldersAbove()
	for _, path := range slices.Compact(paths) {
		s := step{Path: path, Before: c.Found[path].State, After: now[path].State}
		if s.Before == s.After && c.Expected[path] == "" || s.Before.Folder && s.After.Folder {
			continue
		}
		explained := !s.After.isFile() || held[s.After.Digest]
		if expected := c.Expected[path]; expected != "" {
			explained = s.After.isFile() && gist(string(now[path].Content)) == expected
		}
		switch {
		case s.Before == s.After:
			if !explained {
				return nil, about(c.Place, path, errors.New("did not change on this machine's disk"))
			}
		case !explained || s.Before.exists() && s.After.exists() && s.Before.Folder != s.After.Folder:
			return nil, about(c.Place, path, errOtherWriter)
		default:
			s.OnTheWay = s.After.Folder && slices.Contains(above, path) && !c.names(path)
			made.Steps = append(made.Steps, s)
		}
	}
	if made.Steps == nil {
		return nil, errors.New("it changed nothing on this machine's disk")
	}
	made.keepDifferences(c.Found, now)
	return made, nil
}

func (c *Copy) names(path string) bool {
	return slices.ContainsFunc(c.Named, func(n named) bool { return n.Path == path })
}

// keepDifferences notes the lines in which each file differs from what it was. Of a moved file there are none.
func (c *Change) keepDifferences(before, now found) {
	arrivals := map[string][]string{} // by digest
	for _, s := range c.Steps {
		if s.After.isFile() && !s.Before.exists() {
			arrivals[s.After.Digest] = append(arrivals[s.After.Digest], s.Path)
		}
	}
	for i := range c.Steps {
		s := &c.Steps[i]
		if same := arrivals[s.Before.Digest]; len(same) > 0 && !s.After.exists() {
			s.MovedTo, arrivals[s.Before.Digest] = same[0], same[1:]
		}
	}
	moved := c.moved()
	for i := range c.Steps {
		s := &c.Steps[i]
		if s.MovedTo != "" || moved[s.Path] {
			continue
		}
		content := now[s.Path].Content
		is, was, skipped := change.Middle(string(content), string(before[s.Path].Content))
		s.is, s.Was, s.Length, s.skipped = []byte(is), []byte(was), len(is), skipped
		for range skipped {
			s.Offset += bytes.IndexByte(content[s.Offset:], '\n') + 1
		}
	}
}

// moved returns the paths at which moved files arrived.
func (c *Change) moved() map[string]bool {
	moved := map[string]bool{}
	for _, s := range c.Steps {
		moved[s.MovedTo] = s.MovedTo != ""
	}
	return moved
}
