// Package notify tells people that something waits for them.
//
// The store queues a notice in the transaction that makes it true. Any gateway
// copies it to each channel (route.go), and the gateways take turns at each
// channel (deliver.go). No call ever waits for any of this. The only way back
// from a channel is a Slack button (slack_buttons.go).
package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/store"
)

const (
	// idleInterval covers a lost wake-up, and timers that stood still while a laptop slept.
	idleInterval = 30 * time.Second
	// watchInterval is how soon to look again while another process has a turn, or the store fails.
	watchInterval = 2 * time.Second
	// exitGrace is how long a delivery may delay the end of the process.
	exitGrace = time.Second
)

// Options are what a notifier is made of. Its process must have enlisted with the store.
type Options struct {
	Approvals approval.Service
	Serving   bool          // under `serve`, which alone takes Slack's button presses
	Inbox     func() string // where gateways serve the web inbox, or ""
	Warn      func(string)  // takes failures, which hold no secrets
}

type notifier struct {
	Options
	store   *store.Store
	desktop *desktop // nil if this process has none
	workers sync.WaitGroup

	// The rest belongs to run.
	slackApp  config.SlackApp
	stopSlack context.CancelFunc
	checked   string // the revision whose channels have been looked at
}

// Start delivers notices until stop is called.
func Start(options Options) (stop func()) {
	n := &notifier{Options: options, store: options.Approvals.Store, stopSlack: func() {}}
	ctx, cancel := context.WithCancel(context.Background())
	n.workers.Go(func() { n.run(ctx) })
	return func() {
		cancel()
		n.workers.Wait()
	}
}

func (n *notifier) run(ctx context.Context) {
	sending, abort := context.WithCancel(context.Background())
	n.desktop, _ = findDesktop()
	var warned string
	for ctx.Err() == nil {
		changed := n.store.Changed()
		sleep, err := n.startDue(ctx, sending)
		if problem := fmt.Sprint(err); problem != warned {
			warned = problem
			if err != nil {
				n.Warn("notifications are held up: " + problem)
			}
		}
		select {
		case <-changed:
		case <-time.After(sleep):
		case <-ctx.Done():
		}
	}
	time.AfterFunc(exitGrace, abort)
}

// startDue starts whatever is due, and returns how long to sleep unless the store changes.
func (n *notifier) startDue(ctx, sending context.Context) (sleep time.Duration, err error) {
	snapshot, err := n.Approvals.Authority.Current()
	if err != nil {
		return idleInterval, nil // the gate says why nothing is in force
	}
	settings := snapshot.File.Notify
	if n.Serving && n.checked != snapshot.Revision { // or a missing secret would first show when a call waits
		n.checked = snapshot.Revision
		for name, entry := range settings.Channels {
			if err := unusable(settings, entry); err != nil {
				n.Warn(fmt.Sprintf("this gateway cannot notify %s: %v", name, err))
			}
		}
	}
	n.followSlack(ctx, settings.Slack)
	err = n.route(settings)

	sleep = idleInterval
	var desktop *desktop
	if desktopIsOn(settings, n.Serving) {
		desktop = n.desktop
	}
	for _, ch := range channels(settings, desktop) {
		wait, tendErr := n.deliverIfDue(sending, ch)
		sleep, err = min(sleep, wait), cmp.Or(err, tendErr)
	}
	if err != nil {
		sleep = watchInterval
	}
	if errors.Is(err, store.ErrUnavailable) {
		err = nil // every refusal says so already
	}
	return sleep, err
}

// deliverIfDue starts a turn at ch if one is due, and otherwise returns how far off that is.
func (n *notifier) deliverIfDue(sending context.Context, ch channel) (wait time.Duration, err error) {
	due, err := n.store.NextNotice(ch.name)
	if err != nil || due.IsZero() {
		return idleInterval, err
	}
	state, err := n.store.ChannelState(n.store.Reader, ch.name)
	if err != nil {
		return idleInterval, err
	}
	now := call.Now()
	wait = max(due.Sub(now), state.Until.Sub(now))
	if wait > 0 {
		if state.Owner != "" {
			wait = min(wait, watchInterval) // nothing announces that a process has died
		}
		return wait, nil
	}
	t, err := n.takeTurn(ch)
	if err == nil && len(t.notices) > 0 {
		n.workers.Go(func() { t.deliver(sending) })
	}
	return watchInterval, err
}
