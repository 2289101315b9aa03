package upstream

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

const (
	maxTools     = 10_000 // and so the most pages, too
	maxListBytes = 128 << 20
)

// A ToolList is every page of a server's tools.
type ToolList struct {
	Tools  []wire.Value
	Rest   wire.Object   // the first page's other members, less nextCursor
	TTL    time.Duration // the shortest ttlMs of any page
	HasTTL bool
	// Dropped names the first tool that was left out for an invalid x-mcp-header.
	// It is "" if none was, and is fit for a terminal.
	Dropped string
}

// ListTools lists the tools as the server shows them to client, or to the
// Session's if that is nil. With an error, which is an *Error, it returns the
// tools of the pages before, unless the list is over a limit.
func (c *Conn) ListTools(ctx context.Context, client *protocol.Client) (ToolList, error) {
	var list ToolList
	var params wire.Object
	cursors, listed, size := map[string]bool{}, map[string]bool{}, 0
	for page := 0; page <= maxTools; page++ {
		result, tools, err := c.toolsPage(ctx, client, params)
		if err != nil {
			return list, err
		}
		if page == 0 {
			list.Rest = result.Without("tools", "nextCursor")
		}
		if ttl, ok := milliseconds(result.Get("ttlMs")); ok && (!list.HasTTL || ttl < list.TTL) {
			list.TTL, list.HasTTL = ttl, true
		}
		for _, tool := range tools {
			if fault := c.headerFault(tool); fault != "" {
				list.Dropped = cmp.Or(list.Dropped, fault)
				continue
			}
			if listed[string(tool)] { // a server that ignores the cursor repeats itself
				continue
			}
			size += len(tool)
			if len(list.Tools) == maxTools || size > maxListBytes {
				return ToolList{Rest: list.Rest}, failed(true, errListTooLong)
			}
			listed[string(tool)], list.Tools = true, append(list.Tools, tool)
		}
		cursor := result.Get("nextCursor")
		if cursor.Kind() != '"' || cursors[string(cursor)] {
			return list, nil
		}
		size += len(cursor)
		if size > maxListBytes {
			break
		}
		cursors[string(cursor)], params = true, wire.Single("cursor", cursor)
	}
	return ToolList{Rest: list.Rest}, failed(true, errListTooLong)
}

func (c *Conn) toolsPage(ctx context.Context, client *protocol.Client, params wire.Object) (wire.Object, []wire.Value, error) {
	ctx, k, err := c.begin(ctx, nil, nil)
	if err != nil {
		return nil, nil, err
	}
	defer c.finish(k)
	reply, err := c.ownRequest(ctx, k, client, "tools/list", params)
	switch {
	case err != nil:
		return nil, nil, err
	case reply.Error != nil && params == nil && c.Greeting().Capabilities.Get("tools") == nil:
		return nil, nil, nil // it never claimed to have any
	case reply.Error != nil:
		return nil, nil, failed(true, c.session.rejection(errList, reply.Error))
	}
	array := reply.Result.Get("tools")
	tools, err := wire.ParseArray(array)
	if err != nil && array.Kind() != 'n' { // null is how Go and others spell an empty list
		return nil, nil, failed(true, errList.because(errUnreadable))
	}
	return reply.Result, tools, nil
}

// headerFault says why the specification demands that a tool be left out, if it does.
func (c *Conn) headerFault(tool wire.Value) string {
	if _, overHTTP := c.transport.(*streamable); !overHTTP || !c.modern() {
		return ""
	}
	definition := wire.ObjectOf(tool)
	if _, err := protocol.HeaderParams(definition.Get("inputSchema")); err != nil {
		return c.session.quote(fmt.Sprintf("%.128q: %v", definition.Text("name"), err))
	}
	return ""
}
