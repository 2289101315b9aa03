package store

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store/statekey"
)

// An archivedTile stands in for the records of one tile that have left the
// store. It is sealed, so that whoever can write only to the database cannot
// pass a removal off as one. It holds a bit for each record that has left, and
// then the hashes of all that the archives reach.
type archivedTile []byte

const (
	goneSize = tileSize / 8
	hashSize = 32
)

func (t archivedTile) records() int    { return max(0, len(t)-goneSize) / hashSize }
func (t archivedTile) gone(i int) bool { return i < t.records() && t[i/8]&(1<<(i%8)) != 0 }
func (t archivedTile) remove(i int)    { t[i/8] |= 1 << (i % 8) }
func (t archivedTile) hash(i int) string {
	return hex.EncodeToString(t[goneSize+i*hashSize:][:hashSize])
}

// The label chains a tile to the record before it, as a record's prev would.
func archivedLabel(after audit.Head) string {
	return fmt.Sprintf("archived tile after record %d, %s", after.Seq, after.Hash)
}

func (r Reader) archivedTile(after audit.Head) (archivedTile, error) {
	t, err := r.sealed(archivedLabel(after), `SELECT sealed FROM archived_tiles WHERE after_seq = ?`, after.Seq)
	if errors.Is(err, statekey.ErrSealBroken) {
		return nil, &audit.Fault{Seq: after.Seq + 1, Problem: "is marked as archived, but not by this store"}
	}
	return t, err
}

// archivedThrough returns how far archived tiles claim to reach. It only says where to look for them.
func (r Reader) archivedThrough() (int64, error) {
	return value[int64](r, `SELECT last_seq FROM archived_tiles ORDER BY after_seq DESC LIMIT 1`)
}

// walkArchived is walk for one tile, of which some records may have left.
func (r Reader) walkArchived(v *audit.Verifier, last int64, each step) error {
	last = min(last, v.Seq+tileSize)
	// The rows come first, so that one that leaves meanwhile is in the tile.
	rows := map[int64]*logRow{}
	if err := r.rows(v.Seq, last, func(row *logRow) error {
		rows[row.seq] = &logRow{row.seq, bytes.Clone(row.callID), bytes.Clone(row.line), bytes.Clone(row.signedHead)}
		return nil
	}); err != nil {
		return err
	}
	tile, err := r.archivedTile(v.Head)
	for i := 0; err == nil && v.Seq < last; i++ {
		switch row := rows[v.Seq+1]; {
		case row != nil:
			if h, intact := audit.HeadOf(row.line); intact && i < tile.records() && h.Hash != tile.hash(i) {
				return &audit.Fault{Seq: v.Seq + 1, Problem: "was rewritten: it is not the one that was archived"}
			}
			err = row.check(v, each)
		case tile.gone(i):
			err = v.Archived(tile.hash(i))
			if err == nil {
				err = each(nil)
			}
		default:
			return &audit.Fault{Seq: v.Seq + 1, Problem: "was removed, and not by an archive"}
		}
	}
	return err
}

// putArchivedTile deletes the records that tile marks as gone, and what is filed under them.
func (tx *Tx) putArchivedTile(after audit.Head, tile archivedTile) error {
	stored, err := tx.archivedTile(after) // another process may be archiving too
	if err != nil {
		return err
	}
	tile = slices.Concat(tile, stored[min(len(stored), len(tile)):])
	for i := range stored.records() {
		if stored.gone(i) {
			tile.remove(i)
		}
	}
	for i := 0; i < tile.records(); i++ {
		first := i
		for tile.gone(i) && !stored.gone(i) {
			i++
		}
		if i > first {
			if err := tx.deleteRecords(after.Seq+int64(first), after.Seq+int64(i)); err != nil {
				return err
			}
		}
	}
	return tx.exec(`INSERT INTO archived_tiles (after_seq, last_seq, sealed) VALUES (?, ?, ?)
		ON CONFLICT (after_seq) DO UPDATE SET last_seq = excluded.last_seq, sealed = excluded.sealed`,
		after.Seq, after.Seq+int64(tile.records()), tx.Key.Seal(archivedLabel(after), tile))
}

func (tx *Tx) deleteRecords(after, last int64) error {
	const between = ` WHERE seq > ? AND seq <= ?`
	for _, statement := range []string{
		`INSERT INTO archived_calls (id, first_seq, last_seq) SELECT call_id, min(seq), max(seq) FROM records` + between + `
			GROUP BY call_id ON CONFLICT (id) DO UPDATE SET last_seq = excluded.last_seq`,
		`DELETE FROM decisions WHERE call_id IN (SELECT id FROM calls` + between + `)`,
		`DELETE FROM calls` + between,
		`DELETE FROM checkpoints` + between,
		`DELETE FROM records` + between,
	} {
		if err := tx.exec(statement, after, last); err != nil {
			return err
		}
	}
	return nil
}

// An ArchivedCall is a call whose records have left the store. It is the error of looking for them.
type ArchivedCall struct {
	ID          string
	First, Last int64 // of those records
}

func (e *ArchivedCall) Error() string {
	return fmt.Sprintf("call %s has been archived; `writehold trace %[1]s` names the file", e.ID)
}

// Unwrap makes an archived call an unknown one to whoever needs its records.
func (e *ArchivedCall) Unwrap() error { return ErrUnknownCall }

// Archived returns nil unless some of a call's records have left the store.
func (r Reader) Archived(id string) (*ArchivedCall, error) {
	calls, err := r.archivedCalls(id)
	if err != nil || len(calls) == 0 || calls[0].ID != id {
		return nil, err
	}
	return &calls[0], nil
}

// archivedCalls returns up to two archived calls whose ids begin with prefix.
func (r Reader) archivedCalls(prefix string) ([]ArchivedCall, error) {
	return list(r, func(c *ArchivedCall) []any { return []any{&c.ID, &c.First, &c.Last} },
		`SELECT id, first_seq, last_seq FROM archived_calls WHERE id >= ? AND id < ? ORDER BY id LIMIT 2`, prefix, prefix+"~")
}
