package relay

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// patience is how long a merged answer waits for any one server.
	patience = 3 * time.Second
	// fetchLimit is how long the question stays open after that.
	fetchLimit = 5 * time.Minute
)

var errSlow = errors.New("the server has not answered yet")

// A latest is a server's most recent answer to one question. It lets the
// merged endpoint go on without a slow server, and catch up later.
type latest[T any] struct {
	mu       sync.Mutex
	value    T // the last good one
	known    bool
	err      error
	fetching chan struct{} // closed when the fetch in progress ends
	deadline time.Time     // until which hosts wait for that fetch
	missed   bool          // a host went on without it
	outdated atomic.Bool   // the server has announced a change since it began
}

// A source says how to get a latest's value.
type source[T any] struct {
	link     *link
	fetch    func(context.Context) (T, error)
	announce func() // called when a changed value has come too late for a host
}

// get fetches the value, or joins the fetch in progress. If that is slow, the
// last answer stands. With an error it still returns the last good value.
func (c *latest[T]) get(ctx context.Context, from source[T]) (T, error) {
	c.mu.Lock()
	if c.fetching == nil {
		c.fetching, c.deadline = make(chan struct{}), time.Now()
		if c.err == nil { // after a failure nobody waits: a recovery is announced
			c.deadline = c.deadline.Add(patience)
		}
		go c.refresh(from)
	}
	fetching, deadline := c.fetching, c.deadline
	c.mu.Unlock()
	select {
	case <-fetching:
	case <-time.After(time.Until(deadline)):
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fetching == fetching {
		c.missed = true
		if !c.known {
			return c.value, cmp.Or(c.err, errSlow)
		}
	}
	return c.value, c.err
}

// recent is get, but it asks again only after the server has announced a change.
func (c *latest[T]) recent(ctx context.Context, from source[T]) (T, error) {
	c.mu.Lock()
	value, current := c.value, c.known && c.err == nil && !c.outdated.Load()
	c.mu.Unlock()
	if current {
		return value, nil
	}
	return c.get(ctx, from)
}

func (c *latest[T]) last() T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.value
}

func (c *latest[T]) refresh(from source[T]) {
	ctx, cancel := context.WithTimeout(from.link.ctx, fetchLimit)
	defer cancel()
	c.outdated.Store(false)
	value, err := from.fetch(ctx)
	if c.outdated.Swap(false) {
		value, err = from.fetch(ctx)
	}
	c.mu.Lock()
	news := c.missed && err == nil && (!c.known || c.err != nil || !reflect.DeepEqual(value, c.value))
	if err == nil {
		c.value, c.known = value, true
	}
	c.err, c.missed = err, false
	close(c.fetching)
	c.fetching = nil
	c.mu.Unlock()
	if news {
		from.announce()
	}
}
