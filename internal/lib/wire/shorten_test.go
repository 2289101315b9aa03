package wire

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

// A text with long runs in it, wherever they fall, is read just as the library reads the whole of it.
func FuzzLongRuns(f *testing.F) {
	for _, shape := range []string{
		`{"a":"~","b":["~é~",1],"c":"\n~"}`, `{"~":1,"b":{"~":2}}`, `{"~":1, "~":2}`, `{"a":"\~"}`, `{"a":"\u0~"}`,
		`{"a":"\ud83d~"}`, "{\"a\":\"~\x1f~\"}", "{\"a\":\"~\xff~\"}", `{"a":[~1]}`, `{"a":"~"}~`, `{"a":"~`, `{"a":~}`,
	} {
		for _, filler := range []string{"n", "0", " ", "1,"} {
			f.Add(shape, filler, uint16(0))
			f.Add(shape, filler, uint16(block-len(`{"a":"\`)))
		}
	}
	f.Fuzz(func(t *testing.T, shape, filler string, indent uint16) {
		if len(shape) > 100 || filler == "" {
			return
		}
		run := strings.Repeat(filler, 8*block/len(filler))
		text := Value(strings.Repeat(" ", int(indent%block)) + strings.ReplaceAll(shape, "~", run))
		object, err := ParseObject(text)
		if valid := text.Kind() == '{' && text.IsValid(lenient...); valid != (err == nil) {
			t.Fatalf("%q is valid: %v; ParseObject says: %v", shape, valid, err)
		}
		var members map[string]json.RawMessage
		if err == nil && json.Unmarshal(text, &members) == nil {
			for name, want := range members {
				if got := object.Get(name); !bytes.Equal(got, want) {
					t.Errorf("%q: a member has %d bytes, and not %d", shape, len(got), len(want))
				}
			}
		}
		got, err := Decode(text)
		if err != nil {
			if text.IsValid() && !strings.Contains(err.Error(), "limit") {
				t.Errorf("%q was refused: %v", shape, err)
			}
			return
		}
		var want any
		standard := json.NewDecoder(bytes.NewReader(text))
		standard.UseNumber()
		if !text.IsValid() || standard.Decode(&want) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q was misread", shape)
		}
	})
}

func TestOnlyPlainCharactersAreCut(t *testing.T) {
	for c := range 256 {
		for at := range block {
			text := [block]byte(bytes.Repeat([]byte(" "), block))
			text[at] = byte(c)
			if want := c >= ' ' && c < 0x80 && c != '"' && c != '\\'; isPlain(&text) != want {
				t.Fatalf("byte %#x at %d is plain: %v", c, at, !want)
			}
		}
	}
}
