package gated

import (
	"context"

	"github.com/writehold/writehold/internal/approval/reversal"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/classify"
	"github.com/writehold/writehold/internal/undo/files"
)

// These make exchange a gate.Undoer, for servers that work on this machine's files.

func (x *exchange) files() files.Undoer { return files.Undoer{Gate: x.link.gate} }

// WhyNoUndo looks at the launch too, since a host may start the server of one entry in any way that is trusted.
func (x *exchange) WhyNoUndo(s *gate.Subject, facts policy.Facts) string {
	shape := x.route.trust.Shape
	launch := classify.Launch{Command: shape.Command, URL: shape.URL}
	if s.Tool.WhyNoRestore(s.Call.Effects) == "" && !launch.IsLocal() {
		return "the server may have its files on another machine, or in a container"
	}
	return x.files().WhyNoUndo(s, facts)
}

func (x *exchange) Keep(ctx context.Context, s *gate.Subject, facts policy.Facts) ([]byte, error) {
	return x.files().Keep(ctx, s, facts)
}

func (x *exchange) Reverse(
	ctx context.Context, s *gate.Subject, before []byte, answer gate.Answer,
) (*reversal.Reversal, error) {
	return x.files().Reverse(ctx, s, before, answer)
}
