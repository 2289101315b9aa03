package phrase

import (
	"testing"
	"time"
)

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

func TestATimeIsReadHoweverItIsUsuallyWritten(t *testing.T) {
	noon := time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)
	for _, text := range []string{
		"2030-01-02T12:00:00Z", "2030-01-02 12:00:00Z", "2030-01-02t12:00:00.000z", "2030-01-02 12:00Z", Time(noon),
		"2030-01-02 12:00:00 UTC", "2030-01-02 13:00:00+01", "2030-01-02 17:30:00 +0530", "2030-01-02  7:00:00 -5",
		"2030-01-02T13:00:00+01:00", "2030-01-02 09:00:00 UTC-03:00",
	} {
		if got, ok := ParseTime(text, nil); !ok || !got.Equal(noon) {
			t.Errorf("%s is read as %v", text, got)
		}
	}
	for _, text := range []string{"", "2030-01-02", "2030-01-02 12:00:00", "2030-01-02 12:00 IST", "2030-02-30 12:00Z"} {
		if got, ok := ParseTime(text, nil); ok {
			t.Errorf("%s is read as %v", text, got)
		}
	}
	if got, _ := ParseTime("2030-01-02 13:00", time.FixedZone("", 3600)); !got.Equal(noon) {
		t.Errorf("without a zone: %v", got)
	}
}
