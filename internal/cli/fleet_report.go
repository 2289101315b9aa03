package cli

import (
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/setup"
)

// fleetReport returns what this machine tells its company of itself.
func (a *app) fleetReport(snapshot *authority.Snapshot) fleet.Report {
	report := fleet.Report{Findings: []fleet.Finding{{Kind: setup.Unreadable}}}
	if place, err := a.setupPaths(nil); err == nil {
		place.InForce = snapshot
		report = place.Report()
	}
	report.Version = ownVersion().Version
	return report
}
