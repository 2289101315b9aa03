package gate

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store"
)

// This is what a process finds that was suspended while it committed a claim.
func TestClaimDoesNotLeaveAfterAFreezeBesideTheStore(t *testing.T) {
	w := newWorld(t, allowAll)
	freeze := authority.Freeze{Agent: "agent", Since: call.Now()}
	leave := func() { _ = authority.FreezeAside(w.Store.Asides(), freeze, errors.New("it is held")) }
	var once sync.Once
	w.Store.Observe(store.Observer{Committed: func(time.Duration, error) {}, Moved: func(c *call.Call) {
		if c.State == call.Sending {
			once.Do(leave)
		}
	}})
	c := w.want(w.call("post", `{}`), "not_sent frozen")
	w.wantEvents(c.ID, "sending not_sent")
	w.wantMade()

	// Taking the file away lifts nothing, and putting it back does not undo an unfreeze.
	notes, err := w.Store.Asides().List()
	must(t, err)
	for _, note := range notes {
		w.Store.Asides().Remove(note.Name)
	}
	w.want(w.call("post", `{"n":2}`), "denied frozen")
	must(t, w.Authority.Unfreeze(dana, []authority.Freeze{freeze}))
	leave()
	_, err = w.Authority.Refresh()
	must(t, err)
	w.want(w.call("post", `{"n":3}`), "succeeded")
	w.wantMade(`post {"n":3}`)
}
