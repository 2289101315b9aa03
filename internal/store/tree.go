package store

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store/statekey"
)

// The log's Merkle tree is not updated at each commit. Its state is stored every
// tileSize records, as a tile, and whoever needs the tree extends it from the last one.
//
// A tile's seal proves only that writehold computed it from some records, which
// might have been forged. So a tile is trusted only once the records after it
// have been followed up to the sealed head.
const (
	tileLevel = 8
	tileSize  = 1 << tileLevel
	// tilesPerCommit keeps a long catch-up from holding up calls.
	tilesPerCommit = 256
)

func tileLabel(seq int64) string { return fmt.Sprintf("tree at record %d", seq) }

var errNoTile = errors.New("a part of the tree is missing or was altered")

// tile returns the tree at the end of a tile.
func (r Reader) tile(seq int64) (t audit.Tree, err error) {
	if seq == 0 {
		return audit.Tree{Head: audit.Genesis}, nil
	}
	text, err := r.sealed(tileLabel(seq), `SELECT sealed FROM tiles WHERE seq = ?`, seq)
	switch {
	case errors.Is(err, statekey.ErrSealBroken), err == nil && text == nil:
		return t, errNoTile
	case err != nil:
		return t, err
	}
	return t, json.Unmarshal(text, &t)
}

// verifierAt returns a Verifier at the end of the last tile that is complete at seq.
func (r Reader) verifierAt(seq int64) (*audit.Verifier, error) {
	t, err := r.tile(seq - seq%tileSize)
	if err != nil {
		return nil, err
	}
	v := audit.NewVerifier(r.Key.Public())
	return v, v.Resume(t)
}

// mayBeBadTile reports whether err may be the fault of the tiles, and not of the log.
func mayBeBadTile(err error) bool {
	_, fault := errors.AsType[*audit.Fault](err)
	return fault || errors.Is(err, errNoTile)
}

// Tree returns the tree of the whole log, which follows from the sealed head.
func (s *Store) Tree() (audit.Tree, error) {
	h, err := s.readHead()
	if err != nil {
		return audit.Tree{}, err
	}
	var kept int64
	if err := s.scan([]any{&kept}, `SELECT seq FROM tiles WHERE seq > 0 AND seq <= ? ORDER BY seq DESC LIMIT 1`, h.Seq); err != nil {
		return audit.Tree{}, err
	}
	t, err := s.grow(kept, h.Head)
	if mayBeBadTile(err) && kept > 0 {
		return s.grow(0, h.Head)
	}
	return t, err
}

// grow carries the tree on from a tile to a head, and keeps the tiles on the way.
func (s *Store) grow(from int64, to audit.Head) (audit.Tree, error) {
	v, err := s.verifierAt(from)
	for err == nil && v.Seq < to.Seq {
		goal, made := min(to.Seq, v.Seq+tileSize*tilesPerCommit), []audit.Tree(nil)
		err = s.walk(v, goal, func([]byte) error {
			if v.Seq%tileSize == 0 {
				made = append(made, v.Clone())
			}
			return nil
		})
		if err == nil && len(made) > 0 {
			err = s.Update(func(tx *Tx) error { return tx.putTiles(made) })
		}
		if v.Seq < goal {
			break
		}
	}
	if err != nil {
		return audit.Tree{}, err
	}
	return v.Tree, v.Reaches(to)
}

func (tx *Tx) putTiles(trees []audit.Tree) error {
	for _, t := range trees {
		text, _ := json.Marshal(t) // only hashes and a number
		if err := tx.exec(`INSERT INTO tiles (seq, sealed) VALUES (?, ?) ON CONFLICT (seq) DO UPDATE SET sealed = excluded.sealed`,
			t.Seq, tx.Key.Seal(tileLabel(t.Seq), text)); err != nil {
			return err
		}
	}
	return nil
}

// retryWithNewTiles runs f, and again with the tiles made anew if they may be why it failed.
func (s *Store) retryWithNewTiles(whole audit.Tree, f func() error) error {
	err := f()
	if !mayBeBadTile(err) {
		return err
	}
	if _, err := s.grow(0, whole.Head); err != nil {
		return err
	}
	return f()
}

// Prove returns proofs, which it has checked, that records are in a tree from Tree or ReadLog.
func (s *Store) Prove(whole audit.Tree, records ...audit.Head) (proofs []tlog.RecordProof, err error) {
	err = s.retryWithNewTiles(whole, func() error {
		hashes := &subtrees{Reader: s.Reader, size: whole.Seq, known: map[int64]tlog.Hash{}}
		proofs = nil
		for _, record := range records {
			proof, err := tlog.ProveRecord(whole.Seq, record.Seq-1, hashes)
			if err != nil {
				return err
			}
			if tlog.CheckRecord(proof, whole.Seq, whole.Root(), record.Seq-1, record.Leaf()) != nil {
				return &audit.Fault{Seq: record.Seq, Problem: "is not the one in the log that was signed"}
			}
			proofs = append(proofs, proof)
		}
		return nil
	})
	return proofs, err
}

// ErrArchived reports a record that ReadLog cannot give.
var ErrArchived = errors.New("has been archived")

// ReadLog passes the records in (after, last] to emit, which may be nil, and
// returns the tree up to last. Only if it succeeds are they and that tree known
// to be part of whole, a tree from Tree.
func (s *Store) ReadLog(whole audit.Tree, after, last int64, emit func(line []byte) error) (audit.Tree, error) {
	var v *audit.Verifier
	err := s.retryWithNewTiles(whole, func() (err error) {
		v, err = s.verifierAt(after)
		if err != nil || v.Seq == 0 {
			return err
		}
		_, err = s.Prove(whole, v.Head)
		return err
	})
	if err == nil {
		err = s.walk(v, last, func(line []byte) error {
			switch {
			case v.Seq <= after || emit == nil:
				return nil
			case line == nil:
				return fmt.Errorf("record %d %w", v.Seq, ErrArchived)
			}
			return emit(line)
		})
	}
	if err == nil {
		err = v.Reaches(audit.Head{Seq: last, Hash: v.Hash})
	}
	if err != nil {
		return audit.Tree{}, err
	}
	_, err = s.Prove(whole, v.Head)
	return v.Tree, err
}

// subtrees is a tlog.HashReader. Subtrees of a tile and up are stored, and smaller ones are made from their records.
type subtrees struct {
	Reader
	size  int64
	known map[int64]tlog.Hash
}

func (s *subtrees) ReadHashes(indexes []int64) (hashes []tlog.Hash, err error) {
	hashes = make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		hashes[i], err = s.hash(index)
		if err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

func (s *subtrees) hash(index int64) (tlog.Hash, error) {
	if hash, known := s.known[index]; known {
		return hash, nil
	}
	level, n := tlog.SplitStoredHashIndex(index)
	end := (n + 1) << level
	if level >= tileLevel {
		t, err := s.tile(end)
		if err != nil {
			return tlog.Hash{}, err
		}
		s.known[index] = t.Closed[level]
		return s.known[index], nil
	}
	v, err := s.verifierAt(end - 1)
	if err != nil {
		return tlog.Hash{}, err
	}
	err = s.walk(v, min(v.Seq+tileSize, s.size), func([]byte) error {
		for level, hash := range v.Closed {
			s.known[tlog.StoredHashIndex(level, v.Seq>>level-1)] = hash
		}
		return nil
	})
	return s.known[index], err
}
