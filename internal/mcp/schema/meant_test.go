package schema

import (
	"errors"
	"fmt"
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
)

const (
	fits     = "fits"
	misses   = "misses"
	unusable = "unusable"
)

func verdictOf(err error) string {
	if _, ok := errors.AsType[*UnusableError](err); ok {
		return unusable
	} else if err != nil {
		return misses
	}
	return fits
}

func withA(property string) string {
	return `{"properties":{"a":` + property + `,"n":{"type":"number"}}}`
}

var faultySchemas = map[string]map[string]string{
	// Defaults.
	`{"required":["a","b"],"properties":{"a":{"enum":["css"],"default":"css"}}}`: {
		`{"b":1}`: fits, `{}`: misses, `{"a":"x","b":1}`: misses, `{"a":null,"b":1}`: misses, `{"A":"x","b":1}`: misses,
	},
	withA(`{"items":{"required":["x"],"properties":{"x":{"$ref":"#/properties/a/$defs/x"}}},"$defs":{"x":{"default":0}}}`): {
		`{"a":[{}]}`: fits,
	},
	`{"oneOf":[{"required":["a"],"properties":{"a":{"default":1}}},{"required":["b"]}]}`: {`{"b":1}`: fits, `{}`: fits},
	`{"required":["default"],"properties":{"default":{}}}`:                               {`{}`: misses},

	// Null.
	withA(`{"type":"string","anyOf":[{"type":"string","maxLength":1},{"type":"null"}]}`): {
		`{"a":null}`: fits, `{"a":"xx"}`: misses, `{"n":null}`: misses, `{"a":null,"n":"1"}`: misses,
	},
	withA(`{"type":["null","string"],"enum":["x"]}`):                 {`{"a":null}`: fits, `{"a":"y"}`: misses},
	withA(`{"type":"string","enum":["x",null]}`):                     {`{"a":null}`: fits},
	withA(`{"type":"string","default":null}`):                        {`{"a":null}`: fits, `{"a":1}`: misses},
	withA(`{"nullable":true,"allOf":[{"$ref":"#/properties/n"}]}`):   {`{"a":null}`: fits, `{"a":"1"}`: misses},
	withA(`{"default":null,"properties":{"x":{}},"required":["x"]}`): {`{"a":{"x":1,"X":2}}`: misses},

	// Objects that nothing fits.
	`{"required":["b"],"additionalProperties":false,"properties":{"a":{}}}`: {`{"b":1}`: fits, `{"b":1,"c":1}`: misses},
	`{"allOf":[{"additionalProperties":false,"properties":{"a":{"type":"number"}}},
		{"additionalProperties":false,"properties":{"b":{}}}]}`: {
		`{"a":1,"b":1}`: fits, `{"a":"1","b":1}`: misses, `{"c":1}`: misses,
	},
	`{"type":"string"}`: {`{}`: unusable},

	// Gaps.
	withA(`{"items":{"$ref":"#/components/schemas/Filter"}}`): {
		`{"n":1}`: fits, `{"a":[]}`: fits, `{"n":"1"}`: misses, `{"a":[1]}`: unusable, `{"a":[1],"n":"1"}`: misses,
	},
	withA(`{"anyOf":[{"$ref":"#/$defs/gone"},{"type":"null"}]}`): {`{"a":null}`: fits, `{"a":{}}`: unusable},
	withA(`{"$ref":"#/$defs/gone","default":null}`):              {`{}`: fits, `{"a":{}}`: unusable},
	withA(`{"oneOf":[{"$ref":"#/$defs/x"},{"$ref":"#y"}]}`):      {`{"a":1}`: unusable},
	withA(`{"not":{"$ref":"#/$defs/x"}}`):                        {`{"a":1}`: unusable},
	withA(`{"$ref":"https://example.com/a.json"}`):               {`{}`: fits, `{"a":1}`: unusable},
	withA(`{"type":"string","pattern":"("}`):                     {`{}`: fits, `{"a":"x"}`: unusable, `{"a":1}`: misses},
	withA(`{"type":"file"}`):                                     {`{}`: fits, `{"a":"x"}`: unusable},
	`{"$defs":{"unused":{"$ref":"#/$defs/gone"}}}`:               {`{"a":1}`: fits},

	// No gaps.
	`{"$defs":{"a/b c":{"type":"null"}},"properties":{"a":{"$ref":"#/$defs/a~1b%20c"}}}`: {`{"a":null}`: fits, `{"a":1}`: misses},
	`{"x":{"title":"T","description":"D","type":"number"},"properties":{"a":{"$ref":"#/x"}}}`: {
		`{"a":1}`: fits, `{"a":null}`: misses,
	},
}

func TestWhatFaultySchemasMean(t *testing.T) {
	for schema, calls := range faultySchemas {
		s, anyUnusable := compile(t, schema), false
		for args, want := range calls {
			err := s.CheckArguments(decode(t, args).(map[string]any), nil)
			anyUnusable = anyUnusable || want == unusable
			if verdictOf(err) != want {
				t.Errorf("%s with %s: got %v, want that it %s", schema, args, err, want)
			}
		}
		if fault := s.ArgumentsFault(); anyUnusable && fault == nil {
			t.Errorf("%s has no fault", schema)
		}
	}
	got := checkArguments(t, withA(`{"type":["string","null"]}`), `{"a":1}`)
	if want := "arguments.a: must be null or string"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

// FuzzCheck holds that doctor names every schema which can leave a call unchecked.
func FuzzCheck(f *testing.F) {
	for schema, calls := range faultySchemas {
		for args := range calls {
			f.Add([]byte(schema), []byte(args))
		}
	}
	f.Fuzz(func(t *testing.T, schema, text []byte) {
		s, err := Compile(schema)
		args, argsErr := wire.DecodeObject(text)
		if err != nil || argsErr != nil {
			return
		}
		if err := s.CheckArguments(args, nil); verdictOf(err) == unusable && s.ArgumentsFault() == nil {
			t.Errorf("%s with %s: %v, but the schema has no fault", schema, text, err)
		}
	})
}
