package upstream

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
)

func FuzzNoAnswerHasACallSentTwice(f *testing.F) {
	const result = `{"jsonrpc":"2.0","id":ID,"result":{"content":[]}}`
	f.Add(true, "application/json", result)
	f.Add(true, "application/json", `{"jsonrpc":"2.0","id":ID,"error":{"code":-32000,"message":"no","data":{}}}`)
	f.Add(false, "text/event-stream", "id: 1\ndata: "+
		`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1}}`+"\n\ndata: "+
		`{"jsonrpc":"2.0","id":"q","method":"ping"}`+"\n\ndata: "+result+"\n\n")
	f.Fuzz(func(t *testing.T, modern bool, media, answer string) {
		server := legacyScript(nil)
		if modern {
			server = modernScript(nil)
		}
		endpoint := intercepting(t, server, func(w http.ResponseWriter, _ *http.Request, m wire.Message) bool {
			if m.Method == "tools/call" {
				w.Header().Set("Content-Type", media)
				io.WriteString(w, strings.ReplaceAll(answer, "ID", string(m.ID)))
			}
			return m.Method == "tools/call"
		})
		c := dial(t, Options{Endpoint: endpoint})
		// An answer that never ends the call is waited for, so the fuzzer has to give up on it.
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		c.Do(ctx, toolCall("t", nil), time.Time{})
		// A server that asks for input, or for another version, is rightly sent the call again.
		again := strings.Contains(answer, "input_required") || strings.Contains(answer, "supported")
		if sent := server.matching("taken", "tools/call"); len(sent) > 1 && !again {
			t.Errorf("the server got %q", sent)
		}
	})
}
