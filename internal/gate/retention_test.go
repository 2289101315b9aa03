package gate

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/authority"
)

func TestOnlyAShorterRetainInForceErasesWhatAToolWasToKeep(t *testing.T) {
	w := newWorld(t, "")
	apply := func(entry string) {
		t.Helper()
		w.setPolicy(`
servers: {s: {url: "http://localhost", tools: {` + entry + `}}}
retention: {details: 1ms}
rules: [{name: all, allow: "s.*"}]`)
		snapshot, err := w.Authority.Refresh()
		must(t, err)
		must(t, w.approvals.Tidy(t.Context(), snapshot))
	}
	apply(`pay: {class: act, retain: 7y}`)
	c := w.want(w.call("pay", `{}`), "succeeded")
	kept := func() bool {
		request, err := w.Store.Request(c)
		must(t, err)
		return request != nil
	}
	time.Sleep(time.Millisecond) // the usual retention
	apply(`pay_invoice: {class: act, retain: 7y}`)
	if !kept() {
		t.Fatal("it was erased when its tool was renamed")
	}

	// A gateway that trusts another file than the store's latest does not apply it to what is stored.
	short := filepath.Join(t.TempDir(), "writehold.yaml")
	const policy = `servers: {s: {url: "http://localhost", tools: {pay: {class: act, retain: 1ms}}}}`
	must(t, os.WriteFile(short, []byte(policy), 0o600))
	other, err := authority.Open(w.Store, authority.Options{TrustedFile: short})
	must(t, err)
	apply(`pay: {class: act, retain: 8y}`)
	overtaken, err := other.Refresh()
	must(t, err)
	must(t, w.approvals.Tidy(t.Context(), overtaken))
	if !kept() {
		t.Fatal("it was erased under a policy that another had replaced")
	}

	apply(`pay: {class: act, retain: 1ms}`)
	if kept() {
		t.Error("it outlived a shorter retain")
	}
}
