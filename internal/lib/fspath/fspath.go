// Package fspath says where on this machine a path leads.
package fspath

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Linux's own limits.
const (
	maxPath  = 4096
	maxLinks = 40
)

// Inside reports whether path leads to folder or to something below it. Neither
// has to exist yet. It is false wherever there is doubt.
func Inside(path, folder string) bool {
	path, pathKnown := Resolve(path)
	folder, folderKnown := Resolve(folder)
	if !pathKnown || !folderKnown {
		return false
	}
	info, err := os.Stat(folder)
	for ; path != folder; path = filepath.Dir(path) {
		if err == nil && strings.EqualFold(norm.NFC.String(path), norm.NFC.String(folder)) {
			other, err := os.Stat(path) // some file systems take both spellings for one
			return err == nil && os.SameFile(info, other)
		}
		if path == filepath.Dir(path) {
			return false
		}
	}
	return true
}

// InsideAsWritten is Inside for paths whose links are already resolved. It compares text, and touches no file.
func InsideAsWritten(path, folder string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

// From returns path as a program that works in dir would read it, cleaned. It touches no file.
func From(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// Real returns path as an absolute one, without links if it exists.
func Real(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// Elsewhere returns where path leads, if links take it somewhere other than it says.
func Elsewhere(path string) (reached string, differs bool) {
	reached, known := Resolve(path)
	return reached, known && reached != filepath.Clean(path)
}

// Resolve returns the path, free of links, that writing to path would reach. It reports false if there is doubt.
func Resolve(path string) (string, bool) {
	if !filepath.IsAbs(path) || len(path) > maxPath || strings.ContainsRune(path, 0) || strings.HasPrefix(filepath.VolumeName(filepath.FromSlash(path)), `\\`) {
		return "", false // merely looking at a Windows share sends it the user's credentials
	}
	reached, ok := walk(path)
	// The OS takes link/.. for the parent of the link's target, but many servers
	// strike both out first.
	if clean := filepath.Clean(path); ok && clean != path {
		other, known := walk(clean)
		ok = known && other == reached
	}
	return reached, ok
}

// walk follows an absolute path one name at a time, as the OS does.
func walk(path string) (string, bool) {
	at, names := split(path)
	for links := 0; len(names) > 0; {
		next := filepath.Join(at, names[0])
		info, err := os.Lstat(next)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return filepath.Join(at, filepath.Join(names...)), !slices.Contains(names, "..") && !hasLookalike(at, names[0])
		case err != nil, next == "/proc": // its links lead elsewhere for each process
			return "", false
		case info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) == 0: // a Windows junction is irregular
			at, names = next, names[1:]
			if len(names) > 0 && !info.IsDir() {
				return "", false
			}
			continue
		}
		target, err := os.Readlink(next)
		links++
		if err != nil || links > maxLinks {
			return "", false
		}
		root, more := split(target)
		if root != "" {
			at = root
			if !filepath.IsAbs(target) {
				return "", false
			}
		}
		names = append(more, names[1:]...)
	}
	return at, true
}

// split returns a path's root, if it has one, and its names.
func split(path string) (root string, names []string) {
	root = filepath.VolumeName(path)
	path = filepath.ToSlash(path[len(root):])
	if strings.HasPrefix(path, "/") {
		root += string(filepath.Separator)
	}
	return root, strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

// hasLookalike reports whether dir may hold name in another Unicode form. The
// reference filesystem server would use that entry, which may be a link.
func hasLookalike(dir, name string) bool {
	// These three are the only ASCII characters that have another form.
	if utf8.RuneCountInString(name) == len(name) && !strings.ContainsAny(name, "K;`") {
		return false
	}
	entries, err := os.ReadDir(dir)
	name = norm.NFC.String(name)
	return err != nil || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return norm.NFC.String(e.Name()) == name })
}

// IsFolder reports whether a folder is there, or a link to one.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
