package store

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
)

// The store has three kinds of value: numbers and text, which travel as text,
// and bytes, which travel as they are.

const (
	byteaOID     = 17
	textFormat   = 0
	binaryFormat = 1
)

func formatOf(oid uint32) int16 {
	if oid == byteaOID {
		return binaryFormat
	}
	return textFormat
}

// numbered turns each ? outside quotes into $1, $2 and so on.
func numbered(query string) string {
	var out strings.Builder
	quoted, n := false, 0
	for _, c := range query {
		quoted = quoted != (c == '\'')
		if c == '?' && !quoted {
			n++
			fmt.Fprintf(&out, "$%d", n)
		} else {
			out.WriteRune(c)
		}
	}
	return out.String()
}

func encode(args []any, oids []uint32) ([][]byte, error) {
	if len(args) != len(oids) {
		return nil, fmt.Errorf("a statement takes %d arguments, not %d", len(oids), len(args))
	}
	values := make([][]byte, len(args))
	for i, arg := range args {
		value, err := driver.DefaultParameterConverter.ConvertValue(arg)
		switch value := value.(type) {
		case int64:
			values[i] = strconv.AppendInt(nil, value, 10)
		case string:
			values[i] = append([]byte{}, value...)
		case []byte:
			values[i] = value
		default:
			if value != nil || err != nil {
				return nil, fmt.Errorf("a %T cannot be stored", arg)
			}
		}
		if oids[i] != byteaOID {
			values[i] = escape(values[i])
		}
	}
	return values, nil
}

// PostgreSQL refuses text with a NUL or with invalid UTF-8, which would let one
// caller's odd id fail everybody's transaction. Each such byte is stored as one of
// the last 256 code points, and so is each byte of one of those.
const firstEscape = utf8.MaxRune - 0xff

// mayHoldEscapes looks for the byte that those code points begin with.
func mayHoldEscapes(text []byte) bool { return bytes.IndexByte(text, 0xf4) >= 0 }

func escape(text []byte) []byte {
	if bytes.IndexByte(text, 0) < 0 && !mayHoldEscapes(text) && utf8.Valid(text) {
		return text
	}
	var out []byte
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == 0 || r >= firstEscape || r == utf8.RuneError && size == 1 {
			r, size = firstEscape+rune(text[0]), 1
		}
		out, text = utf8.AppendRune(out, r), text[size:]
	}
	return out
}

func unescape(text []byte) []byte {
	if !mayHoldEscapes(text) {
		return text
	}
	var out []byte
	for _, r := range string(text) {
		if r >= firstEscape {
			out = append(out, byte(r-firstEscape))
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}

// resultRows reads a whole result as sql.Rows would.
type resultRows struct {
	result *pgconn.Result
	read   int
}

func (r *resultRows) Next() bool {
	r.read++
	return r.read <= len(r.result.Rows)
}

func (r *resultRows) Err() error   { return nil }
func (r *resultRows) Close() error { return nil }

func (r *resultRows) first(into any) error {
	if !r.Next() {
		return errors.New("PostgreSQL returned no row")
	}
	return r.Scan(into)
}

func (r *resultRows) Scan(into ...any) error {
	row := r.result.Rows[r.read-1]
	if len(into) != len(row) {
		return fmt.Errorf("a row has %d columns, not %d", len(row), len(into))
	}
	for i, value := range row {
		field := &r.result.FieldDescriptions[i]
		if field.DataTypeOID != byteaOID {
			value = unescape(value)
		}
		if err := assign(into[i], value); err != nil {
			return fmt.Errorf("column %s: %w", field.Name, err)
		}
	}
	return nil
}

// assign takes nil for NULL.
func assign(into any, value []byte) error {
	if scanner, ok := into.(sql.Scanner); ok {
		if value == nil {
			return scanner.Scan(nil)
		}
		return scanner.Scan(value)
	}
	switch target := reflect.ValueOf(into).Elem(); {
	case target.Kind() == reflect.Slice:
		target.SetBytes(value)
	case value == nil:
		return errors.New("it is NULL")
	case target.Kind() == reflect.String:
		target.SetString(string(value))
	case target.Kind() == reflect.Bool:
		truth, err := strconv.ParseBool(string(value))
		target.SetBool(truth)
		return err
	case target.CanInt():
		n, err := strconv.ParseInt(string(value), 10, 64)
		target.SetInt(n)
		return err
	default:
		return fmt.Errorf("it cannot be read into a %T", into)
	}
	return nil
}
