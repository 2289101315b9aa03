package company

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// A firm is a company's gateway, at an address that outlasts its process.
type firm struct {
	*harness.World
	URL     string
	gateway *harness.Gateway
	behind  atomic.Pointer[http.Handler] // what answers at URL
}

// newFirm serves a policy with these lines, whose admin is dana.
func newFirm(w *harness.World, lines string) *firm {
	f := &firm{World: w}
	w.Signed(`approvers: {dana: {key: {{key "dana"}}, oidc: dana@example.com}}` + "\n" + lines)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		(*f.behind.Load()).ServeHTTP(w, r)
	}))
	w.T.Cleanup(func() {
		f.goOffline()
		front.CloseClientConnections()
		front.Close()
	})
	f.URL = front.URL
	f.start()
	return f
}

func (f *firm) start() {
	f.gateway = f.Serve()
	f.answerWith(proxyTo(f.gateway))
}

func proxyTo(g *harness.Gateway) *httputil.ReverseProxy {
	target, _ := url.Parse(g.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 64}
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	return proxy
}

func (f *firm) answerWith(h http.Handler) { f.behind.Store(&h) }

func (f *firm) goOffline() {
	f.answerWith(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
}

// tokenFile makes a person's token, and puts it on their laptop.
func (f *firm) tokenFile(laptop *harness.World, person string) string {
	path := filepath.Join(laptop.Home, "token")
	laptop.WriteFile(path, fixture.AddAgent(f.World, person+"-laptop", person)+"\n")
	return path
}

// join ties a laptop whose admin is dana to the firm, as PERSON on PERSON-mbp.
func (f *firm) join(laptop *harness.World, person string) harness.Output {
	f.T.Helper()
	return laptop.As("dana", "join", f.URL, "--token-file", f.tokenFile(laptop, person), "--machine", person+"-mbp").OK()
}

// recordsOf returns the company's records of one event about a machine.
func (f *firm) recordsOf(machine, event string) []harness.Record {
	return f.RecordsWhere(func(r harness.Record) bool {
		return r.Event == event && harness.TextAt(r.Line, "machine") == machine
	})
}

// laxLaptop allows everything, and has a server db with these entries for its tools.
func laxLaptop(t *testing.T, tools string) (*harness.World, *harness.Server) {
	w := harness.New(t)
	w.NeedsSQLite()
	db := fixture.StandIn(w, "db", "execute_sql", "delete_project", "send_mail", "get_status")
	w.Signed(`
		approvers: {dana: {key: {{key "dana"}}}}
		approval: {wait: 0s}
		servers:
		  db: { {{launch "db"}}, tools: {` + tools + `} }
		  claude-code: {intents: true, tools: {Bash: {class: read}}}
		rules: [{name: everything, allow: "*.*"}]`)
	return w, db
}

// awaitClosed waits until no process has a laptop's store open, such as a sync that a hook has started.
func awaitClosed(w *harness.World) {
	harness.Eventually(w.T, "the store to be closed", func() bool {
		w.CLI("labels") // the last to close the store deletes the log, which a hook leaves
		_, err := os.Stat(filepath.Join(w.State, "writehold.db-wal"))
		return err != nil
	})
}

func running(sql string) string { return `{"sql":` + harness.Quote(sql) + `}` }

// hookAsks has Claude Code's hook judge a command.
func hookAsks(w *harness.World, command string) harness.Output {
	event := fmt.Sprintf(`{"hook_event_name":"PreToolUse","session_id":"s","cwd":%s,"tool_name":"Bash",`+
		`"tool_input":{"command":%s}}`, harness.Quote(w.Dir), harness.Quote(command))
	return w.CLIWithInput(event, "hook", "claude-code")
}
