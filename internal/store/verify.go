package store

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/writehold/writehold/internal/record/audit"
)

// A step is told of each record that a Verifier has taken. The line is nil for
// one that has been archived, and otherwise good only until the step returns.
type step func(line []byte) error

// present returns a step that passes the records that are in the store to emit, which may be nil.
func present(emit func(line []byte) error) step {
	return func(line []byte) error {
		if line == nil || emit == nil {
			return nil
		}
		return emit(line)
	}
}

// Verify checks the log as it stands against its sealed head and against
// checkpoints that were kept elsewhere, passing each sound record to emit, which may be nil.
func (r Reader) Verify(emit func(line []byte) error, kept ...audit.Checkpoint) (*audit.Verifier, error) {
	v := audit.NewVerifier(r.Key.Public(), kept...)
	h, headErr := r.readHead()
	if errors.Is(headErr, ErrHeadForged) {
		h.Seq = math.MaxInt64 // the records may still show where the damage is
	} else if headErr != nil {
		return v, headErr
	}
	if err := r.walk(v, h.Seq, present(emit)); err != nil {
		return v, err
	}
	var beyond []byte
	if err := r.scan([]any{&beyond}, `SELECT line FROM checkpoints WHERE seq > ? AND (seq <= ? OR seq > (SELECT seq FROM head)) ORDER BY seq DESC LIMIT 1`,
		v.Seq, h.Seq); err != nil {
		return v, err
	}
	if beyond != nil {
		return v, v.SignedHead(beyond)
	}
	if headErr != nil {
		return v, fmt.Errorf("after record %d: %w", v.Seq, headErr)
	}
	var added int64
	if err := r.scan([]any{&added}, `SELECT seq FROM records WHERE seq < 1 OR seq > (SELECT seq FROM head) LIMIT 1`); err != nil || added != 0 {
		return v, errors.Join(err, &audit.Fault{Seq: added, Problem: "was added: the store did not write it"})
	}
	if err := v.Reaches(h.Head); err != nil {
		return v, err
	}
	return v, v.End()
}

// walk gives v the records up to last, or as many as there are. v must stand at the end of a tile.
func (r Reader) walk(v *audit.Verifier, last int64, each step) error {
	archived, err := r.archivedThrough()
	for before := int64(-1); err == nil && before != v.Seq && v.Seq < last; {
		before = v.Seq
		if v.Seq < archived && v.Seq%tileSize == 0 {
			err = r.walkArchived(v, last, each)
			continue
		}
		err = r.rows(v.Seq, last, func(row *logRow) error { return row.check(v, each) })
	}
	if _, broken := errors.AsType[*audit.Fault](err); broken {
		if now, _ := r.archivedThrough(); now > archived && now > v.Seq {
			return errors.New("records are being archived; try again when that has finished")
		}
	}
	return err
}

func (row *logRow) check(v *audit.Verifier, each step) error {
	if err := v.Record(row.line); err != nil {
		return err
	}
	// A record filed under another call would be missing from its trace.
	if row.seq != v.Seq || !bytes.Equal(row.callID, audit.CallOf(row.line)) {
		return &audit.Fault{Seq: v.Seq, Problem: "was filed under another number or call"}
	}
	if row.signedHead != nil {
		if err := v.SignedHead(row.signedHead); err != nil {
			return err
		}
	}
	return each(row.line)
}
