package call_test

import (
	"testing"
	"time"

	"github.com/writehold/writehold/internal/call"
)

var states = []call.State{
	call.Denied, call.Pending, call.Rejected, call.Expired, call.Invalidated, call.Withdrawn, call.Approved,
	call.Sending, call.Succeeded, call.Failed, call.NotSent, call.Uncertain, call.Happened, call.NotHappened,
}

func TestNoPathSendsTwiceOrSkipsApproval(t *testing.T) {
	var walk func(path []call.State, sends int)
	walk = func(path []call.State, sends int) {
		last := path[len(path)-1]
		if last == call.Sending {
			sends++
			if path[len(path)-2] == call.Pending {
				t.Fatalf("%v sends without approval", path)
			}
		}
		if sends > 1 || len(path) > len(states) || last.Sent() && sends == 0 {
			t.Fatalf("%v sends %d times", path, sends)
		}
		for _, next := range states {
			if last.CanBecome(next) {
				walk(append(path, next), sends)
			}
		}
	}
	walk([]call.State{""}, 0)
}

func TestTwinRelations(t *testing.T) {
	now := call.Now()
	ago := func(d time.Duration) time.Time { return now.Add(-d) }
	finished := func(state call.State, changed, received time.Time, owner string) call.Call {
		return call.Call{State: state, Tracking: call.Tracking{ChangedAt: changed, ReceivedAt: received, Owner: owner}}
	}
	var never time.Time
	for name, test := range map[string]struct {
		twin       call.Call
		effects    call.Effects
		repeatable bool
		want       call.Relation
	}{
		"pending":                   {twin: call.Call{State: call.Pending}, repeatable: true, want: call.Joins},
		"being sent":                {twin: call.Call{State: call.Sending}, want: call.Joins},
		"being sent, repeatable":    {twin: call.Call{State: call.Sending}, repeatable: true, want: call.Unrelated},
		"rejected":                  {twin: call.Call{State: call.Rejected, ExpiresAt: now.Add(time.Second)}, want: call.Repeats},
		"rejected long ago":         {twin: call.Call{State: call.Rejected, ExpiresAt: now}, want: call.Unrelated},
		"rejected on other preview": {twin: call.Call{State: call.Rejected, ExpiresAt: now.Add(time.Second), PreviewDigest: "old"}, want: call.Unrelated},
		"not sent":                  {twin: call.Call{State: call.NotSent}, want: call.Unrelated},
		"void after a restore":      {twin: call.Call{State: call.Invalidated, Code: call.CodeRestored}, want: call.Doubles},
		"uncertain":                 {twin: call.Call{State: call.Uncertain}, want: call.Blocked},
		"uncertain, repeatable":     {twin: call.Call{State: call.Uncertain}, repeatable: true, want: call.Unrelated},
		"did not happen":            {twin: call.Call{State: call.NotHappened}, want: call.Doubles},
		"happened":                  {twin: finished(call.Happened, ago(time.Minute), never, ""), want: call.Repeats},
		"being handed over":         {twin: finished(call.Succeeded, now, never, "process"), want: call.Delivering},
		"missed":                    {twin: finished(call.Failed, ago(59*time.Minute), never, ""), want: call.Repeats},
		"missed long ago":           {twin: finished(call.Succeeded, ago(time.Hour), never, ""), want: call.Unrelated},
		"received":                  {twin: finished(call.Succeeded, ago(time.Second), ago(time.Second), ""), want: call.Unrelated},
		"received after the twin":   {twin: finished(call.Succeeded, now, now.Add(time.Millisecond), ""), want: call.Joins},
		"the clock was set back":    {twin: finished(call.Succeeded, now.Add(time.Hour), now.Add(time.Hour), ""), want: call.Doubles},
		"external, just now":        {twin: finished(call.Succeeded, ago(time.Minute), ago(time.Minute), ""), effects: call.Effects{call.External}, want: call.Doubles},
		"destructive, earlier":      {twin: finished(call.Succeeded, ago(call.DoubleWindow), ago(time.Minute), ""), effects: call.Effects{call.Destructive}, want: call.Unrelated},
	} {
		c := call.Call{RequestedAt: now, Effects: test.effects}
		if got := c.RelationTo(&test.twin, call.TwinTerms{Repeatable: test.repeatable, Replay: time.Hour}, now); got != test.want {
			t.Errorf("%s: got relation %d, want %d", name, got, test.want)
		}
	}
}

func TestReadIDsAscend(t *testing.T) {
	now := call.Now()
	for i := range 1000 {
		at := now.Add(time.Duration(i) * time.Microsecond)
		if first, second := call.NewReadID(at), call.NewReadID(at.Add(time.Microsecond)); first >= second {
			t.Fatalf("%s came before %s", first, second)
		}
	}
}
