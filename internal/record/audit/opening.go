package audit

import (
	"bytes"
	"strconv"
	"time"
)

// Every record opens with its seq, time and event, and then its call's id if it
// has one. None of these needs escaping, so they can be read without a parser.

// member returns the text of a record's nth member, if it has that name.
func member(line []byte, n int, name string) []byte {
	for range n {
		_, line, _ = bytes.Cut(line, []byte(`,"`))
	}
	rest, named := bytes.CutPrefix(line, []byte(name))
	if !named {
		return nil
	}
	text, _, _ := bytes.Cut(rest, []byte(`"`))
	return text
}

// TimeOf returns when a record was written.
func TimeOf(line []byte) (t time.Time) {
	t.UnmarshalText(member(line, 1, `time":"`)) // it stays zero for what is no record
	return t
}

// EventOf returns a record's event.
func EventOf(line []byte) []byte { return member(line, 2, `event":"`) }

// CallOf returns the id that a record is filed under, or nil.
func CallOf(line []byte) []byte { return member(line, 3, `call_id":"`) }

// SeqOf returns a record's place in the log, or 0.
func SeqOf(line []byte) int64 {
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(line, []byte(seqPrefix)), []byte(","))
	seq, _ := strconv.ParseInt(string(digits), 10, 64)
	return seq
}
