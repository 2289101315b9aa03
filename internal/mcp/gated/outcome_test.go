package gated

import (
	"testing"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

func TestASpentChangeTokenMayHideTheWrite(t *testing.T) {
	for answer, want := range map[string]call.State{
		`{"code":403,"data":{"reason":"spent"}}`:   call.Uncertain,
		`{"code":403,"data":{"reason":"expired"}}`: call.Failed,
		`{"code":403}`: call.Failed,
	} {
		if end := outcomeOf(protocol.Reply{Error: wire.Value(answer)}, nil, nil); end.State != want {
			t.Errorf("%s: %s", answer, end.State)
		}
	}
}
