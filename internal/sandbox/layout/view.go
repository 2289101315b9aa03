package layout

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/writehold/writehold/internal/sandbox"
)

// A kind says what the inside has at a path, and below it.
type kind int

const (
	absent   kind = iota
	readOnly      // the source
	writable      // the source
	overlay       // the source, with changes kept apart
	staged        // a folder that was made for this exec
	cache         // a folder of the project's own
	fixed         // a read-only file with a text of ours
	blank         // an empty read-only folder
	link          // a link to the source
	pinned        // the link that is there outside, which cannot be replaced
)

type mount struct {
	kind           kind
	target, source string
	upper          string // of an overlay
	text           string // of a fixed file
	listed         bool   // the policy lists it
	isCopy         bool   // the text is what is left of the person's own file
	optional       bool   // the source may go before it is mounted
}

// shows reports whether the mount lets the inside read the person's own files.
func (m mount) shows() bool { return m.kind == readOnly || m.kind == writable || m.kind == overlay }

// sourceOf returns the path outside of what the mount shows at a place.
func (m mount) sourceOf(place string) string { return m.source + place[len(m.target):] }

// A view is the mounts by their targets. The deepest one above a path decides what is there.
type view map[string]mount

func (v view) add(m mount) { v[m.target] = m }

func (v view) at(path string) mount {
	for ; path != "/" && path != "."; path = filepath.Dir(path) {
		if m, ok := v[path]; ok {
			return m
		}
	}
	return mount{}
}

// places returns each path inside at which a real path is seen.
func (v view) places(path string) (places []string) {
	for _, m := range v {
		if !m.shows() || !within(path, m.source) {
			continue
		}
		place := m.target + path[len(m.source):]
		if v.at(place).target == m.target {
			places = append(places, place)
		}
	}
	return places
}

func (v view) writes(path string) bool {
	return slices.ContainsFunc(v.places(path), func(place string) bool { return v.at(place).kind == writable })
}

// isInWritable is writes without regard to the mounts that guard parts of a writable folder.
func (v view) isInWritable(path string) bool {
	for _, m := range v {
		if m.kind == writable && within(path, m.source) {
			return true
		}
	}
	return false
}

// withOwnFolders returns the view with a folder of our own in place of each read-only one in which a file is covered.
// It shows the same, entry by entry. A cover on the person's own file would fall off when they replaced that file.
func (v view) withOwnFolders() view {
	own := maps.Clone(v)
	for target, m := range v {
		folder := filepath.Dir(target)
		above := v.at(folder)
		if !v.getsOwnFolder(m) || own[folder].kind == blank {
			continue
		}
		entries, err := readFolder(above.sourceOf(folder))
		if err != nil {
			continue
		}
		own.add(mount{kind: blank, target: folder})
		for _, entry := range entries {
			place := folder + "/" + entry.Name()
			shown := mount{kind: readOnly, target: place, source: above.sourceOf(place), optional: true}
			if entry.Type() == fs.ModeSymlink {
				shown.kind = link
				shown.source, _ = os.Readlink(shown.source)
			}
			if own[place].kind == absent || own[place].kind == pinned {
				own.add(shown)
			}
		}
	}
	return own
}

// getsOwnFolder leaves out copies in /etc. Nearly every machine has one, and its many entries would slow each start.
func (v view) getsOwnFolder(m mount) bool {
	folder := filepath.Dir(m.target)
	return m.kind == fixed && v.at(folder).kind == readOnly && !(m.isCopy && folder == "/etc")
}

// mounts puts each folder before what is in it.
func (v view) mounts() (all []sandbox.Mount) {
	for _, target := range slices.Sorted(maps.Keys(v)) {
		m := v[target]
		made := sandbox.Mount{Path: target, Source: m.source, Optional: m.optional}
		switch m.kind {
		case readOnly:
			made.Kind = sandbox.ReadOnly
		case writable, staged, cache:
			made.Kind = sandbox.Writable
		case overlay:
			made.Kind, made.Upper = sandbox.Overlay, m.upper
		case fixed:
			made.Kind, made.Content = sandbox.File, []byte(m.text)
		case blank:
			made.Kind = sandbox.Empty
		case link:
			made.Kind = sandbox.Link
		case pinned:
			made.Kind = sandbox.Pin
		}
		all = append(all, made)
	}
	return all
}
