package notify

import (
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/store"
)

// A Status is how delivery to one channel is going.
type Status struct {
	Name        string    `json:"name"`
	Undelivered int       `json:"undelivered"`
	Failures    int       `json:"failures"` // in a row
	Problem     string    `json:"problem,omitzero"`
	TriedAt     time.Time `json:"tried_at,omitzero"`
}

// Statuses returns the status of each of the policy's channels, and of the
// desktop and Slack's buttons once some process has tried them.
func Statuses(s *store.Store, settings config.Notify) (statuses []Status, err error) {
	names := Names(settings)
	if settings.Slack.AppToken != "" {
		names = append(names, config.SlackButtons)
	}
	for _, name := range names {
		state, err := s.ChannelState(s.Reader, name)
		if err != nil {
			return nil, err
		}
		if _, listed := settings.Channels[name]; !listed && state.TriedAt.IsZero() {
			continue
		}
		undelivered, err := s.Undelivered(name, call.Now())
		if err != nil {
			return nil, err
		}
		statuses = append(statuses, Status{name, undelivered, state.Failures, state.Problem, state.TriedAt})
	}
	return statuses, nil
}
