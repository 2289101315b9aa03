package classify

import (
	"fmt"
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
)

func TestProposedLabels(t *testing.T) {
	for name, want := range map[string]string{
		"get_issue": "[untrusted]", "list_pull_requests": "[untrusted]", "browser_click": "[untrusted]", "read_text_file": "[private]",
		"search_emails": "[private untrusted]", "create_issue": "[]", "write_file": "[]", "get_current_time": "[]",
	} {
		if got := fmt.Sprint(Server{}.Tool(wire.Object{{Name: "name", Value: wire.String(name)}}).Returns); got != want {
			t.Errorf("%s returns %s, want %s", name, got, want)
		}
	}
}
