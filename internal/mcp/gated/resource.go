package gated

import (
	"context"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

const maxResourcePages = 1000

// uriIsListed asks the server, without telling it the URI.
func (x *exchange) uriIsListed(ctx context.Context) (bool, error) {
	uri := x.request.Params.Text("uri")
	if uri == "" {
		return false, nil
	}
	// The page of an MCP App need be listed only by its tool.
	if strings.HasPrefix(uri, "ui://") {
		list, err := x.conn.ListTools(ctx, x.request.Client)
		if named := slices.ContainsFunc(list.Tools, func(tool wire.Value) bool { return hasApp(tool, uri) }); named || err != nil {
			return named, err
		}
	}
	params, seen := wire.Object{}, map[string]bool{}
	for len(seen) < maxResourcePages {
		reply, err := x.conn.Do(ctx, &protocol.Request{Method: "resources/list", Params: params, Client: x.request.Client}, never)
		if err != nil {
			return false, err
		}
		page, _ := wire.ParseArray(reply.Result.Get("resources")) // an error lists none
		for _, value := range page {
			if resource, _ := wire.ParseObject(value); resource.Text("uri") == uri {
				return true, nil
			}
		}
		cursor := reply.Result.Get("nextCursor")
		if cursor.Kind() != '"' || seen[string(cursor)] {
			break
		}
		seen[string(cursor)], params = true, wire.Object{{Name: "cursor", Value: cursor}}
	}
	return false, nil
}

func hasApp(tool wire.Value, uri string) bool {
	definition, _ := wire.ParseObject(tool)
	meta := definition.Object("_meta")
	return meta.Object("ui").Text("resourceUri") == uri || meta.Text("ui/resourceUri") == uri
}
