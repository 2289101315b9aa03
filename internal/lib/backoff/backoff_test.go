package backoff

import (
	"context"
	"testing"
	"time"
)

func TestDoubledStopsAtTheLimit(t *testing.T) {
	for times, want := range map[int]time.Duration{
		-1: time.Second, 0: time.Second, 3: 8 * time.Second, 6: time.Minute, 1000: time.Minute,
	} {
		if got := Doubled(time.Second, times, time.Minute); got != want {
			t.Errorf("a second doubled %d times is %s, want %s", times, got, want)
		}
	}
}

func TestSleepEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	if !Sleep(ctx, 0) {
		t.Error("a live context was reported as ended")
	}
	cancel()
	if Sleep(ctx, time.Hour) || Sleep(ctx, 0) {
		t.Error("an ended context was reported as live")
	}
}
