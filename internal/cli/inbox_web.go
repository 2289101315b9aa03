package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/server"
	"github.com/writehold/writehold/internal/ui/inbox"
)

// inboxAddress returns where gateways serve the inbox, or will.
func (a *app) inboxAddress() string {
	return cmp.Or(inbox.Address(a.store), inbox.Home(a.store).Origin)
}

// sweepInterval is how often `inbox --web` ends overdue calls, as no gateway may be running.
const sweepInterval = 2 * time.Second

// webInbox serves a page that signs with a key unlocked here, until it is locked.
func (a *app) webInbox(ctx context.Context, signing *signing, lockAfter time.Duration, openBrowser bool) error {
	if err := shieldMemory(); err != nil {
		a.warn(fmt.Sprintf("cannot keep debuggers from this process: %v", err))
	}
	signer, err := signing.unlockAnyKey()
	if err != nil {
		return err
	}
	site, err := inbox.Listen(inbox.Endpoint{Address: "localhost:0"})
	if err != nil {
		return err
	}
	ctx, cancel := untilSignal(ctx)
	defer cancel()
	a.store.Watch()
	a.say("Open %s and type the code. The page signs as %s until Ctrl-C, or %s without use.", site.Origin, signer.Approver, until(call.Now().Add(lockAfter)))
	heading := ""
	key := inbox.Unlock(signer.Approver, signer.Key.(signature.Key), lockAfter, func(code string) {
		a.say("%s\n  Code: %s", heading, code)
		heading = "\nA browser signed in. If it was not yours, press Ctrl-C. For another tab, or after a reload:\n"
	})
	defer key.Forget()
	defer server.Background(ctx, func(ctx context.Context) { site.Serve(ctx, inbox.NewUnlocked(a.approvals(), site.Origin, key)) })()
	if openBrowser {
		browse(site.Origin) // without the code: other processes can read a browser's arguments
	}
	for tick := time.Tick(sweepInterval); ctx.Err() == nil; {
		a.store.Sweep() // if this fails, so will deciding, and that is reported
		select {
		case <-tick:
		case <-ctx.Done():
		case <-key.Forgotten():
			cancel()
		}
	}
	a.say("\nThe key is locked.")
	return nil
}
