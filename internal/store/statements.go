package store

import (
	"crypto/sha256"
	"fmt"

	"github.com/writehold/writehold/internal/authority/signature"
)

// A Decision is a stored signature over a statement about a call. Being stored
// gives it no force: whoever relies on it verifies it.
type Decision struct {
	Statement string
	signature.Signature
}

// Decisions returns what has been signed about a call.
func (r Reader) Decisions(callID string) ([]Decision, error) {
	return list(r, func(d *Decision) []any { return []any{&d.Approver, &d.Statement, &d.Armored} },
		`SELECT approver, statement, signature FROM decisions WHERE call_id = ? ORDER BY approver`, callID)
}

// PutDecision stores an approver's decision in place of any earlier one of theirs.
func (tx *Tx) PutDecision(callID string, d Decision) error {
	tx.Wake()
	return tx.exec(`INSERT INTO decisions (call_id, approver, statement, signature) VALUES (?, ?, ?, ?)
		ON CONFLICT (call_id, approver) DO UPDATE SET statement = excluded.statement, signature = excluded.signature`,
		callID, d.Approver, d.Statement, d.Armored)
}

// Epoch returns how many statements there are. While it stays the same, so do
// the policy, trust and pins.
func (s *Store) Epoch() (int64, error) {
	h, err := s.readHead()
	if err == nil {
		s.epochSeen.note(h)
	}
	return h.epoch, err
}

// Epoch is Store.Epoch with this transaction's own statements.
func (tx *Tx) Epoch() (int64, error) { return tx.head.epoch, nil }

func statementLabel(epoch int64) string { return fmt.Sprintf("statement %d", epoch) }

// Statement returns the change of policy, trust or pins that began an epoch.
func (r Reader) Statement(epoch int64) ([]byte, error) {
	statement, err := r.sealed(statementLabel(epoch), `SELECT sealed FROM statements WHERE epoch = ?`, epoch)
	if err == nil && statement == nil {
		return nil, fmt.Errorf("the stored %s was removed", statementLabel(epoch))
	}
	return statement, err
}

// AppendStatement begins the next epoch. Statements are encrypted because a
// launch or a policy may hold a secret in spite of all advice.
func (tx *Tx) AppendStatement(statement []byte) error {
	tx.head.epoch++
	tx.Wake()
	return tx.exec(`INSERT INTO statements (epoch, sealed) VALUES (?, ?) ON CONFLICT (epoch) DO UPDATE SET sealed = excluded.sealed`,
		tx.head.epoch, tx.Key.Seal(statementLabel(tx.head.epoch), statement))
}

// Proposal returns the signatures collected on a statement that is not yet in force.
func (r Reader) Proposal(statement string) ([]signature.Signature, error) {
	return list(r, func(s *signature.Signature) []any { return []any{&s.Approver, &s.Armored} },
		`SELECT approver, signature FROM proposals WHERE statement = ? ORDER BY approver`, indexable(statement))
}

// Propose adds a signature to a statement that is not yet in force.
func (tx *Tx) Propose(statement string, s signature.Signature) error {
	return tx.exec(`INSERT INTO proposals (statement, approver, signature) VALUES (?, ?, ?)
		ON CONFLICT (statement, approver) DO UPDATE SET signature = excluded.signature`, indexable(statement), s.Approver, s.Armored)
}

// indexable stands in for text that is too long for an entry of a PostgreSQL index.
func indexable(text string) string {
	if len(escape(text)) <= 2000 {
		return text
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))
}

// DropDecision forgets one person's answer to a call, so that it never counts again. Its record stays.
func (tx *Tx) DropDecision(callID, approver string) error {
	return tx.exec(`DELETE FROM decisions WHERE call_id = ? AND approver = ?`, callID, approver)
}
