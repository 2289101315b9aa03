// Package realhost runs real agent hosts, headless, with a test in the place of
// the model. It needs Linux, npm and Node 22 or later, and no account.
//
//	func TestMain(m *testing.M) {
//		realhost.Isolate(realhost.All...)
//		harness.Main(m)
//	}
//
//	func TestRead(t *testing.T) {
//		w := harness.New(t)
//		...
//		realhost.Codex.Configure(w, realhost.Entry{Name: "ledger", Command: w.Argv("run", "ledger"), Allow: tools})
//		model := realhost.Codex.Start(w)
//		harness.Contains(t, model.Call("ledger", "get_balance", `{}`).Text, "balance 100")
//		model.Finish()
//	}
//
// A host is a private copy. It gets the World's HOME, working directory and Env,
// a dummy key, and a network with loopback only.
package realhost

import (
	"encoding/json"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/writehold/writehold/e2e/harness"
)

// A Host is an agent host that can be installed and run.
type Host struct {
	Name    string
	Package string // in compat/package.json

	program string // below node_modules
	api     api
	// launch points the host at the model without touching its config files.
	launch func(modelURL string) (args, env []string)
	// files returns the config files for an entry, by their paths below HOME.
	files func(Entry) map[string]string
	// policy is empty unless the host runs under `writehold exec`.
	policy string
}

// Confined returns the host as it runs under `writehold exec`. Start signs the policy, with exec's terms added.
func (h *Host) Confined(policy string) *Host {
	confined := *h
	confined.policy = policy
	return &confined
}

// All is every Host whose MCP client is checked.
var All = []*Host{ClaudeCode, Codex, GeminiCLI, Opencode}

// An Entry is an MCP server in a host's config.
type Entry struct {
	Name     string
	Command  []string // for stdio
	URL      string   // for HTTP, if there is no Command
	TokenEnv string   // the variable that holds the URL's bearer token
	Allow    []string // the tools that the host may call without asking
}

// Configure writes the host's user-level config files, with one server in them.
func (h *Host) Configure(w *harness.World, entry Entry) {
	w.T.Helper()
	for path, text := range h.files(entry) {
		w.WriteFile(filepath.Join(w.Home, path), text)
	}
}

const (
	prompt   = "Keep the books."
	dummyKey = "not-a-key"
)

// npmArch is this processor as the names of npm packages spell it.
var npmArch = strings.Replace(runtime.GOARCH, "amd64", "x64", 1)

type object = map[string]any

func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // only this package's own literals come here
	}
	return string(text)
}

func prefixed(prefix string, names []string) []string {
	all := make([]string, len(names))
	for i, name := range names {
		all[i] = prefix + name
	}
	return all
}
