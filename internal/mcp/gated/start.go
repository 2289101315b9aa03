package gated

import (
	"context"
	"sync/atomic"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/store"
)

// A startWatch tells the admins when a trusted server fails to start, and when it no longer does.
type startWatch struct {
	store  *store.Store
	server string
	shape  launch.Shape
	told   atomic.Pointer[string] // the latest failure, or "" if it works; nil before the first try
}

// note takes what came of a try to reach the server.
func (w *startWatch) note(ctx context.Context, refusal *call.Refusal) {
	failure := ""
	if refusal != nil {
		failure = refusal.Error()
	}
	if told := w.told.Load(); told != nil && *told == failure || ctx.Err() != nil {
		return
	}
	w.told.Store(new(failure))
	catalog.NoteStart(w.store, w.server, w.shape, failure)
}
