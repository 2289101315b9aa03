package store

import (
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
)

// Grants are encrypted because their bounds may quote arguments.
func grantLabel(id string) string { return "grant " + id }

// PutGrant stores a grant under the id, agent, instance, tool and expiry of
// about. Being stored gives it no force: whoever relies on it verifies it.
func (tx *Tx) PutGrant(about *call.Call, grant []byte) error {
	tx.Wake()
	return tx.exec(`INSERT INTO grants (id, agent, instance, tool, expires_at, sealed) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT (id) DO UPDATE SET sealed = excluded.sealed`,
		about.ID, about.Agent, about.Instance, about.Tool, micros(about.ExpiresAt), tx.Key.Seal(grantLabel(about.ID), grant))
}

// NoticeGrant is the event of a grant that waits for more signatures. Its subject is the grant's id.
const NoticeGrant = "grant.waiting"

// NoticeUnsignedGrant queues a NoticeGrant.
func (tx *Tx) NoticeUnsignedGrant(id string) error { return tx.queueNotice(NoticeGrant, id) }

// DropGrant removes a grant that has ended. Its records stay.
func (tx *Tx) DropGrant(id string) error {
	tx.Wake()
	return tx.exec(`DELETE FROM grants WHERE id = ?`, id)
}

// Grant returns what PutGrant was given, or nil.
func (r Reader) Grant(id string) ([]byte, error) {
	return r.sealed(grantLabel(id), `SELECT sealed FROM grants WHERE id = ?`, id)
}

// GrantIsOpen reports whether a grant has neither been dropped nor expired.
func (r Reader) GrantIsOpen(id string, now time.Time) (bool, error) {
	n, err := value[int](r, `SELECT count(*) FROM grants WHERE id = ? AND expires_at > ?`, id, micros(now))
	return n > 0, err
}

// OpenGrants returns the grants that have not expired, those that expire soonest first.
func (r Reader) OpenGrants(now time.Time) ([][]byte, error) {
	return r.grants(`expires_at > ?`, micros(now))
}

// OpenGrantsFor is OpenGrants for c's agent, instance and tool.
func (r Reader) OpenGrantsFor(c *call.Call, now time.Time) ([][]byte, error) {
	return r.grants(`instance = ? AND tool = ? AND agent = ? AND expires_at > ?`, c.Instance, c.Tool, c.Agent, micros(now))
}

func (r Reader) grants(where string, args ...any) (grants [][]byte, err error) {
	rows, err := r.opened(grantLabel, `SELECT id, sealed FROM grants WHERE `+where+` ORDER BY expires_at, id`, args...)
	for _, row := range rows {
		grants = append(grants, row.Text)
	}
	return grants, err
}

// LatestRecord returns the last record that is filed under an id, or nil.
func (r Reader) LatestRecord(id string) (*audit.Entry, error) {
	lines, err := r.lines(`SELECT line FROM records WHERE seq = (SELECT max(seq + 0) FROM records WHERE call_id = ?)`, id)
	if err != nil || len(lines) == 0 {
		return nil, err
	}
	return audit.ParseEntry(lines[0])
}
