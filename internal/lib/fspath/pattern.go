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

// wildcards are the characters that a pattern does not take as they are.
const wildcards = `*?[\`

// Literal returns the pattern that matches only the path, which has forward slashes.
func Literal(path string) string {
	if !strings.ContainsAny(path, wildcards) {
		return path
	}
	return strings.NewReplacer("*", `\*`, "?", `\?`, "[", `\[`, `\`, `\\`).Replace(path)
}

// IsIndirect reports whether a path has a wildcard or is itself a link, at the cost of one system call.
func IsIndirect(path string) bool {
	if strings.Contains(path, "*") {
		return true
	}
	if !filepath.IsAbs(path) || len(filepath.VolumeName(path)) > len("C:") { // not a Windows share
		return false
	}
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&(os.ModeSymlink|os.ModeIrregular) != 0
}

// Reached yields the paths that an absolute pattern stands for in a shell, where a wildcard passes over
// hidden names, and whether each exists. If links take a path elsewhere, it yields that place too.
func Reached(pattern string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for _, match := range expand(pattern) {
			_, err := os.Stat(match)
			reached, known := walk(filepath.FromSlash(match))
			match = filepath.Clean(match)
			if !yield(match, err == nil) || known && reached != match && !yield(reached, err == nil) {
				return
			}
		}
	}
}

func expand(pattern string) []string {
	volume := filepath.VolumeName(pattern)
	if !filepath.IsAbs(filepath.FromSlash(pattern)) || len(volume) > len("C:") { // not a Windows share
		return nil
	}
	matches, rest, entries := []string{volume}, pattern[len(volume):], 0
	if len(rest) > maxPath {
		rest = path.Clean(rest) // only a program that tidies it can open it
	}
	if len(rest) > maxPath {
		return nil
	}
	for at := strings.IndexAny(rest, wildcards); at >= 0; at = strings.IndexAny(rest, wildcards) {
		start := strings.LastIndexByte(rest[:at], '/') + 1
		part, _, _ := strings.Cut(rest[start:], "/")
		var next []string
		for _, dir := range matches {
			next = append(next, matchIn(dir+rest[:start], part, &entries)...)
		}
		matches, rest = next, rest[start+len(part):]
	}
	for i := range matches {
		matches[i] += rest
	}
	return matches
}

func matchIn(dir, part string, entries *int) (matches []string) {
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
