package wire_test

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/writehold/writehold/internal/lib/wire"
)

// standard reads JSON with another parser than ours.
func standard(t *testing.T, text []byte) (value any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil || !json.Valid(text) {
		t.Fatalf("%q is not JSON: %v", text, err)
	}
	return value
}

// A frame that is accepted leaves as one line, which means the same to us and to a Go server.
func FuzzFrame(f *testing.F) {
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools\/call","Method":"ping","params":{"name":"t","a":[{}]}}`))
	f.Add([]byte("{\"result\":{\"a\":\r\n\"\xff\"},\"jsonrpc\":\"2.0\",\"id\":\"\\u0061\"}"))
	f.Add([]byte(`{"jsonrpc":"2.0","id":null,"error":{"code":-32700},"params":null}`))
	f.Fuzz(func(t *testing.T, frame []byte) {
		m, err := wire.Parse(frame)
		if m.ID != nil && !json.Valid(m.ID) {
			t.Fatalf("the id %q would break the answer", m.ID)
		}
		if err != nil {
			return
		}
		sent := m.Append(nil)
		var server struct{ Method string }
		if err := json.Unmarshal(sent, &server); err != nil || server.Method != m.Method || bytes.ContainsAny(sent, "\r\n") {
			t.Fatalf("the method is %q, and in %q a server reads %q (%v)", m.Method, sent, server.Method, err)
		}
		if again, err := wire.Parse(sent); err != nil || !bytes.Equal(again.Append(nil), sent) {
			t.Errorf("%q is read again as %q (%v)", sent, again.Append(nil), err)
		}
		given := standard(t, frame).(map[string]any)
		for name, value := range standard(t, sent).(map[string]any) {
			if !reflect.DeepEqual(value, given[name]) {
				t.Errorf("%s of %q left as in %q", name, frame, sent)
			}
		}
	})
}

// Lines are the same wherever reads and the buffer end.
func FuzzLines(f *testing.F) {
	f.Add("a\r\n\nb\rc\nlast", uint16(0))
	f.Add("a\r\nb", uint16(1<<16-2))
	f.Fuzz(func(t *testing.T, text string, padding uint16) {
		start := strings.Repeat("x", int(padding))
		lines := wire.NewLineReader(io.MultiReader(strings.NewReader(start), iotest.OneByteReader(strings.NewReader(text))))
		for want := range strings.Lines(start + text) {
			if got, err := lines.Next(); err != nil || string(got) != strings.TrimRight(want, "\r\n") {
				t.Fatalf("got %q (%v), want %q", got, err, want)
			}
		}
		if _, err := lines.Next(); err != io.EOF {
			t.Errorf("got %v at the end", err)
		}
	})
}

// The value that rules see must be the value that a server reads from what is sent.
func FuzzDecidedIsSent(f *testing.F) {
	f.Add(`{"a":[1,2.50,{"b":null}],"c":"\u2028\n"}`)
	f.Add("{\"a\":\r\n1e2}")
	f.Add(`{"a":1},"arguments":{"a":2}`)
	f.Fuzz(func(t *testing.T, arguments string) {
		m, err := wire.Parse([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"arguments":` + arguments + `}}`))
		if err != nil {
			return
		}
		decided, err := wire.Decode(m.Params.Get("arguments"))
		if err != nil {
			return
		}
		sent := m.Append(nil)
		var received struct{ Params map[string]any }
		server := json.NewDecoder(bytes.NewReader(sent))
		server.UseNumber()
		if err := server.Decode(&received); err != nil || bytes.ContainsAny(sent, "\r\n") || !reflect.DeepEqual(received.Params["arguments"], decided) {
			t.Errorf("decided on %#v, sent %q (%v)", decided, sent, err)
		}
	})
}

// Twins are told by the canonical form, so it must keep every value and no spelling.
func FuzzCanonical(f *testing.F) {
	f.Add(`{"b":[1500,-0.0,0.015],"a":"\u00e9"}`, `{"a":"é","b":[1.5e3,0,15E-3]}`)
	f.Add(`9007199254740993`, `9007199254740992`)
	f.Fuzz(func(t *testing.T, first, second string) {
		a, errA := wire.Decode([]byte(first))
		b, errB := wire.Decode([]byte(second))
		if errA != nil || errB != nil {
			return
		}
		form := wire.AppendCanonical(nil, a)
		if !sameValue(standard(t, form), a) || bytes.Equal(form, wire.AppendCanonical(nil, b)) != sameValue(a, b) {
			t.Errorf("%s has the form %s, and %s has %s", first, form, second, wire.AppendCanonical(nil, b))
		}
	})
}

func sameValue(a, b any) bool {
	switch a := a.(type) {
	case json.Number:
		b, _ := b.(json.Number)
		x, _ := new(big.Rat).SetString(string(a))
		y, ok := new(big.Rat).SetString(string(b))
		return ok && x.Cmp(y) == 0
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameValue)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, sameValue)
	}
	return a == b
}

// Filling in a call's id changes no other argument.
func FuzzSplice(f *testing.F) {
	f.Add(`{"a":{"id":1}, "\u0069d" : [2] }`, "id")
	f.Add(` { } `, `"`)
	f.Fuzz(func(t *testing.T, arguments, name string) {
		want, err := wire.DecodeObject([]byte(arguments))
		if err != nil || !utf8.ValidString(name) {
			return
		}
		want[name] = "filled"
		spliced := wire.Splice(wire.Value(arguments), name, wire.String("filled"))
		if got, err := wire.DecodeObject(spliced); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s with %q became %s (%v)", arguments, name, spliced, err)
		}
	})
}
