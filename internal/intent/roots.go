package intent

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/fspath"
)

// A rooted kind is a gate.Attended: its requester, on this machine, has named its project's folders.
type rooted struct {
	*kind
	roots []string
}

// Roots leaves out a folder that holds the user's home, since that is no project.
func (r rooted) Roots(context.Context) (folders []string, asked bool) {
	home, _ := os.UserHomeDir()
	return slices.DeleteFunc(slices.Clone(r.roots), func(root string) bool {
		return !filepath.IsAbs(root) || root == filepath.Dir(root) || fspath.Inside(home, root)
	}), true
}

// Progress has nobody to tell.
func (rooted) Progress(*call.Call) {}
