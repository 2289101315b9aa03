package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/slack-go/slack"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/store"
)

// A channel is one place that messages go to. Its secrets are read for each
// message, so that they can be rotated while writehold runs.
type channel struct {
	name string
	// pace is the least time between messages; what comes in between shares one. 0 sends each by itself.
	pace    time.Duration
	buttons bool
	// rewrites says that it keeps its messages up to date, which notifies nobody.
	rewrites bool
	// send returns a name for the message if it can rewrite it later.
	send func(context.Context, *message) (posted string, err error)
}

// channels returns the desktop, unless it is nil, and then the policy's channels by name.
func channels(settings config.Notify, d *desktop) (all []channel) {
	if d != nil {
		all = append(all, channel{name: config.DesktopChannel, pace: desktopPace, send: d.send})
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Channels)) {
		switch entry := settings.Channels[name]; {
		case entry.Webhook != "":
			all = append(all, channel{name: name, send: webhook(entry).send})
		case entry.Ntfy != "":
			all = append(all, channel{name: name, pace: ntfyPace, send: ntfy(entry).send})
		default:
			send := slackChannel{settings.Slack, entry.Slack}.send
			all = append(all, channel{name: name, buttons: settings.Slack.AppToken != "", rewrites: true, send: send})
		}
	}
	return all
}

// unusable returns why this process could not send to a channel, as far as that is known without trying.
func unusable(settings config.Notify, entry config.Channel) (err error) {
	switch {
	case entry.Webhook != "":
		_, _, err = webhook(entry).expand()
	case entry.Ntfy != "":
		_, _, err = ntfy(entry).expand()
	default:
		_, err = slackClient(settings.Slack)
	}
	return withoutURL(err)
}

// Names returns the channels that the settings could deliver to.
func Names(settings config.Notify) (names []string) {
	if desktopIsOn(settings, false) {
		names = append(names, config.DesktopChannel)
	}
	return append(names, slices.Sorted(maps.Keys(settings.Channels))...)
}

// Test sends a test message straight to the named channel.
func Test(ctx context.Context, settings config.Notify, name string) (err error) {
	var d *desktop
	if name == config.DesktopChannel {
		d, err = findDesktop()
		if err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if settings.Channels[name].Slack != "" {
		if err := checkSlack(ctx, settings.Slack); err != nil {
			return withoutURL(err)
		}
	}
	for _, ch := range channels(settings, d) {
		if ch.name == name {
			_, err := ch.send(ctx, testMessage(settings.InboxURL))
			return withoutURL(err)
		}
	}
	return fmt.Errorf("the policy in force has no such channel; %s", config.DidYouMean(name, Names(settings), "add it under notify.channels, and run `writehold apply`"))
}

// client follows no redirect, which would take a secret to an address that nobody signed for.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error {
	return errors.New("it answered with a redirect, which is not followed; give the final address")
}}

// A refusal is an HTTP answer other than success. The body is left out, since it may echo a secret.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r refusal) Error() string {
	return fmt.Sprintf("it answered HTTP %d %s", r.status, http.StatusText(r.status))
}

func post(ctx context.Context, to *url.URL, header http.Header, body []byte) error {
	header.Set("Content-Type", cmp.Or(header.Get("Content-Type"), "application/json"))
	header.Set("User-Agent", "writehold")
	response, err := web.Do(ctx, client, http.MethodPost, to.String(), header, body)
	if err != nil {
		return err
	}
	response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return refusal{response.StatusCode, time.Duration(seconds) * time.Second}
}

// retryAfter returns how long a channel asked to be left alone.
func retryAfter(err error) time.Duration {
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return limited.RetryAfter
	}
	refused, _ := errors.AsType[refusal](err)
	return refused.retryAfter
}

func expandURL(text string) (*url.URL, error) {
	expanded, expandErr := config.Expand(text)
	u, err := config.WebURL(expanded)
	return u, cmp.Or(expandErr, err)
}

// withoutURL makes an error fit for a log: a URL may hold a secret.
func withoutURL(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it did not answer within %s", sendTimeout)
	}
	return web.WithoutURL(err)
}

// A Status is how delivery to one channel is going.
type Status struct {
	Name        string    `json:"name"`
	Undelivered int       `json:"undelivered"`
	Failures    int       `json:"failures"` // in a row
	Problem     string    `json:"problem,omitzero"`
	TriedAt     time.Time `json:"tried_at,omitzero"`
}

func (s Status) String() string {
	text := "ok"
	if s.Problem != "" {
		text = fmt.Sprintf("failing, last tried %s: %s", phrase.Time(s.TriedAt), s.Problem)
	} else if s.TriedAt.IsZero() {
		text = "not tried yet"
	}
	if s.Undelivered > 0 {
		text += fmt.Sprintf(" (%d undelivered)", s.Undelivered)
	}
	return s.Name + ": " + text
}

// Statuses returns the status of each of the policy's channels, and of the
// desktop and Slack's buttons once some process has tried them.
func Statuses(s *store.Store, settings config.Notify) (statuses []Status, err error) {
	names := Names(settings)
	if settings.Slack.AppToken != "" {
		names = append(names, config.SlackButtons)
	}
	for _, name := range names {
		state, stateErr := s.ChannelState(s.Reader, name)
		undelivered, countErr := s.Undelivered(name, call.Now())
		if err := cmp.Or(stateErr, countErr); err != nil {
			return nil, err
		}
		if _, listed := settings.Channels[name]; listed || !state.TriedAt.IsZero() {
			statuses = append(statuses, Status{name, undelivered, state.Failures, state.Problem, state.TriedAt})
		}
	}
	return statuses, nil
}
