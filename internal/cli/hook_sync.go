package cli

import (
	"context"
	"os"
	"os/exec"

	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/lib/backoff"
	"github.com/writehold/writehold/internal/server"
	"github.com/writehold/writehold/internal/store/statekey"
)

// A laptop with only hooks keeps in touch with its company too. The hook starts
// `writehold sync` and does not wait for it, so that no tool waits for the network.

// syncWhileHeld lets a freeze reach a call that waits for people, until stop is called.
func (r *hookRun) syncWhileHeld(ctx context.Context) (stop func()) {
	return server.Background(ctx, func(ctx context.Context) {
		for backoff.Sleep(ctx, fleet.Tick) {
			if fleet.Due(r.stateFlag, false, false) {
				r.startSync()
			}
		}
	})
}

// syncAfter follows an event, whose records must be in the store by then.
func (r *hookRun) syncAfter(joined bool) {
	event := r.event.Load()
	if event == nil || r.place.State == "" || server.Inside() {
		return
	}
	if fleet.Due(r.stateFlag, joined, event.Stage == hostdef.TurnEnd || event.Stage == hostdef.SessionEnd) {
		r.startSync()
	}
}

func (r *hookRun) startSync() {
	program, err := os.Executable()
	if err != nil {
		return
	}
	sync := exec.Command(program, "sync", "--background", "--config", r.configFlag, "--state", r.stateFlag)
	if r.keyFlag != "" {
		sync.Args = append(sync.Args, "--state-key", r.keyFlag)
	}
	sync.Env = append(os.Environ(), storeVariable+"="+r.storeURL, statekey.Variable+"="+r.keyText)
	sync.SysProcAttr = detached()
	if sync.Start() == nil { // if not, a later hook tries again
		go sync.Wait()
	}
}
