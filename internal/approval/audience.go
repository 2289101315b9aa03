package approval

import (
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
)

// demandsOnRecord returns the demands that a call was held under or, if it was
// never held, that of its server. It needs no payload.
func demandsOnRecord(snapshot *authority.Snapshot, c *call.Call) []call.Demand {
	if len(c.Demands) > 0 {
		return c.Demands
	}
	file := snapshot.File
	if removal := snapshot.Removed(c.Server, c.Revision); removal != nil {
		file = removal.File
	}
	return []call.Demand{call.Demand(file.ApprovalFor(c.Server, config.Approval{}).Demand)}
}

// demandsBefore returns the call's demands as they were just before its server left the policy.
func (k *Case) demandsBefore(removal *authority.Removal) []call.Demand {
	if last, err := removal.Policy(); err == nil {
		if decision := last.Tool(k.Call.Server, k.Call.Tool).Decide(k.Facts); decision.Verdict == call.Ask {
			return Demands(decision)
		}
	}
	return demandsOnRecord(k.Snapshot, k.Call)
}
