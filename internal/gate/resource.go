package gate

import (
	"context"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/policy"
)

const maxResourcePages = 1000

// admitURI keeps a labelled run from carrying data out in a resource's URI. Nobody
// can be asked about a fetch, so it refuses. It is not done if a new connection is due.
func (a *attempt) admitURI(ctx context.Context) (refusal *call.Refusal, done bool) {
	if a.request.Method != "resources/read" || !a.tool.ListedOnly(a.facts) {
		return nil, true
	}
	listed, err := a.uriIsListed(ctx)
	switch {
	case listed:
		return nil, true
	case a.first && turnedAway(err) && ctx.Err() == nil:
		return nil, false
	case err != nil:
		refusal = call.Refuse(call.CodeUpstreamUnavailable, "the server did not list its resources").Because(err)
	default:
		refusal = call.Refuse(call.CodeGuardrail, "this run has read both untrusted and private content, so it may read only the resources that the server lists")
	}
	a.call.By = []string{policy.ByUntrusted}
	a.refuse(refusal)
	a.call.State = call.Denied
	return refusal, true
}

// uriIsListed asks the server, without telling it the URI.
func (a *attempt) uriIsListed(ctx context.Context) (bool, error) {
	uri := a.request.Params.Text("uri")
	if uri == "" {
		return false, nil
	}
	// The page of an MCP App need be listed only by its tool.
	if strings.HasPrefix(uri, "ui://") {
		list, err := a.conn.ListTools(ctx, a.request.Client)
		if named := slices.ContainsFunc(list.Tools, func(tool wire.Value) bool { return hasApp(tool, uri) }); named || err != nil {
			return named, err
		}
	}
	params, seen := wire.Object{}, map[string]bool{}
	for len(seen) < maxResourcePages {
		reply, err := a.conn.Do(ctx, &protocol.Request{Method: "resources/list", Params: params, Client: a.request.Client}, never)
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
