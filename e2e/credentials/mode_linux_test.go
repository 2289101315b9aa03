package credentials

import (
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// asNobody returns a way to a gateway whose connections belong to another OS user.
func asNobody(t *testing.T, g *harness.Gateway) *harness.Gateway {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		runtime.LockOSThread() // for good, so that the thread and its user end with this goroutine
		syscall.Setfsuid(65534)
		for {
			in, err := listener.Accept()
			if err != nil {
				return
			}
			out, err := net.Dial("tcp", strings.TrimPrefix(g.URL, "http://"))
			if err != nil {
				return
			}
			go func() { io.Copy(in, out); in.Close() }()
			go func() { io.Copy(out, in); out.Close() }()
		}
	}()
	return &harness.Gateway{Process: g.Process, URL: "http://" + listener.Addr().String()}
}

func TestModeFollowsTheFacts(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Ledger("ledger").UseHTTP()
	const token = "the-token-of-the-bookkeeper-0123456789"
	w.Env = append(w.Env, "AGENT="+token, "WRITE="+Planted)
	w.TrustConfig(`
		agents: {bookkeeper: {token: "${env:AGENT}"}}
		servers:
		  ledger:
		    {{launch "ledger"}}
		    credentials: {write: {secret: "${env:WRITE}"}}` + writerTools)
	wantStatus := func(parts ...string) {
		t.Helper()
		w.CLI("status", "--json").OK().Says(parts...)
	}
	wantRecord := func(host *harness.Host, mode string) {
		t.Helper()
		id := host.Call("post_entry", `{"amount":1}`).OK().Call.ID
		harness.Contains(t, w.WantEvents(id, "sending", "succeeded")[0].Line, mode)
	}

	gateway := w.Serve()
	wantStatus(`"enforced"`)
	if os.Geteuid() == 0 {
		wantRecord(asNobody(t, gateway).Connect("/mcp/ledger", token), `"mode":"enforced"`)
	} else {
		t.Log("only root can call as another user, so no enforced call is made")
	}
	wantRecord(gateway.Connect("/mcp/ledger", token), `"mode":"advisory","mode_cause":"same_user"`)
	wantStatus(`"advisory"`, `"same_user"`)
	gateway.Kill()
	wantStatus(`"not_serving"`)

	wantRecord(w.Serve("--anonymous").Connect("/mcp/ledger", ""), `"mode_cause":"anonymous"`)
	wantRecord(w.Run("ledger"), `"mode_cause":"run"`)
	wantStatus(`"run"`)
}
