package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/server"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/ui/inbox"
	"github.com/writehold/writehold/internal/ui/terminal"
	"github.com/writehold/writehold/internal/ui/tui"
)

// listedItems is how much of the queue the terminal lists. The rest moves up as that is decided.
const listedItems = 200

func (a *app) inboxCommand(command *cobra.Command) runFunc {
	signing := a.signing(command)
	command.Flags().MarkHidden("yes") // the inbox always asks
	lockAfter := command.Flags().Duration("lock-after", 10*time.Minute,
		"ask for the passphrase again after this `time` without use")
	web := command.Flags().Bool("web", false,
		"open the inbox in your browser, and sign with your key, so that you need no passkey")
	noBrowser := command.Flags().Bool("no-browser", false, "with --web, print the address and open no browser")
	keepCode := command.Flags().Bool("keep-code", false,
		"with --web, let the first code sign in every tab, for the demo")
	command.Flags().MarkHidden("keep-code")
	return func(ctx context.Context, _ []string) error {
		if *lockAfter <= 0 {
			return usageError("--lock-after must be above zero, as in --lock-after 5m")
		}
		if _, err := a.inForce(ctx); err != nil {
			return err
		}
		if *web {
			return a.webInbox(ctx, signing, webOptions{lockAfter: *lockAfter, openBrowser: !*noBrowser, keepCode: *keepCode})
		}
		return a.terminalInbox(ctx, signing, *lockAfter)
	}
}

func (a *app) terminalInbox(ctx context.Context, signing *signing, lockAfter time.Duration) error {
	a.store.Watch()
	var known approval.Descriptions
	rows := func() ([]tui.Row, int, error) { return a.inboxRows(&known) }
	options := tui.Options{Queue: rows, Changed: a.store.Changed, Unlock: signing.unlockAnyKey, LockAfter: lockAfter}
	options.Warning = a.queueWarning
	err := tui.Run(ctx, options)
	if errors.Is(err, terminal.ErrNone) {
		return fmt.Errorf("%w; without one, use `writehold pending` and `writehold approve`", err)
	}
	return err
}

// queueWarning says what is frozen or observed, since an empty queue would pass for all being well.
func (a *app) queueWarning() string {
	snapshot, err := a.authority.Refresh()
	if err != nil {
		return "" // reading the queue says why
	}
	return strings.TrimSpace(approval.FreezesText(snapshot) + " " + snapshot.Observing().String())
}

func (a *app) inboxRows(known *approval.Descriptions) (rows []tui.Row, total int, err error) {
	a.store.Sweep() // no gateway may be running; if this fails, so will deciding, and that is reported
	queue, err := a.approvals().Queue(0, listedItems)
	if err != nil {
		return nil, 0, err
	}
	for _, item := range queue.Items {
		if item.Call != nil {
			a.approvals().Describe(known, item.Call)
		}
		rows = append(rows, a.inboxRow(item))
	}
	grants, err := a.grants().List()
	grants = slices.DeleteFunc(grants, func(g *grant.View) bool { return g.State != grant.Unsigned })
	for _, g := range grants {
		rows = append(rows, tui.Row{
			Key: g.ID, Status: "grant", Cells: []string{g.ID[:6], g.Server + "." + g.Tool, g.Agent, until(g.ExpiresAt), g.Brief()},
			Open: func(int) (tui.Page, error) { return a.grantPage(g), nil },
		})
	}
	return rows, queue.Total + len(grants), err
}

func (a *app) inboxRow(item approval.Item) tui.Row {
	row := tui.Row{Key: item.Key}
	switch c, d, l := item.Call, item.Definitions, item.Launch; {
	case c != nil:
		left := ""
		if c.State.Waiting() {
			left = until(c.Deadline())
		}
		row.Status, row.Cells = string(c.State), []string{c.ID[:6], c.Server + "." + c.Tool, c.Agent, left, escape.Summary(c.AboutWithRisk())}
		row.Open = func(width int) (tui.Page, error) { return a.callPage(c.ID, width) }
	case d != nil:
		row.Status, row.Cells = "changed", []string{"", d.Server, "", "", phrase.Count(len(d.Tools), "definition") + " to review"}
		row.Open = func(width int) (tui.Page, error) { return a.definitionsPage(d, width) }
	default:
		row.Status, row.Cells = "untrusted", []string{"", l.Server, "", "", l.Shape.String()}
		if l.Failure != "" {
			row.Status = "failed"
		}
		row.Open = func(width int) (tui.Page, error) { return a.launchPage(l, width), nil }
	}
	return row
}

// A pane takes what a command would print, so that the inbox shows the very same.
type pane struct {
	strings.Builder
	width int
}

func (a *app) printed(width int, print func(*app)) string {
	p, into := &pane{width: width}, *a
	into.out = p
	print(&into)
	return p.String()
}

// inboxAddress returns where gateways serve the inbox, or will.
func (a *app) inboxAddress() string {
	return cmp.Or(inbox.Address(a.store), inbox.Home(a.store).Origin)
}

// sweepInterval is how often `inbox --web` ends overdue calls, as no gateway may be running.
const sweepInterval = 2 * time.Second

// webOptions are the flags of `inbox --web`.
type webOptions struct {
	lockAfter             time.Duration
	openBrowser, keepCode bool
}

// inboxGate opens the gate for the page's undos. People may decide on a store
// that was made with --trust-config without that flag, but nothing may be sent so.
func (a *app) inboxGate(ctx context.Context) (_ *gate.Gate, stop func(), err error) {
	snapshot, err := a.inForce(ctx)
	if err != nil {
		return nil, nil, err
	}
	options := a.undoOptions()
	options.SendsNoUndos = snapshot.RequireKind(a.trustConfig) != nil
	options.Open = func(context.Context) (*store.Store, *authority.Authority, error) { return a.store, a.authority, nil }
	return server.OpenUndo(ctx, options, !options.SendsNoUndos)
}

// webInbox serves a page that signs with a key unlocked here, until it is locked.
func (a *app) webInbox(ctx context.Context, signing *signing, options webOptions) error {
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
	ctx, cancel := server.UntilSignal(ctx)
	defer cancel()
	g, stop, err := a.inboxGate(ctx)
	if err != nil {
		return err
	}
	defer stop()
	a.say("Open %s and type the code. The page signs as %s until Ctrl-C, or %s without use.",
		site.Origin, signer.Approver, until(call.Now().Add(options.lockAfter)))
	heading := ""
	key := inbox.Unlock(signer.Approver, signer.Key.(signature.Key), options.lockAfter, func(code string) {
		a.say("%s\n  Code: %s", heading, code)
		heading = "\nA browser signed in. If it was not yours, press Ctrl-C. For another tab, or after a reload:\n"
	})
	key.KeepsCode = options.keepCode
	defer key.Forget()
	defer server.Background(ctx, func(ctx context.Context) { site.Serve(ctx, inbox.NewUnlocked(g, site.Origin, key)) })()
	if options.openBrowser {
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
