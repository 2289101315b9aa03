// Package sse reads server-sent events, as the HTML standard defines them, in
// bounded memory.
package sse

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"
)

// An Event is one dispatched event. The caller may keep its Data.
type Event struct {
	Name string // "message" unless the server named it
	Data []byte
}

// A Position is what a client needs to resume a stream.
type Position struct {
	LastID string
	Retry  time.Duration // zero unless the server has set it
}

const (
	keptEnd  = 1024 // bytes kept from the end of data that is over the limit
	maxField = 4096 // an id goes into a header, so a longer one is of no use
)

type reader struct {
	position *Position
	limit    int
	in       *bufio.Reader
	started  bool
	afterCR  bool
}

var buffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 32<<10) }}

// Read gives take each event of one connection while it asks for more, and keeps position up to date. The error
// says why the stream ended before that. Data that is longer than limit loses its middle, but remains longer.
func Read(in io.Reader, position *Position, limit int, take func(Event) (more bool)) error {
	r := reader{position: position, limit: limit, in: buffers.Get().(*bufio.Reader)}
	defer buffers.Put(r.in)
	defer r.in.Reset(nil)
	r.in.Reset(in)
	for {
		if event, err := r.next(); err != nil || !take(event) {
			return err
		}
	}
}

// next returns the next event. One that the stream's end cuts short is discarded.
func (r *reader) next() (Event, error) {
	event, id := Event{Name: "message"}, r.position.LastID
	for {
		line, err := r.line()
		if err != nil {
			return Event{}, err
		}
		if len(line) == 0 {
			r.position.LastID = id
			if event.Data != nil {
				return event, nil
			}
			event.Name = "message"
			continue
		}
		field, value, found := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		if !found {
			value = []byte{}
		}
		switch string(field) {
		case "data":
			if event.Data != nil {
				value = r.extend(append(event.Data, '\n'), value)
			}
			event.Data = value
		case "event":
			event.Name = cmp.Or(string(value), "message")
		case "id":
			if len(value) <= maxField && bytes.IndexByte(value, 0) < 0 {
				id = string(value)
			}
		case "retry":
			if milliseconds, err := strconv.ParseUint(string(value), 10, 32); err == nil {
				r.position.Retry = time.Duration(milliseconds) * time.Millisecond
			}
		}
	}
}

// line returns the next line, which ends with CR, LF or both.
func (r *reader) line() ([]byte, error) {
	var line []byte
	for {
		if _, err := r.in.Peek(1); err != nil {
			return nil, err
		}
		text, _ := r.in.Peek(r.in.Buffered())
		afterCR := r.afterCR
		r.afterCR = false
		if afterCR && text[0] == '\n' {
			r.in.Discard(1)
			continue
		}
		end := lineEnd(text)
		line = r.extend(line, text[:end])
		if end == len(text) {
			r.in.Discard(end)
			continue
		}
		r.afterCR = text[end] == '\r'
		r.in.Discard(end + 1)
		if !r.started {
			r.started, line = true, bytes.TrimPrefix(line, []byte("\uFEFF"))
		}
		return line, nil
	}
}

// lineEnd returns the index of the first CR or LF, or else len(text).
func lineEnd(text []byte) int {
	for _, ending := range []byte{'\n', '\r'} {
		if i := bytes.IndexByte(text, ending); i >= 0 {
			text = text[:i]
		}
	}
	return len(text)
}

// extend appends more to text, and cuts out the middle of what is over the limit.
func (r *reader) extend(text, more []byte) []byte {
	kept := r.limit + keptEnd // with room for a field's name
	if cap(text)-len(text) < len(more) {
		text = slices.Grow(text, max(len(more), min(len(text), kept+2*keptEnd-len(text))))
	}
	text = append(text, more...)
	if len(text) > kept+2*keptEnd {
		text = append(text[:kept], text[len(text)-keptEnd:]...)
	}
	return text
}
