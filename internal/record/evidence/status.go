package evidence

import (
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/ui/notify"
)

// Statuses says how sending to each receiver is going. Undelivered counts records.
func Statuses(s *store.Store, settings config.Evidence) (statuses []notify.Status, err error) {
	for _, r := range receivers(settings) {
		state, err := s.ChannelState(s.Reader, r.name)
		if err != nil {
			return nil, err
		}
		sent, err := s.Cursor(r.name)
		if err != nil {
			return nil, err
		}
		size, err := s.RecordCount()
		if err != nil {
			return nil, err
		}
		statuses = append(statuses, notify.Status{
			Name: r.name, Undelivered: int(max(0, size-sent)), Failures: state.Failures, Problem: state.Problem, TriedAt: state.TriedAt,
		})
	}
	return statuses, nil
}
