package hook

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/writehold/writehold/internal/call"
)

// reportEarlierClaims reports the tools that were running when writehold was upgraded. The first
// release kept a file for each, with the call's id on its first line.
func (h *Hook) reportEarlierClaims(ctx context.Context, e *Event) error {
	name := func(id string) string { return digest([]byte(id))[:24] }
	for _, id := range append([]string{e.UseID}, e.Batch...) {
		path := filepath.Join(h.Notes.Folder, name(e.Session)+"-"+name(id))
		text, _ := os.ReadFile(path)
		claim, _, whole := strings.Cut(string(text), "\n")
		if !whole {
			continue
		}
		if err := h.report(ctx, []string{claim}, cmp.Or(e.Outcome, call.Failed)); err != nil {
			return err
		}
		os.Remove(path)
	}
	return nil
}
