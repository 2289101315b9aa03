package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/gated"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

const (
	maxPages = 1000
	maxItems = 100_000 // in one list of one server
)

// lists is what the merged endpoint knows of one link's server.
type lists struct {
	greeting                      latest[*protocol.Greeting]
	tools                         latest[*toolTable]
	prompts, resources, templates latest[[]wire.Object]
}

// A toolTable is a link's tools, and the way back from their merged names.
type toolTable struct {
	tools []gated.Tool
	own   map[string]string
}

// listTools asks the gate, which has the pins, and keeps the answer for routing.
func (l *link) listTools(ctx context.Context) (*toolTable, error) {
	changes := l.changes.Load()
	tools, err := l.gated.Tools(ctx)
	if err != nil {
		return nil, err
	}
	table := &toolTable{tools, mergedNames(l.server, tools, func(tool gated.Tool) string { return tool.Name })}
	l.tools.Store(table)
	if l.changes.Load() != changes {
		l.tools.Store(nil)
	}
	return table, nil
}

// toolNames is empty while the tools cannot be listed. The gate then says why.
func (l *link) toolNames(ctx context.Context) map[string]string {
	table := l.tools.Load()
	if table == nil {
		table, _ = l.listTools(ctx)
	}
	if table == nil {
		return nil
	}
	return table.own
}

// A listKind is one of the paginated lists that the merged endpoint joins.
type listKind struct {
	method     string
	member     string // of the result
	key        string // of an item: what names it
	capability string
	changed    string
	of         func(*lists) *latest[[]wire.Object]
}

var (
	promptList = listKind{"prompts/list", "prompts", "name", "prompts", promptsChanged,
		func(l *lists) *latest[[]wire.Object] { return &l.prompts }}
	resourceList = listKind{"resources/list", "resources", "uri", "resources", resourcesChanged,
		func(l *lists) *latest[[]wire.Object] { return &l.resources }}
	templateList = listKind{"resources/templates/list", "resourceTemplates", "uriTemplate", "resources", resourcesChanged,
		func(l *lists) *latest[[]wire.Object] { return &l.templates }}
)

// awaitGreeting waits briefly for the server. Every list begins with it, so a
// server that never starts is waited for once, not once for each list.
func (l *link) awaitGreeting(ctx context.Context) (*protocol.Greeting, error) {
	return l.lists.greeting.get(ctx, source[*protocol.Greeting]{l, l.greet, l.announce})
}

func (l *link) awaitTools(ctx context.Context) (*toolTable, error) {
	if _, err := l.awaitGreeting(ctx); err != nil && !gated.LacksLogin(err) {
		return nil, err
	}
	return l.lists.tools.get(ctx, source[*toolTable]{l, l.listTools, func() { l.broadcast(toolsChanged, nil) }})
}

// list returns all pages of a list: asked for now if fresh, else as last heard.
// With an error it returns what the server listed when it last could.
func (s *merged) list(ctx context.Context, l *link, kind listKind, fresh bool) ([]wire.Object, error) {
	known := kind.of(&l.lists)
	greeting, err := l.awaitGreeting(ctx)
	if err != nil {
		return known.last(), err
	}
	if greeting.Capabilities.Get(kind.capability) == nil {
		return nil, nil
	}
	fetch := func(ctx context.Context) ([]wire.Object, error) { return s.fetchPages(ctx, l, kind) }
	from := source[[]wire.Object]{l, fetch, func() { l.broadcast(kind.changed, nil) }}
	if fresh {
		return known.get(ctx, from)
	}
	return known.recent(ctx, from)
}

func (s *merged) fetchPages(ctx context.Context, l *link, kind listKind) (items []wire.Object, _ error) {
	params, seen, listed := wire.Object{}, map[string]bool{}, map[string]bool{}
	for len(seen) < maxPages && len(items) <= maxItems {
		reply := s.forward(ctx, l, &protocol.Request{Method: kind.method, Params: params, Client: s.peer.Client})
		reply.GiveReceipt(true)
		switch {
		case wire.ErrorCode(reply.Error) == wire.CodeMethodNotFound:
			return items, nil // many servers with resources have no templates
		case reply.Error != nil:
			return nil, errors.New(kind.method + " failed")
		}
		for _, value := range reply.Result.Array(kind.member) {
			item := wire.ObjectOf(value)
			if name := item.Text(kind.key); name != "" && !listed[name] { // a cursor that never advances brings repeats
				listed[name], items = true, append(items, item)
			}
		}
		cursor := reply.Result.Get("nextCursor")
		if cursor.Kind() != '"' || seen[string(cursor)] {
			return items, nil
		}
		seen[string(cursor)], params = true, wire.Single("cursor", cursor)
	}
	return nil, fmt.Errorf("%s is over the limit of %d pages or %d items", kind.method, maxPages, maxItems)
}

const (
	// patience is how long a merged answer waits for any one server.
	patience = 3 * time.Second
	// fetchLimit is how long the question stays open after that, which a slow start may need.
	fetchLimit = config.DefaultTimeout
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
