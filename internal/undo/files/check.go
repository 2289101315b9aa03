package files

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/writehold/writehold/internal/approval/preview/local"
	"github.com/writehold/writehold/internal/approval/reversal"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/policy/reading"
)

var errChanged = errors.New("has changed since")

// String is the state as a reversal.Touch has it.
func (s state) String() string {
	if !s.exists() {
		return reversal.Missing
	}
	return fmt.Sprintf("%s %v %v", s.Digest, s.Mode, s.Owner)
}

// thing names a path in the same way for every call, whatever its working folder.
func (c *Change) thing(path string) string {
	return reading.Place{Home: c.Place.Home}.Short(filepath.ToSlash(path))
}

// Touches returns what the call left at each path, and what was there before.
func (c *Change) Touches() (touches []reversal.Touch) {
	for _, s := range c.Steps {
		if !s.OnTheWay {
			touch := reversal.Touch{Thing: c.thing(s.Path), Left: s.After.String(), Before: s.Before.String()}
			touches = append(touches, touch)
		}
	}
	return touches
}

// Look returns the present state of each of the Touches, and of the files in any folder that Restore has to remove.
func (c *Change) Look() (map[string]string, error) {
	for _, n := range c.Named {
		if path, known := fspath.Resolve(filepath.FromSlash(n.Written)); !known || path != n.Path {
			return nil, about(c.Place, n.Written, errors.New("no longer leads where it did"))
		}
	}
	states, listed := map[string]string{}, map[string]bool{}
	var visit func(path string, touched, emptied bool) error
	visit = func(path string, touched, emptied bool) error {
		now, _, err := look(path)
		switch {
		case errors.Is(err, errSpecial), errors.Is(err, errTooLarge), errors.Is(err, errShared):
			states[c.thing(path)] = "something else"
			return nil
		case err != nil:
			return about(c.Place, path, err)
		case touched || !now.Folder: // a folder that a newer call made on its way goes with that call's files
			states[c.thing(path)] = now.String()
		}
		if !emptied || !now.Folder || listed[path] {
			return nil
		}
		listed[path] = true
		held, err := list(path)
		if err != nil {
			return about(c.Place, path, err)
		}
		for _, path := range held {
			if len(states) > 10*local.MaxEdited {
				break // Restore finds the rest
			}
			if err := visit(path, false, true); err != nil {
				return err
			}
		}
		return nil
	}
	for _, s := range c.Steps {
		if s.OnTheWay {
			continue
		}
		if err := visit(s.Path, true, s.After.Folder); err != nil {
			return nil, err
		}
	}
	return states, nil
}

// check makes sure that the change can be taken back now, and wholly.
func (c *Change) check() error {
	states, err := c.Look()
	if err != nil {
		return err
	}
	steps := map[string]step{}
	for _, s := range c.Steps {
		steps[s.Path] = s
	}
	for _, path := range slices.Sorted(maps.Keys(steps)) {
		s := steps[path]
		if s.OnTheWay {
			continue
		}
		if states[c.thing(path)] != s.After.String() {
			return about(c.Place, path, errChanged)
		}
		if above, _, _ := look(filepath.Dir(path)); !above.Folder && !steps[filepath.Dir(path)].Before.Folder {
			return about(c.Place, path, errors.New("was in a folder that has gone since"))
		}
		if !s.After.Folder {
			continue
		}
		held, _ := list(path)
		if i := slices.IndexFunc(held, func(path string) bool { return steps[path].Path == "" }); i >= 0 {
			return about(c.Place, held[i], errors.New("has appeared since"))
		}
	}
	return nil
}
