package notify

import (
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/call"
)

func TestAReusedTokenIsNotTakenForAWaitingCall(t *testing.T) {
	m := &message{reused: &call.Call{ID: "c1", Server: "ledger", Tool: "post"}}
	if title, body := m.title(), m.body(1000); title != "Change token used twice: ledger.post" || !strings.Contains(body, "writehold trace c1") {
		t.Errorf("%s\n%s", title, body)
	}
}
