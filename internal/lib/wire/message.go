package wire

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// A Message is one JSON-RPC request, notification or response.
//
// It is written out from these fields alone, so nothing that writehold did not
// read (a second "method", a "Params") can ride along to the other side.
type Message struct {
	ID     Value  // nil in a notification, and in an error that answers nothing
	Method string // "" in a response
	Params Object
	Result Object
	Error  Value
}

// JSON-RPC's own error codes.
const (
	CodeParse          = -32700
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
)

// ErrInvalidMessage reports well-formed JSON that is not a JSON-RPC message.
var ErrInvalidMessage = errors.New("not a JSON-RPC 2.0 message")

// ErrTooDeep reports a message that is nested deeper than the decoder follows.
var ErrTooDeep = errors.New("the message is nested deeper than the limit of 10,000 levels")

// IsRequest reports whether m expects a response.
func (m Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// IsNotification reports whether m has a method and no id.
func (m Message) IsNotification() bool { return m.Method != "" && m.ID == nil }

// IsResponse reports whether m is a result or an error.
func (m Message) IsResponse() bool { return m.Method == "" }

// Parse reads one message in one pass. The message shares data's bytes.
//
// With an error it returns the id and method that it read before the fault, so
// that the call they belong to can be failed at once.
func Parse(data []byte) (Message, error) {
	e, err := parse(data, lenient, func(r *reader) (e envelope, err error) {
		err = r.members(func(name string) error { return e.read(r, name) })
		return e, err
	})
	if errors.Is(err, ErrNotObject) {
		return Message{}, fmt.Errorf("%w: %w", ErrInvalidMessage, err)
	}
	if err == nil {
		err = e.check()
	}
	if isTooDeep(err) {
		err = ErrTooDeep
		if e.ID == nil {
			e.ID = idAtEnd(data)
		}
	}
	if err != nil {
		return Message{ID: e.ID, Method: e.Method}, err
	}
	return e.Message, nil
}

// TrimFrame removes the byte order mark and the white space that some programs put around JSON.
func TrimFrame(frame []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(frame, []byte("\uFEFF")))
}

// SplitBatch returns the members of a batch, or else the frame as the only one.
func SplitBatch(frame Value) []Value {
	if frame.Kind() == '[' {
		if members, err := ParseArray(frame); err == nil {
			return members
		}
	}
	return []Value{frame}
}

// SameID reports whether two ids are equal, even if a string is escaped differently the second time.
func SameID(a, b Value) bool {
	first, ok := Unquote(a)
	second, alsoOK := Unquote(b)
	return bytes.Equal(a, b) || ok && alsoOK && first == second
}

// isTooDeep goes by the text, since the decoder does not export this error.
func isTooDeep(err error) bool {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	return ok && syntax.Err != nil && syntax.Err.Error() == "exceeded max depth"
}

var envelopeNames = []string{"jsonrpc", "id", "method", "params", "result", "error"}

type envelope struct {
	Message
	seen      uint8 // one bit for each of envelopeNames
	versioned bool
	nullID    bool
	fault     string // the first thing wrong; reading goes on, to find the id
}

func (e *envelope) read(r *reader, name string) (err error) {
	if i := slices.Index(envelopeNames, name); i >= 0 {
		if e.seen&(1<<i) != 0 {
			e.fault = strconv.Quote(name) + " appears twice"
		}
		e.seen |= 1 << i
	}
	if name == "params" && r.PeekKind() == '{' {
		e.Params, err = r.object()
		return err
	}
	if name == "result" && r.PeekKind() == '{' {
		e.Result, err = r.object()
		return err
	}
	value, err := r.value()
	if err != nil {
		return err
	}
	switch kind := value.Kind(); {
	case name == "jsonrpc":
		e.versioned = string(value) == `"2.0"`
	case name == "id" && (kind == '"' || kind == '0'):
		e.ID = value
	case name == "method" && kind == '"':
		e.Method, _ = Unquote(value)
	case name == "error" && kind == '{':
		e.Error = value
	case kind == 'n':
		e.nullID = e.nullID || name == "id"
	case slices.Contains(envelopeNames, name):
		e.fault = strconv.Quote(name) + " has the wrong type"
	}
	return nil
}

func (e *envelope) check() error {
	answers := e.Result != nil || e.Error != nil
	switch {
	case e.fault != "":
	case !e.versioned:
		e.fault = `"jsonrpc" must be "2.0"`
	case (e.Method != "") == answers, e.Result != nil && e.Error != nil:
		e.fault = `it needs exactly one of "method", "result" and "error"`
	case e.Method != "" && e.nullID:
		e.fault = `a request's "id" may not be null`
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", ErrInvalidMessage, e.fault)
}

// Append appends the message's JSON text to dst, on one line.
func (m Message) Append(dst []byte) []byte {
	dst = slices.Grow(dst, 64+len(m.ID)+len(m.Method)+m.Params.size()+m.Result.size()+len(m.Error))
	start := len(dst)
	dst = append(dst, `{"jsonrpc":"2.0"`...)
	if m.ID != nil {
		dst = append(append(dst, `,"id":`...), m.ID...)
	} else if m.IsResponse() {
		dst = append(dst, `,"id":null`...)
	}
	switch {
	case m.Method != "":
		dst = AppendString(append(dst, `,"method":`...), m.Method)
		if m.Params != nil {
			dst = m.Params.Append(append(dst, `,"params":`...))
		}
	case m.Error != nil:
		dst = append(append(dst, `,"error":`...), m.Error...)
	default:
		dst = m.Result.Append(append(dst, `,"result":`...))
	}
	blankLineBreaks(dst[start:])
	return append(dst, '}')
}

// blankLineBreaks keeps indented JSON from being split into several frames by
// stdio or SSE. In valid JSON a raw line break can only be white space.
func blankLineBreaks(text []byte) {
	for _, lineBreak := range []byte{'\n', '\r'} {
		for rest := text; ; {
			i := bytes.IndexByte(rest, lineBreak)
			if i < 0 {
				break
			}
			rest[i], rest = ' ', rest[i+1:]
		}
	}
}

// NewError returns a JSON-RPC error object. Data may be nil.
func NewError(code int, message string, data Value) Value {
	object := Object{{"code", Int(int64(code))}, {"message", String(message)}}
	if data != nil {
		object = append(object, Member{"data", data})
	}
	return object.Value()
}

// ErrorCode returns the code of a JSON-RPC error object, or 0 if it has none.
func ErrorCode(rpcError Value) int {
	code, _ := strconv.Atoi(string(ObjectOf(rpcError).Get("code")))
	return code
}
