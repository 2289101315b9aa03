package cli

import (
	"context"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/setup"
)

// reportWithin is how long a command about this machine waits for its company.
const reportWithin = 5 * time.Second

// reportBriefly tells the company how the hosts are set up, if this machine has one. These commands
// are all that still runs once the last hook is gone.
func (a *app) reportBriefly(ctx context.Context) {
	if a.store == nil || a.authority == nil && a.openAuthority(ctx, false) != nil {
		return // the command has said so, if it needs them
	}
	ctx, cancel := context.WithTimeout(ctx, reportWithin)
	defer cancel()
	a.tellCompany(ctx)
}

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
