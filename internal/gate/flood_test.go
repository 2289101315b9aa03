package gate

import (
	"bytes"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/call"
)

func TestFloodOfRefusalsIsCountedAndNotRecorded(t *testing.T) {
	w := newWorld(t, `rules: [{name: no, deny: s.post},
  {name: large, deny: s.pay, when: "args.invoice == 9"}, {name: yes, allow: s.pay}]`)
	now := time.Now()
	w.wantEvents(w.want(w.call("post", `{}`), "denied policy_denied").ID, "denied")
	misfit := w.want(w.call("post", `[]`), "denied invalid_arguments")
	w.floods.mu.Lock()
	used := w.floods.of[agent.Requester].wholeAt
	for cause := range used {
		used[cause] = now.Add(2 * refusalsInARow * refusalInterval)
	}
	w.floods.recorded = now.Add(time.Hour)
	w.floods.mu.Unlock()

	w.wantEvents(w.want(w.call("post", `{}`), "denied policy_denied").ID, "")
	w.wantEvents(w.want(w.call("post", `[]`), "denied invalid_arguments").ID, "")
	w.want(w.call("pay", `{"invoice":1}`), "succeeded")
	w.wantEvents(w.want(w.call("pay", `{"invoice":9}`), "denied policy_denied").ID, "denied") // by another rule
	risky, lenas := *misfit, *misfit
	risky.Risky, lenas.For = true, "lena"
	if !w.floods.admits(&risky, misfit.Code, now) || !w.floods.admits(misfit, call.CodeGuardrail, now) {
		t.Error("a flood hid a refusal with another cause")
	}
	if !w.floods.admits(&lenas, misfit.Code, now) {
		t.Error("another person's refusal was not recorded")
	}

	w.floods.record(w.Store, true)
	w.want(w.call("pay", `{"invoice":2}`), "succeeded")
	found := false
	must(t, w.Store.VisitRecords(math.MaxInt64, 10, func(_ int64, line []byte) bool {
		found = bytes.Contains(line, []byte("1 invalid_arguments, 1 policy_denied"))
		return !found
	}))
	if !found {
		t.Error("the counts are not on the record")
	}
}

func TestRefusalsAreEarnedBack(t *testing.T) {
	var f floods
	now, admitted := time.Now(), 0
	for i := range 2 * refusalsInARow {
		at := now.Add(time.Duration(i/refusalsInARow) * 3 * refusalInterval)
		if f.admits(&call.Call{Origin: agent}, call.CodeFrozen, at) {
			admitted++
		}
	}
	if admitted != refusalsInARow+3 {
		t.Errorf("%d were recorded", admitted)
	}
}

func TestOnlyTheBeginningOfALargeRefusedCallIsKept(t *testing.T) {
	w := newWorld(t, `rules: [{name: no, deny: s.post}, {name: yes, allow: s.pay}]`)
	large := func(letter string) string {
		return `{"invoice":1,"memo":"` + strings.Repeat(letter, 2*call.MaxRefusedPayload) + `"}`
	}
	wantKept := func(c *call.Call, whole bool) {
		t.Helper()
		kept, err := w.Store.Request(c)
		must(t, err)
		if !bytes.Contains(kept, []byte(`"invoice":1`)) || len(kept) > call.MaxRefusedPayload != whole {
			t.Errorf("%d bytes are kept of a call that is %s", len(kept), c.State)
		}
	}
	wantKept(w.want(w.call("post", large("a")), "denied policy_denied"), false)
	wantKept(w.want(w.call("pay", large("a")), "succeeded"), true)
	wantKept(w.want(w.call("pay", large("b")), "denied duplicate"), false) // which only its transaction finds
}
