package overview

import (
	"testing"
	"time"

	"github.com/writehold/writehold/internal/fleet"
)

func TestOnlyALaptopThatIsReportingIsOK(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		gating  fleet.Gating
		unheard time.Duration
		want    Status
	}{
		{fleet.Gated, fleet.Heartbeat, OK},
		{fleet.Gated, time.Hour, Idle},
		{fleet.Gated, 25 * time.Hour, Silent},
		{fleet.Ungated, time.Hour, Problem},
		{fleet.OtherStore, 0, Problem},
		{"of a later release", 0, Problem},
	} {
		l := fleet.Laptop{HeardAt: now.Add(-c.unheard), ReportedAt: now.Add(-c.unheard)}
		l.Hooks = []fleet.Hook{{App: "codex", Gating: c.gating}}
		if got := view(l, "", now, DefaultSilence).Status; got != c.want {
			t.Errorf("%s, unheard for %s: got %s, want %s", c.gating, c.unheard, got, c.want)
		}
	}
	if got := view(fleet.Laptop{HeardAt: now, ReportedAt: now}, "", now, DefaultSilence).Status; got != Problem {
		t.Errorf("a laptop on which nothing goes through writehold is %s", got)
	}
}
