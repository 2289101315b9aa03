package change

import (
	"slices"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
)

// Differs reports whether the change shows anything as other than it was.
func (c *Change) Differs() bool {
	return len(c.Hunks)+len(c.Files) > 0 || slices.ContainsFunc(c.Fields, func(f Field) bool { return f.Changed })
}

// Drift returns what has changed between two previews of one call, or nil if they cannot be compared.
func Drift(tool *policy.Tool, args map[string]any, was, now preview.Preview) *Change {
	if was.Failed() || now.Failed() {
		return nil
	}
	c, err := between(subjectOf(tool, args, was), subjectOf(tool, args, now))
	if err != nil || !c.Differs() { // the change is in a part of the preview that approvers are not shown as a diff
		c, err = between(was.Raw, now.Raw)
	}
	if err != nil {
		return nil
	}
	if now.Missing {
		c.Summary = "It no longer exists"
	}
	return c
}

// subjectOf returns the part of a preview that the call would change.
func subjectOf(tool *policy.Tool, args map[string]any, p preview.Preview) wire.Value {
	if p.Builtin.Kind != "" || tool.Preview == nil || p.Missing {
		return p.Raw
	}
	sides, err := tool.Sides(policy.Facts{Args: args, Preview: p.Value})
	if err != nil || sides.Before == nil {
		return p.Raw
	}
	return sides.Before
}
