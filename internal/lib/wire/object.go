// Package wire reads and writes JSON-RPC frames and strict JSON on raw bytes.
//
// Values are never decoded and encoded again on their way through: numbers
// keep their digits, objects their key order, and unknown members survive.
package wire

import (
	"errors"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Value is the text of one JSON value. Nil means absent.
type Value = jsontext.Value

// A Member is one name and value of an Object.
type Member struct {
	Name  string
	Value Value
}

// An Object is a JSON object split one level deep, in its original order. Nil
// means absent. Its values share the bytes it was parsed from, and its methods
// never modify it, so an Object may be shared between goroutines.
type Object []Member

// ErrNotObject reports a JSON value of another kind where an object belongs.
var ErrNotObject = errors.New("not a JSON object")

// ParseObject splits data, which must be exactly one JSON object. It checks
// syntax only: use Decode for text whose meaning writehold has to be sure of.
func ParseObject(data []byte) (Object, error) { return parse(data, lenient, (*reader).object) }

// ParseArray splits data, which must be exactly one JSON array.
func ParseArray(data []byte) ([]Value, error) {
	return parse(data, lenient, func(r *reader) ([]Value, error) {
		if r.PeekKind() != '[' {
			return nil, errors.New("not a JSON array")
		}
		elements, err := readArray(r, r.value)
		if err != nil {
			return nil, err
		}
		return elements, nil
	})
}

// ObjectOf splits a value that is an object, and returns nil for any other.
func ObjectOf(value Value) Object {
	if value.Kind() != '{' {
		return nil
	}
	object, _ := ParseObject(value)
	return object
}

// Single returns an object with one member.
func Single(name string, value Value) Object {
	return Object{{name, value}}
}

// Get returns the named value. Of duplicates it takes the last, as hosts do.
func (o Object) Get(name string) Value {
	for i := len(o) - 1; i >= 0; i-- {
		if o[i].Name == name {
			return o[i].Value
		}
	}
	return nil
}

// Text returns the named string, or "" if it is absent or not a string.
func (o Object) Text(name string) string {
	text, _ := Unquote(o.Get(name))
	return text
}

// True reports whether the named value is the literal true.
func (o Object) True(name string) bool { return string(o.Get(name)) == "true" }

// Object returns the named object, or nil if it is absent or not an object.
func (o Object) Object(name string) Object { return ObjectOf(o.Get(name)) }

// Array returns the elements of the named array, or nil if it is absent or not an array.
func (o Object) Array(name string) []Value {
	elements, _ := ParseArray(o.Get(name))
	return elements
}

// With returns o with name set to value: in its old place if it had one.
func (o Object) With(name string, value Value) Object {
	changed := append(make(Object, 0, len(o)+1), o...)
	found := false
	for i := range changed {
		if changed[i].Name == name {
			changed[i].Value, found = value, true
		}
	}
	if !found {
		changed = append(changed, Member{name, value})
	}
	return changed
}

// Without returns o less the named members.
func (o Object) Without(names ...string) Object {
	named := func(m Member) bool { return slices.Contains(names, m.Name) }
	if !slices.ContainsFunc(o, named) {
		return o
	}
	return slices.DeleteFunc(slices.Clone(o), named)
}

// Append appends the object's JSON text to dst. Nil is written as {}.
func (o Object) Append(dst []byte) []byte {
	dst = append(dst, '{')
	for i, m := range o {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(append(AppendString(dst, m.Name), ':'), m.Value...)
	}
	return append(dst, '}')
}

// Value returns the object's JSON text.
func (o Object) Value() Value { return o.Append(make([]byte, 0, o.size())) }

// size is the length of the object's text when no name needs escaping.
func (o Object) size() int {
	size := 2
	for _, m := range o {
		size += len(m.Name) + len(m.Value) + 4
	}
	return size
}

// String returns text as a JSON string.
func String(text string) Value { return AppendString(make([]byte, 0, len(text)+2), text) }

// AppendString appends text as a JSON string. Invalid UTF-8 becomes U+FFFD.
func AppendString(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}

// Int returns n as a JSON number.
func Int(n int64) Value { return strconv.AppendInt(nil, n, 10) }

// Bool returns b as a JSON literal.
func Bool(b bool) Value { return strconv.AppendBool(nil, b) }

// Array returns a JSON array of the elements.
func Array(elements ...Value) Value {
	array := []byte{'['}
	for i, element := range elements {
		if i > 0 {
			array = append(array, ',')
		}
		array = append(array, element...)
	}
	return append(array, ']')
}

// Unquote returns the text of a JSON string, and false for any other value and
// for a string that is not valid Unicode.
func Unquote(value Value) (string, bool) {
	if len(value) == 0 || value[0] != '"' {
		return "", false
	}
	var scratch [64]byte
	text, err := jsontext.AppendUnquote(scratch[:0], value)
	return string(text), err == nil
}
