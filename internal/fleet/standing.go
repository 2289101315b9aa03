package fleet

import (
	"cmp"
	"context"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/store"
)

// A Standing is a laptop's membership, as its owner is shown it.
type Standing struct {
	Gateway string `json:"gateway"`
	Laptop  string `json:"laptop"`
	Machine string `json:"machine"`
	Person  string `json:"person"`
	Left    bool   `json:"left,omitzero"` // and the company has yet to hear of it

	Baseline string                    `json:"baseline"`
	Rules    []string                  `json:"rules"`
	Limits   []string                  `json:"limits"`
	Freezes  []authority.CompanyFreeze `json:"freezes"`

	Contact `json:",embed"`
	Unsent  int64 `json:"unsent"`
}

// StandingOf returns nil for a machine that has no company.
func StandingOf(ctx context.Context, s *store.Store, snapshot *authority.Snapshot) (*Standing, error) {
	m := snapshot.LastFleet()
	if m == nil {
		return nil, nil
	}
	standing := &Standing{
		Gateway: m.Gateway, Laptop: m.Laptop, Machine: m.Machine, Person: m.Person, Left: m.Left,
		Baseline: m.Orders.Digest(), Freezes: m.Orders.Freezes, Contact: Member{Store: s}.Contact(ctx),
	}
	if m.Left && standing.Over {
		return nil, nil
	}
	baseline, err := config.DecodeFleet(m.Orders.Baseline)
	if err != nil {
		standing.Problem = cmp.Or(standing.Problem, err.Error())
	}
	for _, rule := range baseline.Rules {
		standing.Rules = append(standing.Rules, rule.Name)
	}
	for _, limit := range baseline.Limits {
		standing.Limits = append(standing.Limits, limit.Name)
	}
	size, err := s.RecordCount()
	standing.Unsent = max(0, size-standing.Sent)
	return standing, err
}
