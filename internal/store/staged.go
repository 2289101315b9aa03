package store

import (
	"fmt"

	"github.com/writehold/writehold/internal/call"
)

// stagedLabel ties staged arguments to their record: they open for no other
// requester, instance, definition, preview or expiry.
func stagedLabel(c *call.Call) string {
	return fmt.Sprintf("staged change %q", []string{
		c.ID, c.Agent, c.For, c.Instance, c.Tool, c.ToolDigest, c.PreviewDigest, fmt.Sprint(micros(c.ExpiresAt)),
	})
}

// SealStaged encrypts the arguments of a staged change.
func (r Reader) SealStaged(c *call.Call, arguments []byte) Detail {
	return Detail{sealed: r.Key.Seal(stagedLabel(c), arguments)}
}

// PutStaged keeps a staged change until it expires.
func (tx *Tx) PutStaged(c *call.Call, arguments Detail) error {
	return tx.exec(`INSERT INTO staged (id, waits_for, expires_at, sealed) VALUES (?, ?, ?, ?)`, c.ID, c.Agent, micros(c.ExpiresAt), arguments.sealed)
}

// Staged returns what SealStaged was given, or nil once it has been erased.
func (r Reader) Staged(c *call.Call) ([]byte, error) {
	return r.sealed(stagedLabel(c), `SELECT sealed FROM staged WHERE id = ?`, c.ID)
}

// StagedCount returns how many of an agent's changes wait to be submitted.
func (tx *Tx) StagedCount(agent string) (int, error) {
	return value[int](tx.Reader, `SELECT count(*) FROM staged WHERE waits_for = ? AND expires_at > ?`, agent, micros(tx.Now))
}

// StagedBytes returns the size of an agent's changes that have not expired, submitted or not.
func (tx *Tx) StagedBytes(agent string) (int64, error) {
	return value[int64](tx.Reader, `SELECT CAST(coalesce(sum(length(sealed)), 0) AS BIGINT) FROM staged
		WHERE waits_for IN (?, ?) AND expires_at > ? AND length(sealed) > ?`,
		agent, " "+agent, micros(tx.Now), smallDetail)
}

// MarkSubmitted stops a change from counting in StagedCount, by a space before its agent's name.
func (tx *Tx) MarkSubmitted(id string) error {
	return tx.exec(`UPDATE staged SET waits_for = ' ' || waits_for WHERE id = ? AND waits_for NOT LIKE ' %'`, id)
}
