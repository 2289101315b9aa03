package config

import (
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/call"
)

var escalationShape = object(func(k *keys, e *call.Escalation) {
	field(k, "after", "How long a call waits before they are added. It must be shorter than `expires`.",
		duration, (*Duration)(&e.After))
	field(k, "approvers", "The names and groups of those who may then approve too. `operator` is not allowed here.",
		filled(textSet), &e.Approvers)
}).requiring("after", "approvers")

// checkEscalation checks the escalation written at path, if any. Whole is that approval once it has inherited.
func (c *checker) checkEscalation(path []string, written, whole Approval) {
	e := written.Escalate
	path = below(path, "escalate")
	switch {
	case e.Approvers == nil || !c.checkKnown(path, e.Approvers) || c.damaged:
	case slices.Contains(e.Approvers, Operator):
		c.fail(below(path, "approvers"), "an escalation cannot let the person for whom an agent acts approve its call",
			"remove operator")
	case len(whole.Approvers) == 0:
		c.fail(path, "every approver may answer from the start, so this adds nobody",
			"name those who are asked first, under approvers:")
	case Duration(e.After) >= whole.Expires:
		c.fail(below(path, "after"), fmt.Sprintf("the call expires after %s, before anybody is added", whole.Expires),
			"shorten after, or lengthen expires")
	}
}
