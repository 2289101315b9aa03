package gated

import (
	"runtime"
	"testing"
)

func TestPathOfURI(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("these paths have no drive")
	}
	for uri, want := range map[string]string{
		"file:///a%20b/c": "/a b/c", "file://localhost/a": "/a",
		"file://other/a": "", "https://example.com/a": "", "file:a": "", "file:///a#b/c": "",
	} {
		if got, ok := pathOfURI(uri); got != want || ok != (want != "") {
			t.Errorf("pathOfURI(%q) = %q, %v", uri, got, ok)
		}
	}
}
