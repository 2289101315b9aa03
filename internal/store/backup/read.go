package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/gzip"

	"github.com/writehold/writehold/internal/store/statekey"
)

const (
	maxHeader = 1 << 20
	// maxValue is well above the largest that a store holds: a message and its preview.
	maxValue = 256 << 20
)

// ErrDamaged reports a backup that is not as it was written.
var ErrDamaged = errors.New("the backup is incomplete, damaged or altered; use another copy")

// A Reader reads a backup once. Nothing that it gives is verified until Rows returns nil.
type Reader struct {
	Header
	secret statekey.Generation
	in     *bufio.Reader
	sum    hash.Hash
}

// Open reads the header of a backup of the store that has this key.
func Open(file io.Reader, key *statekey.Key) (*Reader, error) {
	start := make([]byte, len(magic))
	if _, err := io.ReadFull(file, start); err != nil || string(start) != magic {
		return nil, errors.New("it is not a file that this version of `writehold backup` makes")
	}
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return nil, ErrDamaged
	}
	r := &Reader{in: bufio.NewReaderSize(unpacked, 1<<16), sum: sha256.New()}
	header, err := r.value(maxHeader)
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(header, &r.Header) != nil {
		return nil, ErrDamaged
	}
	if r.Store != key.Public() {
		return nil, fmt.Errorf("the key is not that of the backup's store; give that one, by --state-key or %s", statekey.Variable)
	}
	r.secret, err = key.Generation(r.Rotations)
	if err != nil {
		return nil, fmt.Errorf("it was made after a rotation, and %w; give the whole key", err)
	}
	return r, nil
}

// Check reads a whole backup, and returns its header if it is as it was written.
func Check(file io.Reader, key *statekey.Key) (Header, error) {
	r, err := Open(file, key)
	if err != nil {
		return Header{}, err
	}
	return r.Header, r.Rows(func(Table, Row) error { return nil })
}

// Rows visits every row, and then verifies the whole.
func (r *Reader) Rows(visit func(Table, Row) error) error {
	for _, table := range r.Tables {
		if err := r.table(table, visit); err != nil {
			return err
		}
	}
	due := tag(r.secret, r.sum)
	found, err := r.value(uint64(len(due)))
	if err != nil {
		return err
	}
	if _, err := r.in.ReadByte(); err != io.EOF || subtle.ConstantTimeCompare(found, due) != 1 {
		return ErrDamaged
	}
	return nil
}

func (r *Reader) table(table Table, visit func(Table, Row) error) error {
	for {
		switch next, err := r.value(1); {
		case err != nil || string(next) == endOfTable:
			return err
		case string(next) != anotherRow:
			return ErrDamaged
		}
		row, room := make(Row, len(table.Columns)), uint64(maxValue)
		for i := range row {
			var err error
			row[i], err = r.value(room)
			if err != nil {
				return err
			}
			room -= uint64(len(row[i]))
		}
		if err := visit(table, row); err != nil {
			return err
		}
	}
}

func (r *Reader) value(limit uint64) ([]byte, error) {
	size, err := binary.ReadUvarint(r.in)
	if err != nil || size > limit+1 {
		return nil, ErrDamaged
	}
	r.sum.Write(binary.AppendUvarint(nil, size))
	if size == 0 {
		return nil, nil
	}
	// Memory is taken as the bytes arrive, since the length is not yet verified.
	value := make([]byte, min(size-1, 1<<16))
	_, err = io.ReadFull(r.in, value)
	if rest := int64(size-1) - int64(len(value)); err == nil && rest > 0 {
		grown := bytes.NewBuffer(value)
		_, err = io.CopyN(grown, r.in, rest)
		value = grown.Bytes()
	}
	if err != nil {
		return nil, ErrDamaged
	}
	r.sum.Write(value)
	return value, nil
}
