package wire_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
)

func TestMessagesKeepTheirBytes(t *testing.T) {
	for _, text := range []string{
		`{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/call","params":{"z":1.50,"a":{"b": "\u00e9","a":1e400}}}`,
		`{"jsonrpc":"2.0","method":"notifications/initialized"}`,
		`{"jsonrpc":"2.0","id":"\u0061","result":{}}`,
		`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"no","extra":[]}}`,
		"{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"text\":\"\xff \\ud800\"}}",
	} {
		m, err := wire.Parse([]byte(text))
		if got := string(m.Append(nil)); err != nil || got != text {
			t.Errorf("%s came out as %s (%v)", text, got, err)
		}
	}
}

func TestNothingUnreadRidesAlong(t *testing.T) {
	m, err := wire.Parse([]byte("{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\",\"Method\":\"tools/call\",\"params\":{\"a\":[1,\r\n2]}}"))
	if got, want := string(m.Append(nil)), `{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":[1,  2]}}`; err != nil || got != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}

func TestInvalidMessagesStillGiveTheirID(t *testing.T) {
	for _, text := range []string{
		`{"jsonrpc":"2.0","method":"ping","method":"tools/call","id":7}`,
		`{"jsonrpc":"2.0","method":"ping","params":[],"id":7}`,
		`{"jsonrpc":"2.0","id":7,"result":{},"error":{}}`,
		`{"jsonrpc":"2.0","id":7,"result":"done"}`,
		`{"jsonrpc":"1.0","id":7,"method":"ping"}`,
		`{"jsonrpc":"2.0","id":7,"method":"ping"} {}`,
		`{"jsonrpc":"2.0","id":7,"result":{"a":`,
	} {
		if m, err := wire.Parse([]byte(text)); err == nil || string(m.ID) != "7" {
			t.Errorf("%s: id %s, error %v", text, m.ID, err)
		}
	}
}

func TestDecodeRefusesWhatParsersDisagreeOn(t *testing.T) {
	for text, want := range map[string]string{
		`{"a":{"b":1,"\u0062":2}}`: `"/a/b" appears twice`,
		"\"\xff\"":                 "UTF-8",
		`"\ud800"`:                 "surrogate",
		`1e1001`:                   "exponent",
		`{} {}`:                    "text follows",
		``:                         "missing",
		"[" + strings.Repeat(`"",`, wire.MaxValues) + "0]":                          "values",
		strings.Repeat("1", wire.MaxNumberLength+1):                                 "longer",
		strings.Repeat("[", wire.MaxDepth+1) + strings.Repeat("]", wire.MaxDepth+1): "deeper",
	} {
		if _, err := wire.Decode([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
	if _, err := wire.Decode([]byte(strings.Repeat("[", wire.MaxDepth) + strings.Repeat("]", wire.MaxDepth))); err != nil {
		t.Errorf("at the limit: %v", err)
	}
}

func TestCanonicalFormIsEqualOnlyForEqualValues(t *testing.T) {
	groups := [][]string{
		{`1500`, `1.5e3`, `1500.00`, `15E+2`, `150000e-2`}, {`"1500"`}, {`-1500`}, {`0.015`, `15e-3`}, {`0`, `-0.0`, `0e9`},
		{`9007199254740993`}, {`9007199254740992`},
		{`{"a":1,"b":"é"}`, ` { "b" : "\u00e9", "a":1.0 }`}, {`[1,2]`}, {`[2,1]`}, {`null`}, {`false`},
	}
	groupOf := map[string]int{}
	for i, group := range groups {
		for _, text := range group {
			value, err := wire.Decode([]byte(text))
			if err != nil {
				t.Fatal(err)
			}
			form := string(wire.AppendCanonical(nil, value))
			if other, seen := groupOf[form]; seen && other != i {
				t.Errorf("%s has the form of %s", text, groups[other][0])
			}
			groupOf[form] = i
		}
	}
	if len(groupOf) != len(groups) {
		t.Errorf("%d forms for %d values: %v", len(groupOf), len(groups), groupOf)
	}
}

func TestLineOverTheLimitFailsAlone(t *testing.T) {
	padding := strings.Repeat("x", wire.MaxMessage)
	lines := wire.NewLineReader(io.MultiReader(
		strings.NewReader(`{"jsonrpc":"2.0","id":1,"result":{"text":"`), strings.NewReader(padding), strings.NewReader("\"}}\n"),
		strings.NewReader(`{"result":{"id":5,"text":"`), strings.NewReader(padding), strings.NewReader(padding[:100_000]+`"},"jsonrpc":"2.0","id":2}`+"\n"),
		strings.NewReader("next\r\nlast")))
	for _, id := range []string{"1", "2"} {
		_, err := lines.Next()
		if tooLarge, ok := errors.AsType[*wire.TooLargeError](err); !ok || string(tooLarge.Partial.ID) != id {
			t.Fatalf("want message %s to be too large, got %v", id, err)
		}
	}
	for _, want := range []string{"next", "last"} {
		if line, err := lines.Next(); string(line) != want || err != nil {
			t.Fatalf("got %q, %v; want %q", line, err, want)
		}
	}
	if _, err := lines.Next(); err != io.EOF {
		t.Errorf("got %v at the end", err)
	}
}

func TestIDsAreComparedByValue(t *testing.T) {
	for ids, want := range map[[2]string]bool{
		{`"a"`, `"\u0061"`}: true, {`7`, `7`}: true, {`7`, `"7"`}: false, {`7`, `8`}: false, {`"a"`, `"b"`}: false,
	} {
		if got := wire.SameID(wire.Value(ids[0]), wire.Value(ids[1])); got != want {
			t.Errorf("SameID(%s, %s) = %v", ids[0], ids[1], got)
		}
	}
}
