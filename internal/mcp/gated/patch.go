package gated

import (
	"context"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/approval/preview/local"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/policy"
)

// Preview makes exchange a gate.Previewer. It shows a patch alone, since a server's files may be anywhere.
func (x *exchange) Preview(s *gate.Subject, facts policy.Facts) func(context.Context) preview.Preview {
	if s.Tool.Patch == "" {
		return nil
	}
	return local.Preview(s.Tool, facts, false)
}
