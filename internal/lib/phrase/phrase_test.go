package phrase

import "testing"

func TestWords(t *testing.T) {
	for _, c := range [][2]string{
		{Count(0, "call"), "0 calls"},
		{Count(1, "host entry"), "1 host entry"},
		{Count(int64(2), "host entry"), "2 host entries"},
		{Short("v1:0123456789abcdef"), "0123456789ab"},
		{Short("012"), "012"},
		{Clip("née", 4), "née"},
		{Clip("née", 2), "n…"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
