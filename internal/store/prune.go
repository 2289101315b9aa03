package store

import (
	"bytes"
	"encoding/hex"
	"errors"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
)

// Prune deletes the records up to through that nothing reads any more, and
// returns how many. The caller must have them in a file. A call that has changed since
// quiet stays, as its twin may yet come. A crash leaves whole tiles done, and a
// later Prune carries on.
func (s *Store) Prune(through int64, quiet time.Time) (removed int64, err error) {
	p := &pruning{Store: s, through: through, quiet: quiet, now: call.Now(), leaving: map[int64]bool{}, resolved: map[string]bool{}}
	if err := s.each(func(row scanner) error {
		var twin string
		err := row.Scan(&twin)
		p.resolved[twin] = true
		return err
	}, `SELECT twin FROM calls WHERE state = 'happened' OR state = 'not_happened'`); err != nil {
		return 0, err
	}
	for v := audit.NewVerifier(s.Key.Public()); v.Seq < through; {
		if err := p.pruneTile(v); err != nil {
			return p.removed, err
		}
	}
	return p.removed, s.Update(func(tx *Tx) error { return tx.eraseNotesThrough(through) })
}

type pruning struct {
	*Store
	through, removed int64
	quiet, now       time.Time
	leaving          map[int64]bool  // later records of calls whose first has left
	resolved         map[string]bool // twins of which one was uncertain: the next must know, however late
}

// pruneTile prunes the tile that begins where v stands.
func (p *pruning) pruneTile(v *audit.Verifier) error {
	after, last := v.Head, min(v.Seq+tileSize, p.through)
	tile, lines := make(archivedTile, goneSize), [][]byte(nil)
	if err := p.walk(v, last, func(line []byte) (err error) {
		lines = append(lines, bytes.Clone(line))
		tile, err = hex.AppendDecode(tile, []byte(v.Hash))
		return err
	}); err != nil {
		return err
	}
	var removed int64
	for i, line := range lines {
		leaves, err := p.leaves(after.Seq+int64(i)+1, line)
		if err != nil {
			return err
		}
		if leaves {
			tile.remove(i)
			removed++
		}
	}
	if removed == 0 {
		return nil
	}
	err := p.Update(func(tx *Tx) error { return tx.putArchivedTile(after, tile) })
	if err == nil {
		p.removed += removed
	}
	return err
}

// leaves reports whether a record may be deleted. The records of one id leave
// together. Those of the policy, of grants, and of any kind that is not named
// here stay for good.
func (p *pruning) leaves(seq int64, line []byte) (bool, error) {
	id, event := string(audit.CallOf(line)), string(audit.EventOf(line))
	switch {
	case p.leaving[seq]:
		delete(p.leaving, seq)
		return true, nil
	case id == "":
		return false, nil
	case event == audit.Read, event == audit.LaptopRecord:
		return true, nil
	case event != audit.Staged && !call.State("").CanBecome(call.State(event)):
		return false, nil
	}
	lines, err := p.Trace(id)
	if err != nil || len(lines) == 0 || !bytes.Equal(lines[0], line) {
		return false, err
	}
	latest, err := audit.ParseEntry(lines[len(lines)-1])
	if err != nil || latest.Seq > p.through || latest.Time.After(p.quiet) || latest.ExpiresAt.After(p.now) {
		return false, err
	}
	if needed, err := p.needed(id); err != nil || needed {
		return false, err
	}
	for _, later := range lines[1:] {
		h, _ := audit.HeadOf(later)
		p.leaving[h.Seq] = true
	}
	return true, nil
}

// needed reports whether anything may still ask for a stored call.
func (p *pruning) needed(id string) (bool, error) {
	c, err := p.Call(id)
	if errors.Is(err, ErrUnknownCall) {
		return false, nil
	}
	if err != nil || !c.State.Ended() || c.Disproved || p.resolved[c.Twin] || c.ExpiresAt.After(p.now) {
		return true, err
	}
	if c.Staged != "" {
		if change, err := p.LatestRecord(c.Staged); err != nil || change != nil {
			return true, err
		}
	}
	if c.Undoes != "" { // only it shows that its original has been undone, so it stays while that could be again
		const kept = `SELECT count(*) FROM details WHERE seq IN (SELECT -seq FROM records WHERE call_id = ?)`
		if n, err := value[int](p.Reader, kept, c.Undoes); err != nil || n > 0 {
			return true, err
		}
	}
	var references int
	err = p.scan([]any{&references}, `SELECT (SELECT count(*) FROM details WHERE seq = ? OR seq = ?)
		+ (SELECT count(*) FROM once_keys WHERE call_seq = ?) + (SELECT count(*) FROM outbox WHERE subject = ?)`, c.Seq, c.LastSeq, c.Seq, id)
	return references > 0, err
}
