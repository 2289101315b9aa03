package store

import (
	"testing"
	"time"

	"github.com/writehold/writehold/internal/call"
)

func TestARunOnHTTPEndsWhenIdleAndLaterIfLabelled(t *testing.T) {
	s, now := openTest(t, t.TempDir()), call.Now()
	after := func(idle time.Duration, agent string) (id string) {
		now = now.Add(idle)
		must(t, s.Update(func(tx *Tx) (err error) {
			tx.Now = now
			id, err = tx.ContinueRun(call.Requester{Agent: agent})
			return err
		}))
		return id
	}
	first := after(0, "one")
	later, laterStill := after(RunIdle, "one"), after(RunIdle, "one")
	if later != first || laterStill != first || after(0, "two") == first {
		t.Fatal("a run is one busy requester's")
	}
	second := after(RunIdle+time.Second, "one")
	if second == first {
		t.Fatal("the run outlasted its idleness")
	}
	must(t, s.Update(func(tx *Tx) error { return tx.Label(call.Origin{RunID: second}, call.Labels{{Label: call.Untrusted}}) }))
	if after(LabelledRunIdle, "one") != second || after(LabelledRunIdle+time.Second, "one") == second {
		t.Error("a labelled run lasts for a day of silence")
	}
}

func TestAGatewayJoinsTheRunOfItsNearestKnownHost(t *testing.T) {
	s := openTest(t, t.TempDir())
	runOf := func(ancestors ...string) string {
		id, err := s.RunOfHost(ancestors)
		must(t, err)
		return id
	}
	host := runOf("host", "terminal")
	if runOf("python", "host", "terminal") != host || runOf("other host", "terminal") == host {
		t.Error("a run is one host's, with all below it")
	}
	if runOf("terminal") == host || runOf("host", "terminal") != host {
		t.Error("a host that became known later took over a run")
	}
}

func TestAConversationTakesItsLabelsToEachRunThatResumesIt(t *testing.T) {
	s := openTest(t, t.TempDir())
	// move has a run read something, hears of a conversation there, and returns how many labels the run has.
	move := func(agent, conversation, run string, read ...call.RunLabel) int {
		to := call.Origin{Requester: call.Requester{Agent: agent}, RunID: run, Host: call.Host{Conversation: conversation}}
		must(t, s.Update(func(tx *Tx) error { return tx.Label(to, read) }))
		must(t, s.Update(func(tx *Tx) error { return tx.MoveConversation(to) }))
		labels, err := s.Labels(run)
		must(t, err)
		return len(labels)
	}
	move("a", "talk", "first", call.RunLabel{Label: call.Untrusted})
	if move("a", "talk", "second", call.RunLabel{Label: call.Private}) != 2 || move("a", "talk", "third") != 2 {
		t.Error("a resumed conversation lost a label")
	}
	if move("a", "other talk", "fourth") != 0 || move("b", "talk", "fifth") != 0 {
		t.Error("labels went to another conversation, or to another requester's")
	}
}
