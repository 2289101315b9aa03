package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Limits on a value that writehold has to understand, not merely pass on.
const (
	MaxDepth = 200
	// A decoded value can take fifty times the memory of its text.
	MaxValues = 2_000_000
	// Schemas compare numbers exactly, which takes time in their expanded length.
	MaxNumberLength = 1000
	MaxExponent     = 1000
)

// The decoder need not look for duplicate keys, since making a map of them shows those.
var strict = []jsontext.Options{jsontext.AllowDuplicateNames(true)}

// Decode reads one value that every JSON parser would read the same way: valid
// UTF-8, no duplicate keys, within the limits. The result is made of nil, bool,
// string, json.Number, []any and map[string]any, so no digit is lost.
func Decode(data []byte) (any, error) {
	value, err := parse(data, strict, func(r *reader) (any, error) { return r.decode(0) })
	switch syntax, _ := errors.AsType[*jsontext.SyntacticError](err); {
	case syntax != nil:
		return nil, fmt.Errorf("%w at byte %d", syntax.Err, syntax.ByteOffset)
	case errors.Is(err, io.EOF):
		return nil, errors.New("the value is missing")
	}
	return value, err
}

// DecodeObject is Decode for a value that must be an object.
func DecodeObject(data []byte) (map[string]any, error) {
	value, err := Decode(data)
	if err != nil {
		return nil, err
	}
	object, ok := value.(map[string]any)
	if !ok {
		return nil, ErrNotObject
	}
	return object, nil
}

func (r *reader) decode(depth int) (any, error) {
	r.decoded++
	if r.decoded > MaxValues {
		return nil, fmt.Errorf("over the limit of %d values", MaxValues)
	}
	kind := r.PeekKind()
	if (kind == '{' || kind == '[') && depth == MaxDepth {
		return nil, fmt.Errorf("nested deeper than the limit of %d levels", MaxDepth)
	}
	switch kind {
	case '[':
		return readArray(r, func() (any, error) { return r.decode(depth + 1) })
	case '{':
		object := map[string]any{}
		return object, r.members(func(name string) (err error) {
			before := len(object)
			object[name], err = r.decode(depth + 1)
			if err == nil && len(object) == before {
				return fmt.Errorf("the key at %q appears twice", r.StackPointer())
			}
			return err
		})
	}
	value, err := r.value()
	if err != nil {
		return nil, err
	}
	switch kind {
	case '"':
		return string(unquoted(value)), nil
	case '0':
		number := string(value)
		return json.Number(number), checkNumber(number)
	case 't', 'f':
		return kind == 't', nil
	}
	return nil, nil
}

func checkNumber(number string) error {
	if len(number) > MaxNumberLength {
		return fmt.Errorf("a number is longer than the limit of %d characters", MaxNumberLength)
	}
	if i := exponentAt(number); i >= 0 {
		if exponent, err := strconv.Atoi(number[i+1:]); err != nil || exponent > MaxExponent || exponent < -MaxExponent {
			return fmt.Errorf("a number's exponent is beyond the limit of ±%d", MaxExponent)
		}
	}
	return nil
}

// exponentAt returns the index of a number's e, or -1.
func exponentAt(number string) int {
	return max(strings.IndexByte(number, 'e'), strings.IndexByte(number, 'E'))
}

// AppendCanonical appends a form of a decoded value that is equal for equal
// values, whatever their key order, spacing, escapes or spelling of numbers.
// It is for comparing and hashing, and is never sent. Unlike RFC 8785 it keeps
// 2^53 and 2^53+1 apart.
func AppendCanonical(dst []byte, value any) []byte {
	switch value := value.(type) {
	case map[string]any:
		dst = append(dst, '{')
		for i, name := range slices.Sorted(maps.Keys(value)) {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = AppendCanonical(append(AppendString(dst, name), ':'), value[name])
		}
		return append(dst, '}')
	case []any:
		dst = append(dst, '[')
		for i, element := range value {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = AppendCanonical(dst, element)
		}
		return append(dst, ']')
	case string:
		return AppendString(dst, value)
	case json.Number:
		return appendCanonicalNumber(dst, string(value))
	case bool:
		return strconv.AppendBool(dst, value)
	case nil:
		return append(dst, "null"...)
	}
	panic(fmt.Sprintf("wire: %T is not a decoded JSON value", value))
}

// appendCanonicalNumber writes significant digits and an exponent: 1500, 1.5e3
// and 1500.00 all become 15e2.
func appendCanonicalNumber(dst []byte, number string) []byte {
	number, negative := strings.CutPrefix(number, "-")
	exponent := 0
	if i := exponentAt(number); i >= 0 {
		exponent, _ = strconv.Atoi(number[i+1:]) // Decode has checked it
		number = number[:i]
	}
	whole, fraction, _ := strings.Cut(number, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return append(dst, '0')
	}
	if negative {
		dst = append(dst, '-')
	}
	exponent += len(padded) - len(digits) - len(fraction)
	return strconv.AppendInt(append(append(dst, digits...), 'e'), int64(exponent), 10)
}

// Fold returns the same text for names that a reader who ignores case could take as the same. Beyond ASCII, the
// Kelvin sign is a k and the long s an s, as in encoding/json, and the Turkish forms of i are an i, as in Java.
func Fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// Splice returns the text of an object with one member set, in its old place or
// else last. Every other byte stays as it is. The text must have passed DecodeObject.
func Splice(object Value, name string, value Value) Value {
	var start, end int
	members, _ := parse(object, lenient, func(r *reader) (members int, err error) {
		err = r.members(func(key string) error {
			old, err := r.value()
			members++
			if key == name {
				start, end = r.offset()-len(old), r.offset()
			}
			return err
		})
		return members, err
	})
	if end > 0 {
		return slices.Concat(object[:start], value, object[end:])
	}
	var member Value
	if members > 0 {
		member = Value(",")
	}
	brace := bytes.LastIndexByte(object, '}')
	return slices.Concat(object[:brace], member, String(name), Value(":"), value, object[brace:])
}

// AsSent returns the bytes that a value has in a message that Append wrote.
func AsSent(value Value) Value {
	value = bytes.Clone(value)
	blankLineBreaks(value)
	return value
}
