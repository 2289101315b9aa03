package store

import (
	"bytes"
	"errors"
	"strconv"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
)

// A plain read has no payload but a short note. The notes of one transaction are
// sealed and stored together, since a row for each would cost as much as its record.

// maxNotesRow is the size in bytes at which a row of notes is full.
const maxNotesRow = 64 << 10

// bufferedNotes are the next row of read_notes.
type bufferedNotes struct {
	seq    int64
	retain time.Duration
	text   []byte // an id and its note in turn, each followed by a zero byte
}

func notesLabel(seq int64) string { return "notes of reads from record " + strconv.FormatInt(seq, 10) }

// maxUnencoded is how many reads' records the writer may have to encode for one commit, in about half a millisecond.
const maxUnencoded = 128

// RecordRead is RecordLater for a plain read, whose note is JSON. The note is kept encrypted for so long.
// What r's slices hold must not change afterwards.
func (s *Store) RecordRead(r *audit.Record, note []byte, retain time.Duration) {
	id, noted := r.ID, s.noted(r)
	// Encoding is a tenth of the time of a lone read, so it is left to a writer that has nothing more urgent to do.
	var body []byte
	var unencoded *audit.Record
	if r.Event == audit.Read && s.writer.writers.Load() == 0 && s.writer.queued.Load() < maxUnencoded {
		unencoded = new(*r)
	} else {
		body = r.Body()
	}
	s.Later(func(tx *Tx) error {
		if unencoded != nil {
			tx.append(id, unencoded.Body())
		} else {
			tx.append(id, body)
		}
		tx.note(noted)
		return tx.KeepNote(id, note, retain)
	})
}

// KeepNote stores the note of the read that has just been recorded. A nil note stores nothing.
func (tx *Tx) KeepNote(id string, note []byte, retain time.Duration) error {
	if note == nil {
		return nil
	}
	n := &tx.notes
	if retain != n.retain || len(n.text) >= maxNotesRow {
		if err := tx.flushNotes(); err != nil {
			return err
		}
	}
	if len(n.text) == 0 {
		n.seq, n.retain = tx.head.Seq, retain
	}
	n.text = appendNote(n.text, id, note)
	return nil
}

func appendNote(text []byte, id string, note []byte) []byte {
	return append(append(append(append(text, id...), 0), note...), 0)
}

func (tx *Tx) flushNotes() error {
	n := &tx.notes
	if len(n.text) == 0 {
		return nil
	}
	sealed := tx.Key.Seal(notesLabel(n.seq), n.text)
	n.text = n.text[:0]
	return tx.exec(`INSERT INTO read_notes (seq, expires_at, sealed) VALUES (?, ?, ?)`,
		n.seq, micros(tx.Now.Add(n.retain)), sealed)
}

// Notes finds the notes of reads. It is quickest from newer reads to older, and is not safe for concurrent use.
type Notes struct {
	reader      Reader
	first, last int64 // the records for which byID is the answer
	byID        map[string][]byte
}

// Notes returns a new finder.
func (r Reader) Notes() *Notes { return &Notes{reader: r} }

// Of returns the note of a plain read, or nil if it has none or that has been erased.
// A row that does not open counts as erased, so that it hides no other call of a list.
func (n *Notes) Of(c *call.Call) ([]byte, error) {
	if c.Seq >= n.first && c.Seq <= n.last {
		return n.byID[c.ID], nil
	}
	first, byID, err := n.reader.notesAt(c.Seq)
	if err != nil {
		return nil, err
	}
	n.first, n.last, n.byID = first, c.Seq, byID
	return byID[c.ID], nil
}

// notesAt opens the last row that begins no later than a record. First is 0 if there is none.
func (r Reader) notesAt(seq int64) (first int64, byID map[string][]byte, err error) {
	var sealed []byte
	const query = `SELECT seq, sealed FROM read_notes WHERE seq <= ? ORDER BY seq DESC LIMIT 1`
	if err := r.scan([]any{&first, &sealed}, query, seq); err != nil || first == 0 {
		return 0, nil, err
	}
	text, _ := r.Key.Open(notesLabel(first), sealed)
	byID = map[string][]byte{}
	for parts := bytes.Split(text, []byte{0}); len(parts) > 2; parts = parts[2:] {
		byID[string(parts[0])] = parts[1]
	}
	return first, byID, nil
}

// eraseNotesThrough erases the notes of the reads up to a record, which have been archived.
// The last of their rows may also have those of later reads.
func (tx *Tx) eraseNotesThrough(seq int64) error {
	first, byID, err := tx.notesAt(seq)
	if err != nil {
		return err
	}
	var rest []byte
	for id, note := range byID {
		later, err := value[int64](tx.Reader, `SELECT seq FROM records WHERE call_id = ? AND seq > ?`, id, seq)
		if err != nil {
			return err
		}
		if later != 0 {
			rest = appendNote(rest, id, note)
		}
	}
	if rest == nil {
		return tx.exec(`DELETE FROM read_notes WHERE seq <= ?`, first)
	}
	return errors.Join(tx.exec(`DELETE FROM read_notes WHERE seq < ?`, first),
		tx.exec(`UPDATE read_notes SET sealed = ? WHERE seq = ?`, tx.Key.Seal(notesLabel(first), rest), first))
}
