package check

import (
	"path/filepath"
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/reading"
)

// AsItWas returns facts that know the disk only from what was noted in paths, since it says nothing of the past.
func AsItWas(facts policy.Facts, paths *call.Paths) policy.Facts {
	facts.Memo = new(*facts.Memo)
	facts.Memo.ForgetDisk()
	facts.Reaches = func(file reading.File) []string { return paths.Reaches[patternOf(file)] }
	facts.Inside = func(path, folder string) bool {
		inside, noted := paths.Inside[path][folder]
		return inside || !noted && fspath.InsideAsWritten(path, folder)
	}
	return facts
}

func patternOf(file reading.File) string {
	if file.Pattern {
		return file.Path
	}
	return fspath.Literal(file.Path)
}

// noteReached returns the protected files that a path leads to, and looks only the first time.
// Most lead to none, and are not kept with the call.
func noteReached(paths *call.Paths, file reading.File) []string {
	pattern := patternOf(file)
	if reached, known := paths.Reaches[pattern]; known {
		return reached
	}
	reached := protectedAt(pattern, paths.Home)
	if reached != nil && paths.Reaches == nil {
		paths.Reaches = map[string][]string{}
	}
	if reached != nil {
		paths.Reaches[pattern] = reached
	}
	return reached
}

// maxReached is enough to name in a risk.
const maxReached = 16

func protectedAt(pattern, home string) (protected []string) {
	for path, exists := range fspath.Reached(pattern) {
		file := reading.File{Path: filepath.ToSlash(path), Below: true}
		if exists && reading.IsCredential(file, home) || reading.IsRunLater(file, home) {
			protected = append(protected, file.Path)
		}
	}
	// Credentials go first, so that many files of the other kind cannot push one out.
	slices.SortStableFunc(protected, func(a, b string) int { return rank(a, home) - rank(b, home) })
	return protected[:min(len(protected), maxReached)]
}

func rank(path, home string) int {
	if reading.IsCredential(reading.File{Path: path}, home) {
		return 0
	}
	return 1
}

// PathsChanged reports whether any path that a call was judged on gives another answer now.
func PathsChanged(paths call.Paths) bool {
	for path, folders := range paths.Inside {
		for folder, inside := range folders {
			if fspath.Inside(path, folder) != inside {
				return true
			}
		}
	}
	for pattern, reached := range paths.Reaches {
		if !slices.Equal(protectedAt(pattern, paths.Home), reached) {
			return true
		}
	}
	return false
}
