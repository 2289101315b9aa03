package harness

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
)

// MetaKey is the member of _meta that belongs to writehold.
const MetaKey = "dev.writehold/call"

// A Message is a line or an HTTP body, exactly as it arrived.
type Message struct {
	Raw    string
	ID     string      // as JSON; empty if it has none
	Method string      // empty for a response, a batch or what is not JSON
	Tool   string      // of a tools/call
	Header http.Header // nil on stdio
}

func parse(raw string, header http.Header) Message {
	m := Message{Raw: raw, Header: header, ID: Get(raw, "id"), Method: TextAt(raw, "method")}
	if m.Method == "tools/call" {
		m.Tool = unquote(m.Get("params", "name"))
	}
	return m
}

// Get returns the exact bytes at a path of member names, or "".
func (m Message) Get(path ...string) string { return Get(m.Raw, path...) }

// Arguments returns the exact bytes of a tools/call's arguments.
func (m Message) Arguments() string { return m.Get("params", "arguments") }

// Get returns the exact bytes at a path of member names in a JSON object, or "".
func Get(object string, path ...string) string {
	for _, name := range path {
		var members map[string]json.RawMessage
		if json.Unmarshal([]byte(object), &members) != nil {
			return ""
		}
		object = string(members[name])
	}
	return object
}

// TextAt returns the string at a path in a JSON object, or "" if there is none.
func TextAt(object string, path ...string) string { return unquote(Get(object, path...)) }

// Quote returns text as a JSON string, which is a YAML string too.
func Quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

func unquote(quoted string) (text string) {
	json.Unmarshal([]byte(quoted), &text) // anything but a string gives ""
	return text
}

func eachLine(r io.Reader, handle func(line string)) {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, 256<<20)
	for lines.Scan() {
		handle(lines.Text())
	}
}

// An inbox keeps every message that a peer has received.
type inbox struct {
	mu       sync.Mutex
	messages []Message
}

func (in *inbox) add(m Message) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.messages = append(in.messages, m)
}

// Received returns every message so far, in order.
func (in *inbox) Received() []Message {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.messages)
}

// Requests returns the requests and notifications so far that have this method.
func (in *inbox) Requests(method string) []Message {
	return slices.DeleteFunc(in.Received(), func(m Message) bool { return m.Method != method })
}

// Transcript returns every message so far, one to a line.
func (in *inbox) Transcript() string {
	var text strings.Builder
	for _, m := range in.Received() {
		text.WriteString(m.Raw + "\n")
	}
	return text.String()
}

// A Result is the answer to a tools/call.
type Result struct {
	Message
	IsError bool
	Text    string // of all text content
	Call    struct {
		ID, State, Code string
		Sent, Retry     any
	} // from _meta[MetaKey]

	t testing.TB
}

func newResult(t testing.TB, m Message) Result {
	t.Helper()
	r := Result{Message: m, t: t}
	var result struct {
		IsError bool
		Content []struct{ Text string }
	}
	if err := json.Unmarshal([]byte(m.Get("result")), &result); err != nil {
		t.Fatalf("not a tool result: %.2000s", m.Raw)
	}
	r.IsError = result.IsError
	for _, content := range result.Content {
		r.Text += content.Text
	}
	if meta := m.Get("result", "_meta", MetaKey); meta != "" {
		check(t, json.Unmarshal([]byte(meta), &r.Call))
	}
	return r
}

// OK ends the test if the result is an error.
func (r Result) OK() Result {
	r.t.Helper()
	if r.IsError {
		r.t.Fatalf("the call failed: %.2000s", r.Raw)
	}
	return r
}

// Refused ends the test unless the result is a well-formed refusal with one of
// these codes.
func (r Result) Refused(codes ...string) Result {
	r.t.Helper()
	if !r.IsError || !slices.Contains(codes, r.Call.Code) {
		r.t.Fatalf("want a refusal with a code in %v, got: %.2000s", codes, r.Raw)
	}
	if r.Text == "" || r.Get("result", "structuredContent") != "" {
		r.t.Errorf("a refusal has text and no structuredContent, got: %.2000s", r.Raw)
	}
	return r
}

// Held ends the test unless the call waits for approval. It returns the call's id.
func (r Result) Held() string {
	r.t.Helper()
	return r.Refused("approval_pending").Call.ID
}
