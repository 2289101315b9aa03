package audit

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/store/statekey"
)

// An export or an archive is records between these two lines. The first is
// left out of a file that begins with record 1.
const (
	continuesPrefix  = `{"event":"continues"`
	checkpointPrefix = `{"event":"checkpoint"`
)

// A continuation is the tree of the records before a file's first. It is signed
// so that nobody else can cut the beginning off a file and supply one.
type continuation struct {
	Event     string      `json:"event"`
	Records   int64       `json:"records"`
	Prev      string      `json:"prev"`
	Edge      []tlog.Hash `json:"edge"`
	PublicKey string      `json:"public_key"`
	Signature string      `json:"signature"`
}

func (t Tree) continuesText() []byte {
	return fmt.Appendf(nil, "writehold continuation v1\n%d\n%s\n%s\n", t.Seq, t.Hash, t.Root())
}

// OpeningLine returns the first line of a file whose records come after t's.
func (t Tree) OpeningLine(key *statekey.Key) []byte {
	return encode(continuation{"continues", t.Seq, t.Hash, t.Edge, key.Public(), hex.EncodeToString(key.Sign(t.continuesText()))})
}

// ClosingLine returns the last line of a file whose records end with t's.
func (t Tree) ClosingLine(key *statekey.Key) []byte { return closingLine(t.Checkpoint(key)) }

func closingLine(note string) []byte {
	return fmt.Appendf(nil, `%s,"note":%s}`, checkpointPrefix, encode(note))
}

func encode(value any) []byte {
	text, _ := json.Marshal(value) // only valid strings, numbers and hashes
	return text
}

// Text returns a file's text without a BOM. Redirection in Windows PowerShell saves it as UTF-16.
func Text(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

// Lines reads a file of evidence line by line.
func Lines(file io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(Text(file))
	lines.Buffer(make([]byte, 1<<20), wire.MaxMessage)
	return lines
}

// File checks an export or an archive, and shows each record to the visitors as
// it goes. Further files must carry on where it ends.
func (v *Verifier) File(file io.Reader, visitors ...func(line []byte)) error {
	lines, empty := Lines(file), true
	for lines.Scan() {
		var err error
		switch line := lines.Bytes(); {
		case bytes.HasPrefix(line, []byte(checkpointPrefix)):
			err = v.closing(line)
		case bytes.HasPrefix(line, []byte(continuesPrefix)):
			err = v.opening(line)
		case len(bytes.TrimSpace(line)) > 0:
			err, empty = v.Record(line), false
			for _, visit := range visitors {
				visit(line)
			}
		}
		if err != nil {
			return err
		}
	}
	switch {
	case lines.Err() != nil:
		return fmt.Errorf("reading record %d: %w", v.Seq+1, lines.Err())
	case empty:
		return errors.New("it holds no records; make an export with `writehold audit export`")
	case v.Signed != v.Seq:
		return &Fault{v.Seq, "is the last, and no checkpoint follows it: the end of the file was removed"}
	}
	return nil
}

func (v *Verifier) opening(line []byte) error {
	var c continuation
	err := json.Unmarshal(line, &c)
	before := Tree{Head: Head{c.Records, c.Prev}, Edge: c.Edge}
	switch {
	case err != nil, !bytes.Equal(line, encode(c)), c.Records < 1, len(c.Edge) != bits.OnesCount64(uint64(c.Records)),
		!SignedBy(c.PublicKey, before.continuesText(), c.Signature):
		return errors.New("the line that says where the file begins was altered")
	case v.PublicKey != "" && c.PublicKey != v.PublicKey:
		return fmt.Errorf("%w: its first line names %s, not %s", ErrOtherStore, c.PublicKey, v.PublicKey)
	case v.Seq == 0:
		v.PublicKey = c.PublicKey
		return v.Resume(before)
	case v.Head != before.Head || !slices.Equal(v.Edge, before.Edge):
		return fmt.Errorf("it carries on after record %d, and does not join what came before, up to record %d; give every archive, oldest first", before.Seq, v.Seq)
	}
	return nil
}

func (v *Verifier) closing(line []byte) error {
	note := noteIn(line)
	c, err := OpenCheckpoint(note, v.PublicKey)
	if err != nil || !bytes.Equal(line, closingLine(note)) || !v.countersigned(note) {
		return &Fault{v.Seq, "is followed by a checkpoint that the store's key did not sign"}
	}
	if err := v.Reaches(Head{c.Size, v.Hash}); err != nil {
		return err
	}
	if c.Root != v.Root() {
		return v.rewritten()
	}
	v.Signed, v.closedWith = v.Seq, note
	return nil
}
