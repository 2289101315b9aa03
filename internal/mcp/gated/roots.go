package gated

import (
	"context"
	"net/url"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// rootsWait is how long a host has to say what its roots are.
const rootsWait = 10 * time.Second

// hostRoots are those of the one host under run.
type hostRoots struct {
	folders []string
	changes uint64 // that it had announced when it was asked
}

// Roots asks the host for its roots, if it has declared that it has some.
func (x *exchange) Roots(ctx context.Context) (folders []string, asked bool) {
	if x.request.Client == nil {
		return nil, false
	}
	if declared, _ := wire.ParseObject(x.request.Client.Capabilities); declared.Object("roots") == nil {
		return nil, false
	}
	return x.link.servers.roots(ctx, x.request), true
}

// roots returns the folders that the host works in, or nil if it does not say.
func (s *Servers) roots(ctx context.Context, request *protocol.Request) []string {
	if known := s.hostRoots.Load(); known != nil && known.changes == request.RootsChanges && !request.Client.IsModern() {
		return known.folders // a modern host announces no changes, and is asked each time
	}
	if request.Caller == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, rootsWait)
	defer cancel()
	replies, err := request.Caller.Ask(ctx, protocol.Input{Method: "roots/list"})
	if err != nil {
		return nil
	}
	listed, err := wire.ParseArray(replies[0].Result.Get("roots"))
	if err != nil {
		return nil
	}
	roots := []string{}
	for _, item := range listed {
		root, _ := wire.ParseObject(item)
		if path, ok := pathOfURI(root.Text("uri")); ok {
			roots = append(roots, path)
		}
	}
	s.hostRoots.Store(&hostRoots{roots, request.RootsChanges})
	return roots
}

// Dir makes exchange a gate.Located: the folder of the server's program, if it is one on this machine.
func (x *exchange) Dir() string {
	if x.route == nil || x.route.instance.Endpoint.Command == nil {
		return ""
	}
	dir, _ := filepath.Abs(x.route.instance.Endpoint.Dir)
	return dir
}

// NeedsRequester makes exchange a gate.Dependent. Under serve an unattended call gets a connection with no host,
// on which a server that works within its host's roots would have none.
func (x *exchange) NeedsRequester() string {
	if x.link.gate.Serving && x.conn != nil && x.conn.HasHostsRoots() {
		return "its server has asked the agent's host for the folders that it works in"
	}
	return ""
}

// pathOfURI returns the path that a file: URI names on this machine.
func pathOfURI(uri string) (path string, ok bool) {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "file" || u.Host != "" && u.Host != "localhost" || strings.ContainsAny(uri, "?#") {
		return "", false
	}
	path = u.Path
	if runtime.GOOS == "windows" {
		path = filepath.FromSlash(strings.TrimPrefix(path, "/"))
	}
	return path, filepath.IsAbs(path)
}
