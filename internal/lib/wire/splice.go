package wire

import (
	"bytes"
	"slices"
)

// Splice returns the text of an object with one member set, in its old place or
// else last. Every other byte stays as it is. The text must have passed DecodeObject.
func Splice(object Value, name string, value Value) Value {
	r := newReader(object)
	defer r.release()
	var start, end, members int
	r.members(func(key string) error {
		old, err := r.value()
		members++
		if key == name {
			end = int(r.InputOffset())
			start = end - len(old)
		}
		return err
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
