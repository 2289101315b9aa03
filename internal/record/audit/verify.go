package audit

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// A Fault is the first place at which a log is not what was written.
type Fault struct {
	Seq     int64
	Problem string
}

func (f *Fault) Error() string { return fmt.Sprintf("record %d %s", f.Seq, f.Problem) }

// A Verifier checks a log line by line, in constant memory.
type Verifier struct {
	// PublicKey is the key that must have signed. If empty, it is taken from
	// the first line, which shows only that the log agrees with itself.
	PublicKey string
	InForce   string // the key that the last hand-over named, if there has been one
	Tree             // up to the last record checked
	After     int64  // the record after which it began
	Signed    int64  // the last record that a signature in the log covers

	closedWith string // the checkpoint that ended the last file

	Absent     int64 // how many records it knows only by their hashes
	LastAbsent int64 // the last of those

	expected []Checkpoint // kept elsewhere and not yet reached, smallest first
	Matched  int          // how many of those agreed with the log
	Earlier  int          // how many end before it began, and so say nothing
	Agreed   int64        // the size of the last that agreed
}

// NewVerifier returns a Verifier at the start of a log, which must agree with
// the checkpoints that were kept elsewhere.
func NewVerifier(publicKey string, kept ...Checkpoint) *Verifier {
	slices.SortFunc(kept, func(a, b Checkpoint) int { return cmp.Compare(a.Size, b.Size) })
	return &Verifier{PublicKey: publicKey, Tree: Tree{Head: Genesis}, expected: kept}
}

// Resume moves a new Verifier past the records of a tree that is known to be true.
func (v *Verifier) Resume(t Tree) error {
	v.Tree, v.After, v.Signed = t.Clone(), t.Seq, t.Seq
	for len(v.expected) > 0 && v.expected[0].Size < t.Seq {
		v.expected, v.Earlier = v.expected[1:], v.Earlier+1
	}
	return v.compare()
}

// Record checks that line is the next record.
func (v *Verifier) Record(line []byte) error {
	expected := v.Seq + 1
	seq, prev, hash, intact := split(line)
	switch {
	case !intact:
		return &Fault{expected, "was edited: it does not match its hash"}
	case seq != expected:
		return &Fault{expected, fmt.Sprintf("was removed or moved: record %d is in its place", seq)}
	case string(prev) != v.Hash:
		return &Fault{max(1, v.Seq), fmt.Sprintf("or record %d was rewritten: the second does not follow from the first", seq)}
	}
	if seq == 1 {
		if err := v.checkFirst(line); err != nil {
			return err
		}
	}
	if string(EventOf(line)) == KeyRotated {
		if err := v.follow(line); err != nil {
			return err
		}
	}
	v.grow(string(hash))
	return v.compare()
}

// Archived takes the hash of a record that is elsewhere as the next. The caller must know it to be true.
func (v *Verifier) Archived(hash string) error {
	v.Absent, v.LastAbsent = v.Absent+1, v.Seq+1
	v.InForce = "" // it may have been a hand-over
	v.grow(hash)
	return v.compare()
}

// compare checks the tree against the checkpoints of its size.
func (v *Verifier) compare() error {
	for len(v.expected) > 0 && v.expected[0].Size == v.Seq {
		if v.expected[0].Root != v.Root() {
			return &Fault{v.Seq, fmt.Sprintf("or one before it, back to record %d, was rewritten: the log differs from a checkpoint that the same key signed", v.Agreed+1)}
		}
		v.expected, v.Matched, v.Agreed = v.expected[1:], v.Matched+1, v.Seq
	}
	return nil
}

// End checks, once the whole log has been read, that it reached every checkpoint.
func (v *Verifier) End() error {
	switch {
	case len(v.expected) > 0:
		return &Fault{v.Seq + 1, fmt.Sprintf("was removed: a checkpoint shows that the log went on to record %d", v.expected[len(v.expected)-1].Size)}
	case v.Earlier > 0 && v.Matched == 0:
		return errors.New("every checkpoint is older than the first record here; give the archives as well, oldest first")
	}
	return nil
}

func (v *Verifier) checkFirst(line []byte) error {
	first, err := ParseEntry(line)
	if err != nil || first.PublicKey == "" {
		return &Fault{1, "does not name the store's key"}
	}
	v.PublicKey = cmp.Or(v.PublicKey, first.PublicKey)
	if first.PublicKey != v.PublicKey {
		return fmt.Errorf("%w: record 1 names %q, not %s", ErrOtherStore, first.PublicKey, v.PublicKey)
	}
	return nil
}

// HeadOf returns the place and hash of a record, if it matches that hash.
func HeadOf(line []byte) (h Head, intact bool) {
	seq, _, hash, intact := split(line)
	return Head{seq, string(hash)}, intact
}

// PrevOf returns the hash that a record follows from.
func PrevOf(line []byte) string {
	_, prev, _, _ := split(line)
	return string(prev)
}

// split takes a record's line apart and checks it against its own hash.
func split(line []byte) (seq int64, prev, hash []byte, intact bool) {
	hashAt := len(line) - len(hashPrefix) - hashLength - len(`"}`)
	prevAt := hashAt - len(prevPrefix) - hashLength - len(`"`)
	if prevAt < len(seqPrefix) || !bytes.HasPrefix(line, []byte(seqPrefix)) || !bytes.HasPrefix(line[prevAt:], []byte(prevPrefix)) ||
		!bytes.HasPrefix(line[hashAt:], []byte(hashPrefix)) || !bytes.HasSuffix(line, []byte(`"}`)) {
		return 0, nil, nil, false
	}
	digits, _, _ := bytes.Cut(line[len(seqPrefix):], []byte(","))
	seq, err := strconv.ParseInt(string(digits), 10, 64)
	prev, hash = line[prevAt+len(prevPrefix):][:hashLength], line[hashAt+len(hashPrefix):][:hashLength]
	sum := sha256.Sum256(line[:hashAt])
	var computed [hashLength]byte
	hex.Encode(computed[:], sum[:])
	return seq, prev, hash, err == nil && bytes.Equal(hash, computed[:])
}

// Reaches checks that the log as far as it has been read ends at a head known to be true.
func (v *Verifier) Reaches(head Head) error {
	switch {
	case head.Seq > v.Seq:
		return &Fault{v.Seq + 1, fmt.Sprintf("was removed: the log went on to record %d", head.Seq)}
	case head.Seq < v.Seq:
		return &Fault{head.Seq + 1, "was added: the store did not write it"}
	case head.Hash != v.Hash:
		return v.rewritten()
	}
	return nil
}

func (v *Verifier) rewritten() error {
	return &Fault{v.Seq, fmt.Sprintf("or one before it, back to record %d, was rewritten: the log is not the one that was signed", v.Signed+1)}
}
