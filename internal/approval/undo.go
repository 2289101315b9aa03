package approval

import (
	"github.com/writehold/writehold/internal/approval/reversal"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store"
)

// KeptUndo returns what is kept to undo c, or nil if there is nothing or it has been erased.
func KeptUndo(r store.Reader, c *call.Call) (*reversal.Kept, error) {
	text, err := r.KeptUndo(c)
	if err != nil || text == nil {
		return nil, err
	}
	kept, err := reversal.Decode(text)
	return &kept, err
}
