package notify

import (
	"fmt"
	"strings"

	"github.com/writehold/writehold/internal/approval/grant"
)

// describeGrant completes the message about a grant, or returns nil if it no longer waits for a signature.
func (n *notifier) describeGrant(m *message) (*message, error) {
	open, err := grant.Service(n.Approvals).List()
	for _, g := range open {
		if g.ID == m.Subject && g.State == grant.Unsigned {
			m.grant = g
			if m.link != "" {
				m.link += "/grants/" + g.ID
			}
			return m, nil
		}
	}
	return nil, err
}

// grantLines leave out the bounds, which quote arguments.
func grantLines(g *grant.View) []string {
	return []string{
		fmt.Sprintf("Grant %s to %s, for %s", g.ID, name(g.Agent), name(g.For)),
		fmt.Sprintf("Signed by %s. It waits for %s.",
			strings.Join(listed(g.Approvers, name), ", "), strings.Join(listed(g.Awaited(), name), " or ")),
		"Read and sign it with: writehold grant sign " + g.ID,
	}
}
