package notify

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/backoff"
	"github.com/writehold/writehold/internal/store"
)

// followSlack keeps one connection open for the app that the policy names.
func (n *notifier) followSlack(ctx context.Context, app config.SlackApp) {
	if !n.Serving || app == n.slackApp {
		return
	}
	n.stopSlack()
	ctx, n.stopSlack = context.WithCancel(ctx)
	n.slackApp = app
	if app.AppToken == "" {
		return
	}
	n.workers.Go(func() {
		for s := (socket{notifier: n, app: app}); ctx.Err() == nil; {
			if err := s.listen(ctx); ctx.Err() == nil {
				s.report(err)
			}
			backoff.Sleep(ctx, backoff.Doubled(time.Second, s.failures, maxChannelRest))
		}
	})
}

// A socket takes button presses. Slack gives each to one of an app's
// connections, and any replica can act on it.
type socket struct {
	*notifier
	app      config.SlackApp
	failures int // in a row
}

// listen returns when the library has given up reconnecting.
func (s *socket) listen(ctx context.Context) error {
	api, err := socketClient(s.app)
	if err != nil {
		return err
	}
	var presses sync.WaitGroup
	defer presses.Wait()
	connection, ended := socketmode.New(api), make(chan error, 1)
	go func() { ended <- connection.RunContext(ctx) }()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-ended:
			return err
		case event := <-connection.Events:
			switch data := event.Data.(type) {
			case *socketmode.ConnectedEvent:
				s.report(nil)
			case *slack.ConnectionErrorEvent:
				s.report(data.ErrorObj)
			case slack.InteractionCallback:
				presses.Go(func() {
					ctx, cancel := context.WithTimeout(ctx, sendTimeout)
					defer cancel()
					// Slack sends again what is not acknowledged, and a second press changes nothing.
					p := press{s.notifier, api, data, func(answer any) { connection.AckCtx(ctx, event.Request.EnvelopeID, answer) }}
					if err := p.handle(ctx); err != nil && !errors.Is(err, context.Canceled) {
						s.Warn(fmt.Sprintf("cannot answer a Slack user: %v", withoutURL(err)))
					}
				})
			}
		}
	}
}

// report puts the connection's state where `status` finds it.
func (s *socket) report(err error) {
	var state store.ChannelState
	if err != nil {
		state.Failures, state.Problem = s.failures+1, withoutURL(err).Error()
	}
	s.failures = state.Failures
	if s.failures == 1 {
		s.Warn("Slack's buttons do not work, and writehold will connect again: " + state.Problem)
	}
	s.store.Later(func(tx *store.Tx) error {
		state.TriedAt = tx.Now
		return tx.PutChannelState(config.SlackButtons, state)
	})
}
