package harness

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/writehold/writehold/internal/testenv"
)

// Node returns the command that runs a script, named by its path in e2e/node.
// Without Node or the packages it skips the test, or fails it when CI=true.
func Node(t testing.TB, script string) []string {
	t.Helper()
	testenv.Slow(t)
	root, err := moduleRoot()
	check(t, err)
	dir := filepath.Join(root, "e2e", "node")
	node := testenv.Program(t, "node")
	_, err = os.Stat(filepath.Join(dir, "node_modules"))
	testenv.Need(t, "`npm install` in e2e/node", err)
	return []string{node, filepath.Join(dir, filepath.FromSlash(script))}
}

// ReferenceServer returns the command of one of MCP's reference servers, such as "filesystem".
func ReferenceServer(t testing.TB, name string) []string {
	t.Helper()
	return Node(t, "node_modules/@modelcontextprotocol/server-"+name+"/dist/index.js")
}

// TypeScriptClient connects the official TypeScript client to a URL or to a
// command such as w.Argv("run", "files"). The Host can list and call tools.
func (w *World) TypeScriptClient(target ...string) *Host {
	w.T.Helper()
	return w.Spawn(append(Node(w.T, "client.js"), target...)...)
}
