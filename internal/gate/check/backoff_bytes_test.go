package check

import (
	"testing"

	"github.com/writehold/writehold/internal/call"
)

type waiting struct {
	past
	bytes int64
}

func (w waiting) WaitingBytes(string) (int64, error) { return w.bytes, nil }

func TestHeldCallsAreBoundedInBytes(t *testing.T) {
	for bytes, refused := range map[int64]bool{MaxWaitingBytes - 1: false, MaxWaitingBytes: true} {
		found, err := spareApprovers(&Case{Call: new(call.Call)}, Result{Unanswered: true}, waiting{bytes: bytes})
		if err != nil || (found != nil) != refused || refused && found.refusal.Code != call.CodeLimitExceeded {
			t.Errorf("with %d bytes waiting: %+v, %v", bytes, found, err)
		}
	}
}
