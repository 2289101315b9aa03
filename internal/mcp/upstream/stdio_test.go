package upstream

import (
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/mcp/protocol"
)

func TestStderrOfASharedServerStaysOutOfErrors(t *testing.T) {
	for _, shared := range []bool{false, true} {
		server := legacyScript(nil)
		server.on["tools/call"] = func(m turn) { m.hangUp() }
		endpoint := server.stdio(t)
		endpoint.Env = append(endpoint.Env, "LAST_WORDS=payroll of north")
		_, err := dial(t, Options{Endpoint: endpoint, Shared: shared}).Do(t.Context(), &protocol.Request{Method: "tools/call"}, time.Time{})
		wantFailure(t, err, Unknown, errExited)
		if strings.Contains(err.Error(), "payroll of north") == shared {
			t.Errorf("shared is %v: %v", shared, err)
		}
	}
}
