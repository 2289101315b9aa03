// Package backoff spaces out attempts at something that has failed, or is not ready yet.
package backoff

import (
	"context"
	"time"
)

// Sleep waits for d or until ctx ends, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Doubled returns d doubled so many times, or limit if that is less.
func Doubled(d time.Duration, times int, limit time.Duration) time.Duration {
	for ; times > 0 && d < limit; times-- {
		d *= 2
	}
	return min(d, limit)
}

// A Poll spaces out looks at something that is about to end: by a millisecond at first, and by 50 at most.
// Its zero value is ready to use.
type Poll struct{ last time.Duration }

// Next returns the next interval.
func (p *Poll) Next() time.Duration {
	p.last = min(max(time.Millisecond, p.last*3/2), 50*time.Millisecond)
	return p.last
}

// Wait is Sleep for the next interval.
func (p *Poll) Wait(ctx context.Context) bool { return Sleep(ctx, p.Next()) }
