package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// MaxMessage is the most bytes in one message, on any transport.
const MaxMessage = 32 << 20

// TooLargeError reports a message over MaxMessage that was skipped.
type TooLargeError struct {
	// Partial holds the id and method if either end of the message showed them.
	Partial Message
	// NoRoom is set if the message is within MaxMessage, but LineReader.Room refused it.
	NoRoom error
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("the message is over the limit of %d MiB", MaxMessage>>20)
}

// ReadAll reads one message, whose size is -1 if it is not known.
func ReadAll(in io.Reader, size int64) (message []byte, err error) {
	if size < 0 {
		message, err = io.ReadAll(io.LimitReader(in, MaxMessage+1))
	} else if size <= MaxMessage {
		message = make([]byte, size)
		var n int
		n, err = io.ReadFull(in, message)
		message = message[:n]
	}
	if size > MaxMessage || len(message) > MaxMessage {
		return nil, new(TooLargeError)
	}
	return message, err
}

// ReadLines gives take each line that is not blank, trimmed, until in ends. The error with a
// line is nil or says that it was skipped.
func ReadLines(in io.Reader, take func([]byte, *TooLargeError)) error {
	return NewLineReader(in).Each(take)
}

// Each is ReadLines.
func (r *LineReader) Each(take func([]byte, *TooLargeError)) error {
	for {
		line, err := r.Next()
		line = TrimFrame(line)
		switch skipped, _ := errors.AsType[*TooLargeError](err); {
		case skipped != nil, len(line) > 0:
			take(line, skipped)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

// A LineReader reads newline-delimited frames in bounded memory.
type LineReader struct {
	in *bufio.Reader
	// Room, if set, is asked as a long line grows. If it returns an error, the line is skipped.
	Room func(size int) error
}

// NewLineReader returns a LineReader that reads from in.
func NewLineReader(in io.Reader) *LineReader {
	return &LineReader{in: bufio.NewReaderSize(in, headSize)}
}

// Next returns the next line without its line ending; the caller may keep it.
// After a *TooLargeError the reader is at the start of the following line.
func (r *LineReader) Next() ([]byte, error) {
	var pieces [][]byte
	for size := 0; ; {
		piece, err := r.in.ReadSlice('\n')
		size += len(piece)
		if errors.Is(err, bufio.ErrBufferFull) {
			pieces = append(pieces, bytes.Clone(piece))
			var noRoom error
			if r.Room != nil && size <= MaxMessage {
				noRoom = r.Room(size)
			}
			if size > MaxMessage || noRoom != nil {
				skipped := r.skip(pieces[0], pieces[len(pieces)-1])
				skipped.NoRoom = noRoom
				return nil, skipped
			}
			continue
		}
		if err != nil && (size == 0 || err != io.EOF) {
			return nil, err
		}
		line := bytes.TrimRight(slices.Concat(append(pieces, piece)...), "\r\n")
		if len(line) > MaxMessage {
			return nil, TooLarge(line, line)
		}
		return line, nil
	}
}

// How much of a skipped message's start and end is searched for its id.
const headSize, endSize = 64 << 10, 1024

func (r *LineReader) skip(head, tail []byte) *TooLargeError {
	for {
		piece, err := r.in.ReadSlice('\n')
		tail = slices.Concat(lastBytes(tail), lastBytes(piece))
		if !errors.Is(err, bufio.ErrBufferFull) {
			return TooLarge(head, tail)
		}
	}
}

// Skim reads a message without keeping it, and returns its id and method if either end of it shows them.
func Skim(in io.Reader) Message {
	in = io.LimitReader(in, MaxMessage)
	head, err := io.ReadAll(io.LimitReader(in, headSize))
	tail := bytes.Clone(lastBytes(head))
	for piece := make([]byte, headSize); err == nil; {
		var n int
		n, err = in.Read(piece)
		tail = append(append(tail[:0], lastBytes(tail)...), lastBytes(piece[:n])...)
	}
	return TooLarge(head, tail).Partial
}

func lastBytes(b []byte) []byte { return b[max(0, len(b)-endSize):] }

// The TypeScript SDK writes the id last. One closing brace after it means that
// it is the envelope's own.
var trailingID = lazyregexp.Compile(`,\s*"id"\s*:\s*(-?\d+|"[^"\\]*")\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}\s*$`)

// idAtEnd returns the id of a message that cannot be read as far as that, or nil.
func idAtEnd(tail []byte) Value {
	if match := trailingID().FindSubmatch(lastBytes(tail)); match != nil && Value(match[1]).IsValid() {
		return bytes.Clone(match[1])
	}
	return nil
}

// TooLarge returns the error for the message over MaxMessage that starts with head and ends with tail.
func TooLarge(head, tail []byte) *TooLargeError {
	partial, _ := Parse(head[:min(len(head), headSize)])
	if partial.ID == nil {
		partial.ID = idAtEnd(tail)
	}
	return &TooLargeError{Partial: Message{ID: partial.ID, Method: partial.Method}}
}
