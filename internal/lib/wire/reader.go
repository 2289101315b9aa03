package wire

import (
	"bytes"
	"errors"
	"hash/maphash"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// What a server sends is relayed even when it is sloppy; what writehold
// decides on is read again by Decode, which accepts neither of these.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// A reader is a pooled decoder whose values are slices of its input.
type reader struct {
	jsontext.Decoder
	input bytes.Buffer // data, less the cuts. The decoder reads a bytes.Buffer in place
	data  []byte
	cuts  cuts

	decoded int         // values so far
	names   [256]string // recent ones, by their hash, since most come again and again
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// parse calls read with a reader of data, which must hold just the one value. It may call it twice.
func parse[T any](data []byte, options []jsontext.Options, read func(*reader) (T, error)) (T, error) {
	r := readers.Get().(*reader)
	defer r.release()
	if short, cuts := shorten(data); cuts != nil {
		r.reset(data, short, cuts, options)
		if value, err := read(r); err == nil && r.end() == nil {
			return value, nil
		}
	}
	r.reset(data, data, nil, options)
	value, err := read(r)
	if err == nil {
		err = r.end()
	}
	return value, err
}

func (r *reader) reset(data, input []byte, cuts cuts, options []jsontext.Options) {
	r.data, r.input, r.cuts, r.decoded = data, *bytes.NewBuffer(input), cuts, 0
	r.Reset(&r.input, options...)
}

func (r *reader) release() {
	r.reset(nil, nil, nil, nil)
	readers.Put(r)
}

// offset returns how much of data has been read.
func (r *reader) offset() int { return r.cuts.origin(int(r.InputOffset())) }

func (r *reader) value() (Value, error) {
	value, err := r.ReadValue()
	if err != nil {
		return nil, err
	}
	start, end := r.cuts.origin(int(r.InputOffset())-len(value)), r.offset()
	return r.data[start:end:end], nil
}

// unquoted returns the text of a string that the decoder has taken. Invalid UTF-8 becomes U+FFFD.
func unquoted(quoted Value) []byte {
	text := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(text, '\\') >= 0 || !utf8.Valid(text) {
		text, _ = jsontext.AppendUnquote(nil, quoted)
	}
	return text
}

var nameSeed = maphash.MakeSeed()

func (r *reader) name(quoted Value) string {
	const longest = 64
	text := unquoted(quoted)
	if len(text) > longest {
		return string(text)
	}
	recent := &r.names[uint8(maphash.Bytes(nameSeed, text))]
	if *recent != string(text) {
		*recent = string(text)
	}
	return *recent
}

// members reads an object, calling read with the reader at each member's value.
func (r *reader) members(read func(name string) error) error {
	token, err := r.ReadToken()
	if err != nil {
		return err
	}
	if token.Kind() != '{' {
		return ErrNotObject
	}
	for r.PeekKind() == '"' {
		quoted, err := r.value()
		if err != nil {
			return err
		}
		if err := read(r.name(quoted)); err != nil {
			return err
		}
	}
	_, err = r.ReadToken() // the decoder takes nothing here but the closing brace
	return err
}

// readArray reads the array that r is at, calling read for each element.
func readArray[T any](r *reader, read func() (T, error)) ([]T, error) {
	elements := []T{}
	_, err := r.ReadToken()
	for err == nil && r.PeekKind() != ']' {
		var element T
		element, err = read()
		elements = append(elements, element)
	}
	if err == nil {
		_, err = r.ReadToken()
	}
	return elements, err
}

func (r *reader) object() (Object, error) {
	object := make(Object, 0, 4)
	err := r.members(func(name string) error {
		value, err := r.value()
		object = append(object, Member{name, value})
		return err
	})
	if err != nil {
		return nil, err
	}
	return object, nil
}

func (r *reader) end() error {
	if len(bytes.TrimLeft(r.data[r.offset():], " \t\r\n")) > 0 {
		return errors.New("text follows the JSON value")
	}
	return nil
}
