// Package files undoes a call's changes to the files of this machine.
//
//	Keep ──▶ Copy ── the call runs ──▶ Copy.Compare ──▶ Change ──▶ Change.Restore
//
// A Copy holds the files whole, and lasts while the call runs. A Change holds only the lines that differ.
// Every error says why a call cannot be undone, follows "because", and is payload, since it names files.
package files

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/writehold/writehold/internal/approval/preview/local"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A Copy is a call's files as they were just before it ran.
type Copy struct {
	Place reading.Place `json:"place"`
	Named []named       `json:"named"`
	Found found         `json:"found"`
	// Expected has, for each file whose new text the call gives, the gist of that text.
	Expected map[string]string `json:"expected,omitempty"`
}

// A named is a path that the call gives.
type named struct {
	Written string `json:"written"`        // absolute, as the call was judged
	Path    string `json:"path"`           // where that leads
	Whole   bool   `json:"whole,omitzero"` // it is moved or removed, with all that is below it
	// Above are its folders from the nearest outwards, up to the first that existed.
	Above []string `json:"above,omitempty"`
}

// found is what is at some paths.
type found map[string]entry

type entry struct {
	State   state  `json:"state"`
	Content []byte `json:"content,omitempty"`
}

// Bounds says why writehold must keep away from a path, in words that follow its name. It is nil for no bounds.
type Bounds func(path string) error

// Keep copies the files that a call is about to change.
func Keep(tool *policy.Tool, facts policy.Facts, bounds Bounds) (*Copy, error) {
	text := tool.Text(facts)
	if !text.Understood() {
		return nil, errors.New("writehold cannot tell which files it changes")
	}
	c := &Copy{Place: text.Place}
	for _, file := range text.Files {
		if file.Use != reading.Writes && file.Use != reading.Deletes {
			continue
		}
		if err := c.name(file, bounds); err != nil {
			return nil, about(c.Place, file.Path, err)
		}
	}
	if c.Named == nil {
		return nil, errors.New("it names no file")
	}
	before, err := c.survey(bounds)
	if err != nil {
		return nil, err
	}
	c.Found = before
	if err := c.compareWithServer(tool, facts); err != nil {
		return nil, err
	}
	return c, c.expect(tool, facts)
}

// about puts a file's name before an error that follows one.
func about(place reading.Place, path string, err error) error {
	return fmt.Errorf("%s %w", place.Short(filepath.ToSlash(path)), err)
}

var errCredential = errors.New("is a credential file, which writehold does not copy")

func (c *Copy) isCredential(path string) bool {
	return reading.IsCredential(reading.File{Path: filepath.ToSlash(path)}, c.Place.Home)
}

func (c *Copy) name(file reading.File, bounds Bounds) error {
	n := named{Written: file.Path, Whole: file.Use == reading.Deletes}
	written := filepath.FromSlash(file.Path)
	var known bool
	n.Path, known = fspath.Resolve(written)
	switch {
	case len(c.Named) == local.MaxEdited:
		return errTooMany
	case !filepath.IsAbs(written):
		return errors.New("is a relative path, and the folder that it starts from is not known")
	case !known:
		return errors.New("is a path of which it is not certain where it leads")
	case c.isCredential(written):
		return errCredential
	}
	if bounds != nil {
		if err := bounds(n.Path); err != nil {
			return err
		}
	}
	// Some tools would take the link away, and others the file that it leads to.
	if info, err := os.Lstat(written); n.Whole && err == nil && info.Mode()&os.ModeSymlink != 0 {
		return errSpecial
	}
	for path := n.Path; path != filepath.Dir(path); path = filepath.Dir(path) {
		n.Above = append(n.Above, filepath.Dir(path))
		if _, err := os.Lstat(filepath.Dir(path)); err == nil {
			break
		}
	}
	c.Named = append(c.Named, n)
	return nil
}

var (
	errTooMany   = fmt.Errorf("takes the call over the limit of %d files", local.MaxEdited)
	errTooMuch   = fmt.Errorf("takes the call's files over the limit of %d MiB", local.MaxFiles>>20)
	errOtherUser = errors.New("belongs to another user")
)

// survey looks at the named paths, at their folders, and at all that is below those that move.
func (c *Copy) survey(bounds Bounds) (found, error) {
	all, size := found{}, 0
	var visit func(path string, whole bool) error
	visit = func(path string, whole bool) error {
		e, err := c.lookAt(path, bounds)
		size += len(e.Content) - len(all[path].Content)
		all[path] = e
		var below []string
		switch {
		case err != nil:
		case len(all) > local.MaxEdited:
			err = errTooMany
		case size > local.MaxFiles:
			err = errTooMuch
		case whole && e.State.Folder:
			below, err = list(path)
		}
		if err != nil {
			return about(c.Place, path, err)
		}
		for _, path := range below {
			if err := visit(path, true); err != nil {
				return err
			}
		}
		return nil
	}
	for _, n := range c.Named {
		if err := visit(n.Path, n.Whole); err != nil {
			return nil, err
		}
	}
	for _, folder := range c.foldersAbove() {
		s, _, err := look(folder)
		if err != nil {
			return nil, about(c.Place, folder, err)
		}
		if _, seen := all[folder]; !seen {
			all[folder] = entry{State: s}
		}
	}
	return all, nil
}

func (c *Copy) lookAt(path string, bounds Bounds) (e entry, err error) {
	if c.isCredential(path) {
		return e, errCredential
	}
	if bounds != nil {
		if err := bounds(path); err != nil {
			return e, err
		}
	}
	e.State, e.Content, err = look(path)
	if user := os.Geteuid(); err == nil && e.State.exists() && user > 0 && e.State.Owner.User != user {
		return entry{}, errOtherUser
	}
	return e, err
}

func (c *Copy) foldersAbove() []string {
	folders := map[string]bool{}
	for _, n := range c.Named {
		for _, folder := range n.Above {
			folders[folder] = true
		}
	}
	return slices.Sorted(maps.Keys(folders))
}

// compareWithServer finds out a server that has other files at these paths, as one in a container does.
func (c *Copy) compareWithServer(tool *policy.Tool, facts policy.Facts) error {
	if tool.Preview == nil || !tool.SaysWhatItLeaves() || facts.PreviewFailed || len(c.Named) > 1 {
		return nil
	}
	ours := c.Found[c.Named[0].Path]
	sides, _ := tool.Sides(facts)
	theirs, isText := wire.Unquote(sides.Before)
	if facts.PreviewMissing == ours.State.exists() || isText && gist(theirs) != gist(string(ours.Content)) {
		return about(c.Place, c.Named[0].Path, errors.New("is not the same for the server as it is on this machine"))
	}
	return nil
}

// expect notes what the call says that it will leave, so that Compare can tell its work from another writer's.
func (c *Copy) expect(tool *policy.Tool, facts policy.Facts) error {
	leadsTo := map[string]string{}
	for _, n := range c.Named {
		leadsTo[n.Written] = n.Path
	}
	texts, err := local.Leaves(tool, facts, func(path string) string { return string(c.Found[leadsTo[path]].Content) })
	if err != nil {
		return fmt.Errorf("writehold cannot tell what it will leave: %w", err)
	}
	c.Expected = map[string]string{}
	for written, text := range texts {
		path, isNamed := leadsTo[written]
		if !isNamed || c.Expected[path] != "" || c.Found[path].State.Folder {
			return about(c.Place, written, errors.New("is not one plain file"))
		}
		if len(text) > local.MaxFile {
			return about(c.Place, written, errTooLarge)
		}
		c.Expected[path] = gist(text)
	}
	return nil
}

// gist is a digest that leaves out what tools change unasked: a byte order
// mark, the kind of line ending, the last one, and bytes that are not UTF-8.
func gist(text string) string {
	text = strings.TrimPrefix(text, "\ufeff")
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "")
	}
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\ufffd", ""), "\r\n", "\n")
	return digest([]byte(strings.TrimRight(text, "\n")))
}
