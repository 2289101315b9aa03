package record

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

func storeBytes(w *harness.World) (bytes int64) {
	for _, name := range []string{"writehold.db", "writehold.db-wal"} {
		if info, err := os.Stat(filepath.Join(w.State, name)); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}

func TestRefusedCallsAreCutAndAShorterRetentionFreesTheDisk(t *testing.T) {
	w, ledger := Books{Signed: true, Top: "retention: {details: 30d}", Rules: []string{
		`{name: never, deny: ledger.post_entry, when: "args.amount == 1"}`,
		`{name: seldom, deny: ledger.post_entry, when: "args.amount == 2", exceptions: true}`,
		AllowEverything,
	}}.Open(t)
	testenv.Slow(t)
	const size = 3 << 20
	large := func(amount int) string {
		return strings.Replace(Amount(amount), "rent", "rent"+strings.Repeat(" x", size/2), 1)
	}
	host := Bookkeeper(w)

	cut := host.Call("post_entry", large(1)).Refused("policy_denied").Call.ID
	w.CLI("show", cut).OK().Says("3.0 MiB", "only the beginning", `"amount":1`, "rent x x")
	w.CLI("policy", "replay").Says("too large to be kept whole")
	if bytes := storeBytes(w); bytes > size/2 {
		t.Errorf("a refused call has left a store of %d bytes", bytes)
	}

	liftable := host.Call("post_entry", large(2)).Refused("policy_denied").Call.ID
	w.As("dana", "exception", liftable, "--reason", "month end").OK()
	host.Call("post_entry", large(3)).OK()
	ledger.WantCalls("post_entry", 1)

	w.EditPolicy("30d", "1ms")
	w.As("dana", "apply").OK().Says("This shortens retention")
	w.CLI("show", liftable).OK().Says("not kept")
	harness.Eventually(t, "the store to shrink beside a gateway", func() bool { return storeBytes(w) < size/2 })

	for range 1500 {
		host.Call("get_draft", `{"id":"d1"}`).OK()
	}
	host.Call("post_entry", Amount(5)).OK() // the reads' records come before its own
	w.CLI("compact").OK()
	before := storeBytes(w)
	w.As("dana", "audit", "archive", "old.jsonl", "--before", "0s").OK()
	if after := storeBytes(w); after > before/2 && w.Postgres == nil {
		t.Errorf("the store had %d bytes, and has %d after an archive", before, after)
	}
	host.Call("post_entry", Amount(4)).OK()
	w.CLI("audit", "verify").OK()
}
