package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/ui/inbox"
)

// The values of --inbox that are not addresses.
const inboxOff, inboxAuto = "off", "auto"

// inboxFlags say where a gateway serves the web inbox.
type inboxFlags struct{ inbox.Endpoint }

func addInboxFlags(command *cobra.Command, byDefault string) *inboxFlags {
	f := new(inboxFlags)
	command.Flags().StringVar(&f.Address, "inbox", cmp.Or(os.Getenv("WRITEHOLD_INBOX"), byDefault),
		"serve the web inbox at this `address`: HOST:PORT, off, or auto for the store's own port on localhost")
	command.Flags().StringVar(&f.Origin, "inbox-url", os.Getenv("WRITEHOLD_INBOX_URL"), "the https `URL` at which a proxy offers the inbox")
	return f
}

func (f *inboxFlags) check() error {
	place := f.Endpoint
	switch f.Address {
	case inboxOff:
		return nil
	case inboxAuto:
		place.Address = "localhost:0"
	}
	if err := place.Check(); err != nil {
		return usageError("--inbox: " + err.Error())
	}
	f.Origin = place.Origin
	return nil
}

// serveInbox serves the inbox beside a gateway until stop is called. Gateways
// that share a machine take turns; otherwise the address has to be free now.
func (a *app) serveInbox(ctx context.Context, f *inboxFlags, inTurns bool) (stop func(), err error) {
	if _, unusable := a.authority.Current(); f.Address == inboxOff || unusable != nil {
		return func() {}, nil
	}
	place := f.Endpoint
	if place.Address == inboxAuto {
		place.Address = inbox.Home(a.store).Address
	}
	serve := func(ctx context.Context) { inbox.TakeTurn(ctx, a.approvals(), place, a.warn) }
	if !inTurns {
		site, err := inbox.Listen(place)
		if err != nil {
			return nil, fmt.Errorf("%w; choose another address with --inbox", err)
		}
		a.warn("the inbox is at " + site.Origin)
		serve = func(ctx context.Context) { inbox.Host(ctx, a.approvals(), site, a.warn) }
	}
	return background(ctx, serve), nil
}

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
	signer, err := signing.unlockAfresh()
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
	defer background(ctx, func(ctx context.Context) { site.Serve(ctx, inbox.NewUnlocked(a.approvals(), site.Origin, key)) })()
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
