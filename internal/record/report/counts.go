package report

import (
	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
)

// Counts are of some calls. Each call is in exactly one count of each group, so a group adds up to the count above it.
type Counts struct {
	Calls int `json:"calls"`

	// The Calls by their verdict.
	Allowed  int `json:"allowed"`  // by a rule or by default
	Observed int `json:"observed"` // it would have asked by default
	Granted  int `json:"granted"`
	Denied   int `json:"denied"`
	Asked    int `json:"asked"`
	Unjudged int `json:"unjudged"` // it ran in the place of an intent that had been judged

	// The Asked by how their wait ended.
	Approved     int `json:"approved"` // and the approval was used, or still stands
	GrantedLater int `json:"granted_later"`
	Rejected     int `json:"rejected"`
	Withdrawn    int `json:"withdrawn"`
	Lapsed       int `json:"lapsed"` // expired or invalidated
	Waiting      int `json:"waiting"`

	// The Calls by their fate.
	Sent      int `json:"sent"`
	Uncertain int `json:"uncertain"`
	Unsent    int `json:"unsent"`
	Open      int `json:"open"`

	// The Sent by their outcome.
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
}

func (n *Counts) add(s *story) {
	n.Calls++
	*n.verdict(s)++
	if s.held {
		*n.answer(&s.latest)++
	}
	switch approval.FateOf(&s.latest) {
	case approval.FateDone:
		n.Sent, n.Succeeded = n.Sent+1, n.Succeeded+1
	case approval.FateFailed:
		n.Sent, n.Failed = n.Sent+1, n.Failed+1
	case approval.FateUnsent:
		n.Unsent++
	case approval.FateWaiting, approval.FateReady, approval.FateUnderway:
		n.Open++
	default:
		n.Uncertain++
	}
}

func (n *Counts) verdict(s *story) *int {
	switch {
	case s.held:
		return &n.Asked
	case s.judged.State == "":
		return &n.Unjudged
	case s.judged.State == call.Denied:
		return &n.Denied
	case s.judged.Grant != "":
		return &n.Granted
	case s.judged.Observed():
		return &n.Observed
	}
	return &n.Allowed
}

func (n *Counts) answer(c *call.Call) *int {
	switch {
	case c.State == call.Pending:
		return &n.Waiting
	case c.State == call.Rejected:
		return &n.Rejected
	case c.State == call.Withdrawn:
		return &n.Withdrawn
	case c.State == call.Expired, c.State == call.Invalidated:
		return &n.Lapsed
	case c.Grant != "":
		return &n.GrantedLater
	}
	return &n.Approved
}
