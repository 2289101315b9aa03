package store

import (
	"testing"

	"github.com/writehold/writehold/internal/call"
)

func TestAForwardedCallKeepsItsRequestAndIsUncertainInTheEnd(t *testing.T) {
	for id, want := range map[string]call.State{"recent": call.Forwarded, "forgotten": call.Uncertain} {
		s := openTest(t, t.TempDir())
		c := claim(t, s, id)
		must(t, s.Update(func(tx *Tx) error { return tx.Keep(c, tx.SealRequest(c, []byte("{}"), 0)) }))
		must(t, s.Update(func(tx *Tx) error {
			if want == call.Uncertain {
				tx.Now = tx.Now.Add(-forwardedFor)
			}
			return tx.Finish(c, call.Outcome{State: call.Forwarded, Behind: "there"}, Detail{})
		}))
		must(t, s.Sweep())
		c, err := s.Call(id)
		must(t, err)
		request, err := s.Request(c)
		if err != nil || request == nil || c.State != want {
			t.Errorf("the %s call is %s, with the request %q (%v)", id, c.State, request, err)
		}
	}
}
