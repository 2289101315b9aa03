package fspath

import (
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// maxEntries bounds the names that Reached reads for one pattern.
const maxEntries = 50_000

// Literal returns the pattern that matches only the path, which has forward slashes.
func Literal(path string) string {
	if !strings.ContainsAny(path, `*?[\`) {
		return path
	}
	return strings.NewReplacer("*", `\*`, "?", `\?`, "[", `\[`, `\`, `\\`).Replace(path)
}

// Reached yields the files that exist and that an absolute pattern matches as it would in a shell, where a
// wildcard passes over hidden names. For a link it yields both the link and where it leads.
func Reached(pattern string) iter.Seq[string] {
	return func(yield func(string) bool) {
		volume := filepath.VolumeName(pattern)
		if !filepath.IsAbs(filepath.FromSlash(pattern)) || len(volume) > len("C:") { // not a Windows share
			return
		}
		matches, entries := []string{volume}, 0
		for part := range strings.SplitSeq(pattern[len(volume)+1:], "/") {
			var next []string
			for _, dir := range matches {
				next = append(next, matchIn(dir+"/", part, &entries)...)
			}
			matches = next
		}
		for _, match := range matches {
			if _, err := os.Lstat(match); err != nil {
				continue
			}
			reached, known := walk(filepath.FromSlash(match))
			if !yield(filepath.Clean(match)) || known && reached != filepath.Clean(match) && !yield(reached) {
				return
			}
		}
	}
}

func matchIn(dir, part string, entries *int) (matches []string) {
	if !strings.ContainsAny(part, `*?[\`) {
		return []string{dir + part}
	}
	if *entries > maxEntries {
		return nil
	}
	listed, _ := os.ReadDir(dir) // what cannot be listed, a shell cannot match either
	*entries += len(listed)
	part = strings.ReplaceAll(part, "[!", "[^")
	for _, entry := range listed {
		fits, _ := path.Match(part, entry.Name())
		if fits && (entry.Name()[0] != '.' || part[0] == '.') {
			matches = append(matches, dir+entry.Name())
		}
	}
	return matches
}
