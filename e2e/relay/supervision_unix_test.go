//go:build unix

package relay

import (
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestStubbornServerDoesNotOutliveTheGateway(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*harness.Host){
		"end of input": (*harness.Host).Close,
		"SIGTERM":      func(host *harness.Host) { host.Signal(syscall.SIGTERM) },
		"SIGKILL":      func(host *harness.Host) { host.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			ledger := w.Ledger("ledger")
			// Each of the server's processes holds this open, so it ends when the last one has.
			fifo := filepath.Join(w.Dir, "alive")
			if err := syscall.Mkfifo(fifo, 0o600); err != nil {
				t.Fatal(err)
			}
			var gone atomic.Bool
			go func() {
				if alive, err := os.Open(fifo); err == nil {
					defer alive.Close()
					io.Copy(io.Discard, alive)
					gone.Store(true)
				}
			}()
			w.TrustConfig(`servers: {ledger: {tools: {get_*: read}}}`)
			host := w.Run("ledger", "--", "sh", "-c", `trap "" TERM HUP INT; exec 3>"$0"; sleep 90 & "$@"; sleep 90`, fifo, ledger.Command[0], ledger.Command[1])
			host.Call("get_balance", `{}`).OK()
			Want(t, "whether the server is gone too early", gone.Load(), false)
			end(host)
			harness.Eventually(t, "the server's processes to end", gone.Load)
		})
	}
}

func TestFailedStartShowsABoundedTailOfStderr(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.TrustConfig(`servers: {ledger: {tools: {get_*: read}}}`)
	host := w.Run("ledger", "--", "sh", "-c", `{ echo first words; yes filler | head -n 20000; echo no database at books.db; } >&2; exit 3`)
	told := host.Call("get_balance", `{}`).Refused("upstream_unavailable").Text
	harness.Contains(t, told, "no database at books.db")
	harness.Lacks(t, told, "first words")
	Want(t, "whether the refusal is short", len(told) < 8<<10, true)
}
