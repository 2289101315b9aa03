//go:build unix

package operations

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// probe asks as a kubelet does, with a pod's address as Host. It returns the status and the body.
func probe(t *testing.T, url string) string {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	request.Host = "192.0.2.7:7413"
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(body)))
}

var allowPayments = []string{"{name: pay, allow: ledger.send_payment}"}

func TestServeIsWatchedAndDrains(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 10m}", Rules: allowPayments}.Open(t)
	gateway := w.Serve("--anonymous", "--metrics", "127.0.0.1:0", "--log-format", "json", "--drain", "10m")
	metrics := regexp.MustCompile(`http://[\d.:]+/metrics`).FindString(gateway.Stderr())
	harness.Eventually(t, "readiness", func() bool { return probe(t, gateway.URL+"/readyz") == "200 ok" })
	harness.Contains(t, probe(t, gateway.URL+"/mcp"), "403")

	host := gateway.Connect("/mcp/ledger", "")
	const traceparent = `"00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"`
	host.Request("tools/call", `{"name":"get_balance","arguments":{},"_meta":{"traceparent":`+traceparent+`}}`)
	Want(t, "the traceparent while tracing is off", ledger.WantCalls("get_balance", 1)[0].Get("params", "_meta", "traceparent"), traceparent)
	host.Call("MARKER", `{}`).Refused("unknown_tool")
	held := host.Begin("post_entry", Entry)
	id := w.AwaitPending()
	handler, resume := harness.Paused(harness.Text("paid MARKER"))
	ledger.OnCall("send_payment", handler)
	payment := host.Begin("send_payment", `{"to":"MARKER"}`)
	ledger.AwaitCalls("send_payment", 1)

	for _, line := range []string{
		`writehold_calls_total{class="read",code="",server="ledger",state="succeeded",verdict="allow"} 1`,
		`writehold_calls_total{class="",code="unknown_tool",server="ledger",state="denied",verdict="deny"} 1`,
		`writehold_open_calls{state="pending"} 1`, `writehold_open_calls{state="sending"} 1`, "writehold_ready 1", "writehold_store_failures_total 0",
	} {
		harness.Eventually(t, line, func() bool { return strings.Contains(probe(t, metrics), line) })
	}
	harness.Lacks(t, probe(t, metrics), "MARKER")

	gateway.Signal(syscall.SIGTERM)
	Want(t, "the call that stays held", held.Result().Held(), id)
	Want(t, "readiness", probe(t, gateway.URL+"/readyz"), "503 draining")
	Want(t, "health", probe(t, gateway.URL+"/healthz"), "200 ok")
	w.As("dana", "approve", id, "--send", "--wait=0").OK()
	host.Wait(id).Refused("approval_pending")
	harness.Contains(t, host.Call("send_payment", `{"to":"another"}`).Refused("upstream_unavailable").Text, "shutting down", "Nothing was sent")

	resume()
	paid := payment.Result().OK().Call.ID
	Want(t, "the exit status", gateway.ExitCode(), 0)
	w.WantEvents(paid, "sending", "succeeded")
	w.WantState(id, "approved")
	ledger.WantCalls("send_payment", 1)
	ledger.WantCalls("post_entry", 0)

	for line := range strings.Lines(gateway.Stderr()) {
		Want(t, "whether this is JSON: "+line, json.Valid([]byte(line)), true)
	}
	Want(t, "the payment's lines", strings.Count(gateway.Stderr(), `"msg":"call ended","call_id":"`+paid), 1)
	harness.Lacks(t, gateway.Stderr(), "MARKER")
}

func TestRunDrainsWithinItsBound(t *testing.T) {
	for name, c := range map[string]struct {
		drain, state string
		then         func(host *harness.Host, resume func())
	}{
		"the server answers": {"10m", "succeeded", func(_ *harness.Host, resume func()) { resume() }},
		"a second signal":    {"10m", "uncertain", func(host *harness.Host, _ func()) { host.Signal(syscall.SIGTERM) }},
		"the bound":          {"1ms", "uncertain", nil},
	} {
		t.Run(name, func(t *testing.T) {
			w, ledger := Books{Approval: "{wait: 10m}", Rules: allowPayments}.Open(t)
			handler, resume := harness.Paused(harness.Text("paid"))
			ledger.OnCall("send_payment", handler)
			host := w.Run("ledger", "--drain", c.drain)
			held := host.Begin("post_entry", Entry)
			w.AwaitPending()
			payment := host.Begin("send_payment", `{}`)
			sent := ledger.AwaitCalls("send_payment", 1)[0]
			host.Signal(syscall.SIGTERM)
			if c.then != nil {
				held.Result().Held() // so the drain has begun
				c.then(host, resume)
			}
			if c.state == "succeeded" {
				payment.Result().OK()
			}
			Want(t, "the exit status", host.ExitCode(), 0)
			w.WantState(CorrelationID(sent), c.state)
		})
	}
}

func TestAHangUpUnderNohupIsNoSignal(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 10m}", Rules: allowPayments}.Open(t)
	handler, resume := harness.Paused(harness.Text("paid"))
	ledger.OnCall("send_payment", handler)
	host := w.Spawn(append([]string{"nohup"}, w.Argv("run", "ledger", "--drain", "10m")...)...).Initialize("{}")
	held := host.Begin("post_entry", Entry)
	w.AwaitPending()
	payment := host.Begin("send_payment", `{}`)
	ledger.AwaitCalls("send_payment", 1)
	host.Signal(syscall.SIGHUP)
	host.Signal(syscall.SIGTERM) // as a second signal it would end the drain
	held.Result().Held()
	resume()
	payment.Result().OK()
}

func TestALogThatNobodyReadsHoldsNoDrainUp(t *testing.T) {
	w, _ := Books{}.Open(t)
	path := filepath.Join(w.Dir, "log")
	Want(t, "the error", syscall.Mkfifo(path, 0o600), nil)
	log, err := os.OpenFile(path, os.O_RDWR, 0)
	Want(t, "the error", err, nil)
	defer log.Close()
	gateway := w.Spawn(append([]string{"sh", "-c", `exec "$@" 2>log`, "sh"}, w.Argv("serve", "--listen", "127.0.0.1:0")...)...)
	log.SetReadDeadline(time.Now().Add(time.Minute))
	for lines := bufio.NewScanner(log); lines.Scan() && !strings.Contains(lines.Text(), "listening"); {
	}
	go log.Write(make([]byte, 1<<20)) // more than a pipe holds
	log.Read(make([]byte, 1))
	gateway.Signal(syscall.SIGTERM)
	Want(t, "the exit status", gateway.ExitCode(), 0)
}
