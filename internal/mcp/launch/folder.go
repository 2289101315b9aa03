package launch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/fspath"
)

// Within reports whether dir is inside the folder tree, or in a git worktree of
// a repository that is. An empty tree is everywhere.
func Within(tree, dir string) bool {
	if tree == "" {
		return true
	}
	tree, dir = Real(tree), Real(dir)
	return fspath.InsideAsWritten(dir, tree) || fspath.InsideAsWritten(inMainWorktree(dir), tree)
}

// Real is fspath.Real.
func Real(path string) string { return fspath.Real(path) }

// inMainWorktree maps a folder of a linked worktree to the same folder of the
// repository's own, and any other to "". Anyone can write a .git file that
// points at a trusted repository, so the repository must point back.
func inMainWorktree(dir string) string {
	for top := dir; top != filepath.Dir(top); top = filepath.Dir(top) {
		link := filepath.Join(top, ".git")
		admin := pathIn(link, "gitdir:") // REPOSITORY/.git/worktrees/NAME
		if admin == "" {
			continue
		}
		if filepath.Base(filepath.Dir(admin)) != "worktrees" || pathIn(filepath.Join(admin, "gitdir"), "") != link {
			return ""
		}
		return filepath.Join(admin, "..", "..", "..", strings.TrimPrefix(dir, top))
	}
	return ""
}

// pathIn returns the path that one of git's pointer files holds, or "".
func pathIn(file, prefix string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > 4096 {
		return ""
	}
	text, _ := os.ReadFile(file)
	path, ok := strings.CutPrefix(string(text), prefix)
	path = strings.TrimSpace(path)
	if !ok || path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	return Real(path)
}

// DependsOn reports whether the command names a file by a path relative to dir,
// so that in another folder the same words would run other code.
func (s Shape) DependsOn(dir string) bool {
	return !filepath.IsAbs(s.Cwd) && slices.ContainsFunc(s.Command, func(word string) bool {
		info, err := os.Stat(filepath.Join(dir, s.Cwd, word))
		return !filepath.IsAbs(word) && err == nil && info.Mode().IsRegular()
	})
}
