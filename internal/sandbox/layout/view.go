package layout

import (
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
}

// shows reports whether the mount lets the inside read the person's own files.
func (m mount) shows() bool { return m.kind == readOnly || m.kind == writable || m.kind == overlay }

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

// mounts puts each folder before what is in it.
func (v view) mounts() (all []sandbox.Mount) {
	for _, target := range slices.Sorted(maps.Keys(v)) {
		m := v[target]
		made := sandbox.Mount{Path: target, Source: m.source}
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
			made.Kind, made.Sealed = sandbox.Empty, true
		case link:
			made.Kind = sandbox.Link
		case pinned:
			made.Kind = sandbox.Pin
		}
		all = append(all, made)
	}
	return all
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
