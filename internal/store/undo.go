package store

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
)

func undoLabel(c *call.Call) string { return "undo of call " + c.ID }

// undoSeq is the place among the details of what undoes c. It comes with no record of its own, so it takes one
// that no record has, and is then erased, backed up and restored with the rest.
func undoSeq(c *call.Call) int64 { return -c.Seq }

// SealUndo encrypts what is kept to undo a call.
func (r Reader) SealUndo(c *call.Call, kept []byte, retain time.Duration) Detail {
	return Detail{r.Key.Seal(undoLabel(c), kept), retain}
}

// KeepUndo stores what SealUndo returned, with the call's claim. A zero Detail stores nothing.
func (tx *Tx) KeepUndo(c *call.Call, d Detail) error { return tx.keepAt(c, undoSeq(c), d) }

// ReplaceUndo puts d in the place of what KeepUndo stored, unless that has been erased.
func (tx *Tx) ReplaceUndo(c *call.Call, d Detail) error {
	err := tx.exec(`UPDATE details SET sealed = ? WHERE seq = ?`, d.sealed, undoSeq(c))
	return errors.Join(err, tx.count(c, undoSeq(c))) // as if it were new, which errs towards less
}

// KeptUndo returns what SealUndo was last given, or nil if there is none or it has been erased.
func (r Reader) KeptUndo(c *call.Call) ([]byte, error) {
	return r.sealed(undoLabel(c), selectDetail, undoSeq(c))
}

// UndoTwin returns the twin digest of every undo of the call with that id, whatever its tool and arguments.
func (r Reader) UndoTwin(original string) string { return r.Key.Tag("undo", []byte(original)) }

// UndosOf returns the calls that have been made to undo the one with that id, newest first.
func (r Reader) UndosOf(original string) ([]*call.Call, error) {
	return r.calls(`c.twin = ? AND c.state <> 'unjudged' ORDER BY c.seq DESC`, r.UndoTwin(original))
}

// UndoOf returns the undo of a call that is waiting, has taken effect or may have. It is nil if there is none.
func (r Reader) UndoOf(original string) (*call.Call, error) {
	undos, err := r.UndosOf(original)
	var waiting *call.Call
	for _, undo := range undos {
		if undo.Spends() {
			return undo, err
		}
		if undo.State.Waiting() {
			waiting = undo
		}
	}
	return waiting, err
}

// LastSeqOf returns the place of a call's latest record, without reading it.
func (r Reader) LastSeqOf(id string) (int64, error) {
	return value[int64](r, `SELECT last_seq FROM calls WHERE seq IN (SELECT seq FROM records WHERE call_id = ?)`, id)
}

// CallsOfRun returns the run whose id begins with prefix, and its stored calls. It reads every stored call's record.
func (r Reader) CallsOfRun(prefix string) (run string, calls []*call.Call, err error) {
	mark := []byte(`"run_id":"` + prefix)
	var seqs []int64
	err = r.VisitCalls(math.MaxInt64, math.MaxInt, func(seq int64, line []byte) bool {
		if bytes.Contains(line, mark) {
			seqs = append(seqs, seq)
		}
		return true
	})
	if err != nil {
		return "", nil, err
	}
	for _, seq := range seqs {
		c, err := r.firstCall(`c.seq = ?`, seq)
		if err != nil {
			return "", nil, err
		}
		if c != nil && strings.HasPrefix(c.RunID, prefix) {
			calls = append(calls, c)
		}
	}
	other := func(c *call.Call) bool { return c.RunID != prefix }
	if slices.ContainsFunc(calls, func(c *call.Call) bool { return !other(c) }) { // it is a whole id
		calls = slices.DeleteFunc(calls, other)
	}
	if len(calls) == 0 {
		return "", nil, fmt.Errorf("%w: %q", ErrUnknownRun, prefix)
	}
	run = calls[0].RunID
	if i := slices.IndexFunc(calls, func(c *call.Call) bool { return c.RunID != run }); i >= 0 {
		return "", nil, fmt.Errorf("%q %w (%s, %s); give more of it", prefix, ErrAmbiguousRun, run, calls[i].RunID)
	}
	return run, calls, nil
}

// ErrAmbiguousRun reports the start of an id that several runs have.
var ErrAmbiguousRun = errors.New("begins more than one run's id")

// ErrUnknownRun reports a run that has no stored call.
var ErrUnknownRun = errors.New("no run with this id has asked for a write")
