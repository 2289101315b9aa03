package guide

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// A Developer's machine has Claude Code, and a terminal open in ~/shop, a clone from a git host that wants a password.
// Its methods use Claude Code's tools through the hook that init has installed.
type Developer struct {
	*Machine
	host string // the git host's address
	uses int
}

const cart = `package shop

func total(prices []int) int {
	sum := 0
	for _, price := range prices {
		sum += price
	}
	return sum
}
`

// NewDeveloper returns one who has not run init.
func NewDeveloper(t *testing.T, name string, programs ...string) *Developer {
	t.Helper()
	d := &Developer{Machine: NewMachine(t, name, append(programs, "git")...)}
	repositories := t.TempDir()
	git := &cgi.Handler{Path: testenv.Program(t, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + repositories, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=" + name}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "git-password" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.TransferEncoding = nil // git reads to the end, and cgi would refuse a chunked body
		git.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	d.host = server.URL
	d.WriteFile(d.Path(".git-credentials"), strings.Replace(d.host, "//", "//"+name+":git-password@", 1)+"\n")
	d.WriteFile(d.Path(".gitconfig"), fmt.Sprintf("[user]\nname = %s\nemail = %[1]s@example.com\n", name)+
		"[credential]\nhelper = store\n")
	d.WriteFile(d.Path(".claude/settings.json"), "{}\n")
	d.WriteFile(d.Path("shop/cart.go"), cart)
	d.Dir = d.Path("shop")
	d.Outside(`set -e; git init -q --bare -b main ` + repositories + `/acme/shop.git
		git init -q -b main; git add .; git commit -qm "Add the cart"
		git remote add origin ` + d.host + `/acme/shop.git; git push -qu origin main`).OK()
	return d
}

// Follow opens a page in which the git host is git.example.com.
func (d *Developer) Follow(t *testing.T, path string) *Reader {
	t.Helper()
	r := Follow(t, path, d.Machine)
	r.StandIn("https://git.example.com", d.host)
	r.StandIn("git.example.com", strings.TrimPrefix(d.host, "http://"))
	r.StandIn("git-example-com", "127-0-0-1")
	return r
}

// Init does what docs/coding-agent.md begins with, for the pages that follow on from it.
func (d *Developer) Init() {
	d.T.Helper()
	d.Shell("writehold init --preset coding").AnswerAll(yes).OK()
}

// Pushed returns the subject of the latest commit of a branch on the git host.
func (d *Developer) Pushed(branch string) string {
	d.T.Helper()
	log := "git fetch -q origin " + branch + " && git log -1 --format=%s FETCH_HEAD"
	return strings.TrimSpace(d.Outside(log).OK().Stdout)
}

// Edit replaces text in a file of the project.
func (d *Developer) Edit(name, old, new string) {
	d.T.Helper()
	path := d.Path("shop/" + name)
	hook := d.use("Edit", map[string]string{"file_path": path, "old_string": old, "new_string": new})
	hook("PreToolUse").Output().OK()
	if err := os.WriteFile(path, []byte(strings.Replace(d.ReadFile(path), old, new, 1)), 0o600); err != nil {
		d.T.Fatal(err)
	}
	hook("PostToolUse").Output().OK()
}

// Bash runs a command that needs nobody.
func (d *Developer) Bash(command string) {
	d.T.Helper()
	hook := d.use("Bash", map[string]string{"command": command})
	hook("PreToolUse").Output().OK()
	d.Outside(command).OK()
	hook("PostToolUse").Output().OK()
}

// Refused tries a command, and returns what the model is told.
func (d *Developer) Refused(command string) string {
	d.T.Helper()
	return d.use("Bash", map[string]string{"command": command})("PreToolUse").Output().Exits(2).Stderr
}

// Held tries a command, and returns once it waits for a person. After their approval, goOn runs it.
func (d *Developer) Held(command string) (goOn func()) {
	d.T.Helper()
	hook := d.use("Bash", map[string]string{"command": command})
	asked := hook("PreToolUse")
	d.AwaitPending()
	return func() {
		d.T.Helper()
		if asked.Output().Code != 0 { // the wait ran out on a slow machine, so the model tries again
			d.Bash(command)
			return
		}
		d.Outside(command).OK()
		hook("PostToolUse").Output().OK()
	}
}

// AwaitPending returns once a call waits for a person.
func (m *Machine) AwaitPending() {
	m.T.Helper()
	harness.Eventually(m.T, "a call to wait", func() bool { return len(m.Pending()) > 0 })
}

// use returns a function that starts the hook for an event of one use of a tool.
func (d *Developer) use(tool string, input map[string]string) func(event string) *harness.Program {
	d.uses++
	id := fmt.Sprint("use-", d.uses)
	return func(event string) *harness.Program {
		d.T.Helper()
		var settings struct {
			Hooks map[string][]struct{ Hooks []struct{ Command string } }
		}
		err := json.Unmarshal([]byte(d.ReadFile(d.Path(".claude/settings.json"))), &settings)
		if err != nil || settings.Hooks[event] == nil {
			d.T.Fatalf("Claude Code has no hook for %s: %v", event, err)
		}
		text := testenv.Must(json.Marshal(map[string]any{"session_id": "s1", "cwd": d.Dir,
			"hook_event_name": event, "tool_name": tool, "tool_input": input, "tool_use_id": id}))
		return d.Program(string(text), "sh", "-c", settings.Hooks[event][0].Hooks[0].Command)
	}
}
