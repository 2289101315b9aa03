// Package backup is the file that holds a whole store, whichever database it came from.
//
// After one line that names the format comes a gzip stream of values, each a
// uvarint of its length plus one (0 is NULL) and its bytes: the Header as JSON;
// for each of its tables, "+" and the columns of every row, and then "."; and
// last a digest of all that, keyed with the secret that was in force.
package backup

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/gzip"

	"github.com/writehold/writehold/internal/store/statekey"
)

const (
	magic      = "writehold backup 1\n"
	anotherRow = "+"
	endOfTable = "."
)

// A Header says what a backup holds.
type Header struct {
	Store     string    `json:"store"`              // its public key
	Format    int       `json:"format"`             // how many migrations had run
	Rotations int       `json:"rotations,omitzero"` // of the key
	MadeAt    time.Time `json:"made_at"`
	Records   int64     `json:"records"`
	Tables    []Table   `json:"tables"`
}

// A Table is the name and the columns of one.
type Table struct {
	Name    string   `json:"name"`
	Columns []Column `json:"columns"`
}

// A Column has one of the three types.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// The types. A number is written in decimal.
const (
	Number = "number"
	Text   = "text"
	Bytes  = "bytes"
)

// A Row has a value for each column. Nil is NULL.
type Row [][]byte

// Write writes a backup. It calls rows for each of the header's tables in turn.
func Write(file io.Writer, key *statekey.Key, h Header, rows func(Table, func(Row) error) error) error {
	header, err := json.Marshal(h)
	if err != nil {
		return err
	}
	secret, err := key.Generation(h.Rotations)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, 1<<16) // it keeps its first error for Flush
	buffered.WriteString(magic)
	packed, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
	sum := sha256.New()
	out := bufio.NewWriterSize(io.MultiWriter(packed, sum), 1<<16)
	put := func(values ...[]byte) (err error) {
		for _, value := range values {
			size := uint64(len(value))
			if value != nil {
				size++
			}
			out.Write(binary.AppendUvarint(out.AvailableBuffer(), size))
			_, err = out.Write(value)
		}
		return err
	}
	put(header)
	for _, table := range h.Tables {
		if err := rows(table, func(row Row) error {
			put([]byte(anotherRow))
			return put(row...)
		}); err != nil {
			return err
		}
		put([]byte(endOfTable))
	}
	if err := out.Flush(); err != nil {
		return err
	}
	put(tag(secret, sum))
	return errors.Join(out.Flush(), packed.Close(), buffered.Flush())
}

func tag(secret statekey.Generation, sum hash.Hash) []byte {
	return []byte(secret.Stamp("backup", sum.Sum(nil)))
}
