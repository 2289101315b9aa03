package protocol

import (
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
)

func TestHeaderEncoding(t *testing.T) {
	for text, want := range map[string]string{
		"us-west1":           "us-west1",
		"":                   "",
		"Hello, 世界":          "=?base64?SGVsbG8sIOS4lueVjA==?=",
		" padded ":           "=?base64?IHBhZGRlZCA=?=",
		"line1\nline2":       "=?base64?bGluZTEKbGluZTI=?=",
		"=?base64?literal?=": "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?=",
	} {
		if back, ok := decodeHeader(want); encodeHeader(text) != want || !ok || back != text {
			t.Errorf("%q is encoded as %q and decoded as %q", text, encodeHeader(text), back)
		}
	}
	for _, malformed := range []string{"=?base64?!!?=", "é"} {
		if _, ok := decodeHeader(malformed); ok {
			t.Errorf("%q was accepted", malformed)
		}
	}
}

func TestHeaderParams(t *testing.T) {
	params, err := HeaderParams(wire.Value(`{"properties":{
		"n":{"type":"integer","x-mcp-header":"N"},
		"x-mcp-header":{"default":{"x-mcp-header":1}},
		"o":{"properties":{"b":{"type":["boolean","null"],"x-mcp-header":"B"}}}}}`))
	if err != nil || len(params) != 2 || params[1].Header != "Mcp-Param-B" {
		t.Fatalf("%v, %v", params, err)
	}
	given, _ := wire.ParseObject([]byte(`{"n":4.2e1,"o":{"b":false}}`))
	null, _ := wire.ParseObject([]byte(`{"o":{"b":null}}`))
	if !params[0].Matches(given, []string{"42"}) || !params[1].Matches(given, []string{"false"}) || !params[1].Matches(null, nil) {
		t.Error("a header that agrees was refused")
	}
	if params[0].Matches(given, nil) || params[0].Matches(given, []string{"43"}) || params[1].Matches(null, []string{"false"}) {
		t.Error("a header that disagrees was accepted")
	}
	for _, property := range []string{
		`{"type":"string","x-mcp-header":""}`,
		`{"type":"string","x-mcp-header":"a b"}`,
		`{"type":"number","x-mcp-header":"A"}`,
		`{"type":"string","x-mcp-header":"taken"}`,
		`{"items":{"type":"string","x-mcp-header":"A"}}`,
		`{"oneOf":[{"properties":{"b":{"type":"string","x-mcp-header":"A"}}}]}`,
	} {
		if _, err := HeaderParams(wire.Value(`{"properties":{"t":{"type":"string","x-mcp-header":"Taken"},"a":` + property + `}}`)); err == nil {
			t.Errorf("%s was accepted", property)
		}
	}
}
