package approval

import (
	"testing"

	"github.com/writehold/writehold/internal/call"
)

func TestALabelShowsALineBreakAsRowsDo(t *testing.T) {
	s := Summarize(&call.Call{ID: "7f3k", Server: "files", Tool: "write_file"})
	s.Gist = "content \"a\nb\""
	if got, want := s.Label(), `Call 7f3k (files.write_file, content "a↵b")`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
