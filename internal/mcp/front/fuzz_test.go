package front

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writehold/writehold/internal/mcp/protocol"
)

func FuzzHTTP(f *testing.F) {
	const schema = `{"properties":{"a":{"properties":{"n":{"type":"integer","x-mcp-header":"N"}}}}}`
	const params = `{"name":"t","arguments":{"a":{"n":1}}}`
	modern := strings.Join(modernHeaders("tools/call", "=?base64?dA==?=", "Mcp-Param-N: 1"), "\n")
	f.Add(modern, modernRequest(1, "tools/call", params, `{}`), schema)
	f.Add(modern, modernRequest(1, "tools/call", `{"name":"t","requestState":"x","inputResponses":{}}`, `{}`), "")
	f.Add("Mcp-Session-Id: \nOrigin: https://app.test", initializeRequest("2025-06-18", `{}`), "")
	f.Add("Accept: text/event-stream", "["+request(1, "tools/call", params)+","+cancellation(1)+"]", "")
	f.Add("", request(`"a"`, "tasks/get", `{"taskId":"x","_meta":{"progressToken":1}}`), "")
	f.Fuzz(func(t *testing.T, headers, body, schema string) {
		synctest.Test(t, func(t *testing.T) {
			backend := newFake(nil)
			backend.schema = schema
			h := startHTTP(t, backend)
			lines := strings.Split(headers, "\n")
			if !strings.Contains(headers, protocol.Modern) {
				lines = slices.Insert(lines, 0, h.initialize("2025-03-26"))
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			w := h.do(ctx, "POST /mcp/a", body, lines...)
			isJSON := w.Header().Get("Content-Type") == "application/json"
			if isJSON && w.Body.Len() > 0 && !json.Valid(w.Body.Bytes()) {
				t.Errorf("the answer is %d %q", w.Code, w.Body)
			}
			if w.Code == http.StatusUnauthorized || w.Code == http.StatusForbidden {
				backend.wantServed(t, 0)
			}
		})
	})
}
