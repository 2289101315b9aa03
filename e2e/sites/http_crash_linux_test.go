package sites

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

// A gateway is harmed at each step of holding a request and of sending it. Its agent then
// repeats the command through another, and a person approves whatever waits for the first time.
func TestCrashesAtEachStepOfAHeldRequest(t *testing.T) {
	step := func(op harness.Op, nth int, late bool) harness.Step {
		return harness.Step{Op: op, Nth: nth, Late: late}
	}
	for _, c := range []struct {
		approved bool
		harness.Fault
	}{
		{false, harness.Fault{Harm: harness.Kill, At: step(harness.Write, 1, false)}},
		{false, harness.Fault{Harm: harness.PowerCut, At: step(harness.Sync, 1, false)}},
		{false, harness.Fault{Harm: harness.OneError, At: step(harness.Sync, 1, false)}},
		{true, harness.Fault{Harm: harness.Kill, At: step(harness.Write, 1, false)}},
		{true, harness.Fault{Harm: harness.FullDisk, At: step(harness.Write, 3, false)}},
		{true, harness.Fault{Harm: harness.Kill, At: step(harness.Sync, 2, false)}},
		{true, harness.Fault{Harm: harness.OneError, At: step(harness.Sync, 2, false)}},
		{true, harness.Fault{Harm: harness.PowerCut, At: step(harness.Arrival, 1, false)}},
		{true, harness.Fault{Harm: harness.Kill, At: step(harness.Write, 1, true)}},
		{true, harness.Fault{Harm: harness.Kill, At: step(harness.Sync, 1, true)}},
	} {
		t.Run(fmt.Sprint(c.approved, " ", c.Harm, " at ", c.At), func(t *testing.T) {
			var victim atomic.Pointer[harness.Mortal]
			s := shopWorld(t, func(http.ResponseWriter, *http.Request) {
				if m := victim.Load(); m != nil {
					m.Step(harness.Arrival)
				}
			}, "", "")
			s.NeedsSQLite()
			pay := func(p *harness.Proxy) harness.SiteAnswer { return p.Do("POST", shopURL+"/pay", "once") }
			if c.approved {
				first := s.ServeProxy()
				s.As("dana", "approve", pay(first).Held()).OK()
				first.Kill()
			}
			m, proxy := s.MortalProxy(c.Fault)
			victim.Store(m)
			heard := pay(proxy).Status == http.StatusOK
			harness.Eventually(t, "the fault", m.Hit)
			victim.Store(nil)
			m.Kill()
			m.Finish()
			if !c.approved {
				s.site.Want("POST", 0)
			}

			next := s.ServeProxy()
			answer := pay(next)
			if answer.Header.Get("Writehold-Code") == "approval_pending" && !heard && len(s.site.Received()) == 0 {
				s.As("dana", "approve", answer.Held()).OK()
				answer = pay(next)
			}
			sent := len(s.site.Received())
			var events []string
			for _, r := range s.Records() {
				events = append(events, r.Event)
			}
			switch {
			case sent > 1, sent == 1 && !slices.Contains(events, "sending"), sent == 0 && slices.Contains(events, "succeeded"):
				t.Errorf("it was sent %d times, and the record has %v", sent, events)
			case sent == 1 && (heard || answer.Status == http.StatusOK):
			case heard, !slices.Contains(events, "sending"), !strings.Contains(answer.Body, "outcome_uncertain"):
				t.Errorf("it was sent %d times, and its agent was told: %s", sent, answer.Body)
			}
			for _, r := range s.site.Received() {
				harness.Contains(t, r.Header.Get("Authorization")+" "+r.Body, shopWriteToken+" once")
			}
			s.CLI("audit", "verify").OK()
		})
	}
}
