package receipt

import (
	"fmt"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/audit"
)

// delegationOf returns the id of the delegation under which a record's decision was signed, or "".
func delegationOf(e *audit.Entry) string {
	if e.Event != audit.Decision {
		return ""
	}
	signed, _ := wire.ParseObject([]byte(e.Statement))
	return signed.Text("delegation")
}

// noteDelegation takes what was signed about a delegation from the statement, and not from the record around it.
func (s *Signer) noteDelegation(e *audit.Entry) {
	signed, _ := wire.ParseObject([]byte(e.Statement))
	s.SignedAt, _ = time.Parse(time.RFC3339Nano, signed.Text("signed_at"))
	switch {
	case e.Event == audit.Decision:
		s.Delegation, s.For = signed.Text("delegation"), signed.Text("for")
	case e.Event == audit.Delegated && signed.Text("event") == audit.Delegated && signed.Text("from") == s.Approver:
		s.Delegation, s.Delegate = signed.Text("id"), signed.Text("to")
		s.Until, _ = time.Parse(time.RFC3339Nano, signed.Text("until"))
	}
}

// checkDelegates checks that each delegate's decision rests on its giver's signature, and was made in time.
func (v *Verified) checkDelegates() error {
	for _, s := range v.Signers {
		covers := func(given Signer) bool {
			return given.Delegate != "" && given.Delegation == s.Delegation && given.Approver == s.For &&
				given.Delegate == s.Approver && given.Seq < s.Seq && s.SignedAt.Before(given.Until)
		}
		if s.For != "" && !slices.ContainsFunc(v.Signers, covers) {
			problem := fmt.Sprintf("has %s decide for %s, and no delegation covers that", s.Approver, s.For)
			return &audit.Fault{Seq: s.Seq, Problem: problem}
		}
	}
	return nil
}
