package cli

import (
	"fmt"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/setup"
)

const afterLostEnd = "All acts are frozen. Ask the servers what ran, and repeat any change of policy that is missing. " +
	"Then an admin runs `writehold unfreeze`."

// reportLostEnds fails while the store is frozen for a lost end, and afterwards still mentions it.
func (a *app) reportLostEnds(inForce *authority.Snapshot) error {
	ends, err := inForce.LostEnds(a.store.Reader)
	for _, end := range ends {
		if end.Frozen {
			return fmt.Errorf("the records that remain are sound, but %s. %s", end.Reason, afterLostEnd)
		}
		a.say("On the record: %s.", escape.Line(end.Reason))
	}
	return err
}

func (a *app) lostEndFindings(inForce *authority.Snapshot) (findings []setup.Finding, err error) {
	ends, err := inForce.LostEnds(a.store.Reader)
	for _, end := range ends {
		if end.Frozen {
			findings = append(findings, setup.Finding{Kind: "lost_end", Problem: true, Message: end.Reason, Fix: afterLostEnd})
		}
	}
	return findings, err
}
