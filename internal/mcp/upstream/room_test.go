package upstream

import (
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/lib/budget"
)

func TestAnAnswerWithNoRoomIsDroppedAndTheNextOneComes(t *testing.T) {
	onEveryTransport(t, func(t *testing.T, endpoint func(*script, testing.TB) Endpoint) {
		for _, size := range []int{2 * budget.Small, 256 << 10} { // one that comes whole, and one in pieces
			server := legacyScript(replying(`{"content":"` + strings.Repeat("x", size) + `"}`))
			c := dial(t, Options{Endpoint: endpoint(server, t)})
			request := toolCall("x", nil)
			request.Room = func(int, bool) error { return budget.ErrMemory }
			wantFailure(t, <-inBackground(t.Context(), c, request), Unknown, budget.ErrMemory)

			charged := 0
			request = toolCall("x", nil)
			request.Room = func(size int, _ bool) error {
				charged = max(charged, size)
				return nil
			}
			if got := do(t, c, request); len(got) < size || charged < size {
				t.Errorf("of %d bytes, %d came and %d were charged for", size, len(got), charged)
			}
			server.want(t, 2, "tools/call")
		}
	})
}
