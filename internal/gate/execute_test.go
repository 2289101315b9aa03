package gate

import (
	"testing"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store"
)

func TestInACrowdARoutineWriteIsAnsweredBeforeItsOutcomeIsSynced(t *testing.T) {
	w := newWorld(t, allowAll)
	for !w.Store.Crowded() {
		defer w.Store.Expect()()
	}
	stalled, resume := make(chan struct{}), make(chan struct{})
	w.execute = func(d *Dispatch) Answer {
		w.wantEvents(d.Call.ID, "sending")
		w.Store.Later(func(*store.Tx) error { close(stalled); <-resume; return nil })
		<-stalled
		return ending(call.Succeeded)
	}
	result := w.call("post", `{}`)
	close(resume)
	c := w.want(result, "succeeded")
	result.Receipt(true)
	w.wantEvents(c.ID, "sending succeeded")

	w.execute = nil
	if again := w.call("post", `{}`); again.Call.ID == c.ID {
		t.Error("a repeat got a replay of the outcome that its requester had already heard")
	}
}

func TestInACrowdAnyOtherOutcomeIsSyncedFirst(t *testing.T) {
	w := newWorld(t, allowAll)
	for !w.Store.Crowded() {
		defer w.Store.Expect()()
	}
	for tool, state := range map[string]call.State{"post": call.Failed, "pay": call.Succeeded, "send": call.Succeeded} {
		w.execute = func(*Dispatch) Answer { return ending(state) }
		stored, err := w.Store.Call(w.call(tool, `{"id":1,"invoice":1}`).Call.ID)
		must(t, err)
		if stored.State != state {
			t.Errorf("%s was answered while the store had it as %s", tool, stored.State)
		}
	}
}
