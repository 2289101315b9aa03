package schema

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/testenv"
)

func compile(t testing.TB, text string) *Schema {
	t.Helper()
	s, err := Compile(wire.Value(text))
	if err != nil {
		t.Fatalf("Compile(%.200s): %v", text, err)
	}
	return s
}

func decode(t testing.TB, text string) any {
	t.Helper()
	value, err := wire.Decode([]byte(text))
	if err != nil {
		t.Fatalf("Decode(%.200s): %v", text, err)
	}
	return value
}

func checkArguments(t testing.TB, schema, args string) error {
	t.Helper()
	return compile(t, schema).CheckArguments(decode(t, args).(map[string]any), nil)
}

func TestMeaning(t *testing.T) {
	const draft7 = `"$schema":"http://json-schema.org/draft-07/schema#",`
	for name, test := range map[string]struct{ schema, good, bad string }{
		"2020-12 by default":   {`{"$ref":"#/$defs/n","maximum":5,"$defs":{"n":{"type":"number"}}}`, `5`, `6`},
		"draft-07 $ref":        {`{` + draft7 + `"$ref":"#/definitions/n","maximum":5,"definitions":{"n":{"type":"number"}}}`, `6`, `"6"`},
		"draft-04":             {`{"$schema":"http://json-schema.org/draft-04/schema","minimum":1,"exclusiveMinimum":true,"required":[]}`, `2`, `1`},
		"draft-04 id":          {`{"$schema":"http://json-schema.org/draft-04/schema#","items":{"$ref":"#n"},"definitions":{"n":{"id":"#n","type":"null"}}}`, `[null]`, `[1]`},
		"exact numbers":        {`{"maximum":9007199254740992}`, `9007199254740992`, `9007199254740993`},
		"format":               {`{"type":"string","format":"email"}`, `"x"`, `1`},
		"format in draft-07":   {`{` + draft7 + `"$ref":"#/x/y","x":{"y":{"type":"string","format":"regex"}}}`, `"("`, `1`},
		"recursion":            {`{"type":"array","items":{"$ref":"#"}}`, `[[[]]]`, `[[[1]]]`},
		"dynamic recursion":    {`{"$dynamicAnchor":"n","type":"array","items":{"$dynamicRef":"#n"}}`, `[[]]`, `[[1]]`},
		"unevaluated":          {`{"allOf":[{"properties":{"a":true}}],"unevaluatedProperties":false}`, `{"a":1}`, `{"b":1}`},
		"unique":               {`{"uniqueItems":true}`, `[1,"1",[[1],2],[[1,2]]]`, `[{"a":1,"b":2},{"b":2.0,"a":1}]`},
		"null keywords":        {`{"type":"object","description":null,"required":null,"properties":null}`, `{}`, `1`},
		"null const":           {`{"const":null}`, `null`, `1`},
		"odd annotations":      {`{"type":"string","examples":"x","title":1,"deprecated":"soon"}`, `"x"`, `1`},
		"empty list as object": {`{"type":"object","properties":[]}`, `{}`, `[]`},
		"required true":        {`{"required":false,"properties":{"a":{"required":true},"b":{"required":false}}}`, `{"a":1}`, `{"b":1}`},
		"repeats":              {`{` + draft7 + `"required":["a","a"],"properties":{"a":{"enum":[1,1.0]}}}`, `{"a":1}`, `{"a":2}`},
		"empty enum":           {`{` + draft7 + `"properties":{"a":{"enum":[]}}}`, `{}`, `{"a":1}`},
		"older tuple":          {`{"items":[{"type":"string"}],"additionalItems":false}`, `["a"]`, `["a",1]`},
		"newer tuple":          {`{` + draft7 + `"prefixItems":[{"type":"string"}],"items":false}`, `["a"]`, `[1]`},
		"nullable":             {`{"type":"string","enum":["a"],"nullable":true}`, `null`, `"b"`},
		"type names":           {`{"type":"OBJECT","properties":{"a":"int","b":{"type":"any"}}}`, `{"a":1,"b":[]}`, `{"a":1.5}`},
		"quoted bound":         {`{"maximum":"10"}`, `10`, `11`},
		"repeated $id":         {`{"items":{"$id":"T","type":"array","items":{"$id":"T","$id2":1,"type":"null"}}}`, `[[null]]`, `[[1]]`},
		"pointer as $id":       {`{"items":{"$id":"#/items","type":"null"}}`, `[null]`, `[1]`},
		"keywords as names":    {`{"properties":{"title":{"type":"null"},"format":false}}`, `{"title":null}`, `{"title":1}`},
		"keywords as data":     {`{"const":{"title":"x","type":"INT"}}`, `{"title":"x","type":"INT"}`, `{"type":["integer"]}`},
	} {
		t.Run(name, func(t *testing.T) {
			s := compile(t, test.schema)
			if err := s.CheckResult(decode(t, test.good)); err != nil {
				t.Errorf("%s was refused: %v", test.good, err)
			}
			if s.CheckResult(decode(t, test.bad)) == nil {
				t.Errorf("%s passed", test.bad)
			}
		})
	}
}

func TestDraftSpellings(t *testing.T) {
	for address, ignoresSiblings := range map[string]bool{
		"http://json-schema.org/draft-07/schema#":       true,
		"https://json-schema.org/draft-07/schema":       true,
		"https://json-schema.org/draft/07/schema#":      true,
		"http://json-schema.org/draft-06/schema#":       true,
		"https://json-schema.org/draft/2019-09/schema":  false,
		"http://json-schema.org/draft/2020-12/schema#":  false,
		"https://json-schema.org/draft-2020-12/schema/": false,
		"http://json-schema.org/schema#":                false,
	} {
		err := checkArguments(t, `{"$schema":"`+address+`","$ref":"#/definitions/a","required":["x"],"definitions":{"a":{}}}`, `{}`)
		if (err == nil) != ignoresSiblings {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestAbsentSchemaAllowsAnything(t *testing.T) {
	for _, schema := range []string{"", "null", "{}", "true"} {
		if err := checkArguments(t, schema, `{"a":1}`); err != nil {
			t.Errorf("%q: %v", schema, err)
		}
	}
}

func TestRefusedSchemas(t *testing.T) {
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for schema, want := range map[string]string{
		`{"$ref":"file:///` + strings.TrimPrefix(filepath.ToSlash(file), "/") + `"}`: "never loads",
		`{"$ref":"other.json"}`:                             "never loads",
		`{"$ref":"#/$defs/missing"}`:                        "not found",
		`{"$schema":"urn:my-dialect"}`:                      "is not one of",
		`{"type":"object","type":"string"}`:                 "appears twice",
		`{"type":"text"}`:                                   "not one of JSON's",
		`{"required":"a"}`:                                  "schema.required: must be array",
		`{"pattern":"("}`:                                   "not a regular expression",
		`"object"`:                                          "not a valid JSON Schema",
		`{"not":{"$ref":"#"}}`:                              "refers to itself",
		`{"items":{"$id":"a","items":{"$dynamicRef":"#"}}}`: "$dynamicRef",
		nest(`{"not":`, `{}`, `}`, MaxChain):                "in a row",
		`{"anyOf":[` + strings.Repeat(`{},`, MaxSubschemas) + `{}]}`: "subschemas",
	} {
		if _, err := Compile(wire.Value(schema)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", schema, err, want)
		}
	}
}

func nest(open, middle, close string, depth int) string {
	return strings.Repeat(open, depth) + middle + strings.Repeat(close, depth)
}

func TestKeysThatDifferOnlyByCase(t *testing.T) {
	const payment = `{"properties":{"amount":{},"kinds":{}}}`
	for _, test := range []struct{ schema, args, refusedAt string }{
		{payment, `{"amount":1,"Amount":9}`, "arguments.Amount"},
		{payment, `{"AMOUNT":9}`, "arguments.AMOUNT"},
		{payment, `{"\u212aind\u017f":9}`, "arguments.\u212aind\u017f"},
		{`{"required":["id"]}`, `{"id":1,"ID":2}`, "arguments.ID"},
		{`{"$ref":"#/$defs/p","$defs":{"p":` + payment + `}}`, `{"Amount":9}`, "arguments.Amount"},
		{`{"allOf":[{},` + payment + `]}`, `{"Amount":9}`, "arguments.Amount"},
		{`{"anyOf":[{},` + payment + `]}`, `{"Amount":9}`, "arguments.Amount"},
		{`{"not":` + payment + `}`, `{"Amount":9}`, "arguments.Amount"},
		{`{"properties":{"a":{"items":{"oneOf":[` + payment + `]}}}}`, `{"a":[{},{"Amount":9}]}`, "arguments.a.1.Amount"},
		{`{"additionalProperties":{"prefixItems":[` + payment + `]}}`, `{"x":[{"Amount":9}]}`, "arguments.x.0.Amount"},
		{`{"patternProperties":{"^x":` + payment + `}}`, `{"x":{"Amount":9}}`, "arguments.x.Amount"},

		{`{"patternProperties":{"^x":` + payment + `}}`, `{"y":{"Amount":9}}`, ""},
		{payment, `{"amount":{"Amount":1},"other":1,"OTHER":2}`, ""},
		{`{"properties":{"env":{"additionalProperties":{"type":"string"}}}}`, `{"env":{"http_proxy":"a","HTTP_PROXY":"b"}}`, ""},
		{`{"allOf":[{"properties":{"n":{}}},{"properties":{"N":{}}}]}`, `{"n":1,"N":2}`, ""},
	} {
		err := checkArguments(t, test.schema, test.args)
		if test.refusedAt == "" && err != nil || test.refusedAt != "" && !strings.HasPrefix(fmt.Sprint(err), test.refusedAt+": differs only by case") {
			t.Errorf("%s with %s: got %v", test.schema, test.args, err)
		}
	}
	if err := compile(t, payment).CheckResult(decode(t, `{"Amount":9}`)); err != nil {
		t.Errorf("a result was refused: %v", err)
	}
}

func TestErrorsNameThePlaceAndWhatIsExpected(t *testing.T) {
	s := compile(t, `{"additionalProperties":false,"required":["id"],"properties":{
		"id":{"type":"integer","minimum":0.5},
		"mode":{"enum":["a","b"]},
		"note":{"anyOf":[{"type":"string"},{"type":"null"}]},
		"tags":{"items":{"pattern":"^[a-z]+$"}},
		"shape":{"oneOf":[
			{"properties":{"kind":{"const":"dot"}}},
			{"properties":{"kind":{"const":"box"}},"required":["side"]}]}}}`)
	for args, want := range map[string]string{
		`{}`:                              `arguments: must have "id"`,
		`{"id":0,"mode":"c"}`:             `arguments.id: must be at least 0.5; arguments.mode: must be one of "a", "b"`,
		`{"id":1,"note":1}`:               `arguments.note: must be string or null`,
		`{"id":1,"tags":["a","B"]}`:       `arguments.tags.1: must match the pattern ^[a-z]+$`,
		`{"id":1,"shape":{"kind":"box"}}`: `arguments.shape: must have "side"`,
		`{"id":1,"\u001b[2J":1}`:          `arguments.\u001b[2J: is not a known property`,
		`{"id":1,"a":1,"b":1,"c":1,"d":1,"e":1}`: `arguments.a: is not a known property; arguments.b: is not a known property; ` +
			`arguments.c: is not a known property; and 2 more`,
	} {
		if got := fmt.Sprint(s.CheckArguments(decode(t, args).(map[string]any), nil)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", args, got, want)
		}
	}
}

func TestResultErrorsQuoteNothingOfTheResult(t *testing.T) {
	for _, keyword := range []string{
		`"type":"null"`, `"const":1`, `"enum":[1]`, `"not":{}`, `"pattern":"^a$"`, `"maxLength":1`, `"maximum":1`, `"multipleOf":2`,
		`"additionalProperties":false`, `"unevaluatedProperties":false`, `"propertyNames":{"maxLength":1}`,
		`"additionalProperties":{"type":"null"}`, `"uniqueItems":true`, `"contains":false`, `"items":false`,
	} {
		s, refused := compile(t, `{"properties":{"rows":{"additionalProperties":{`+keyword+`}}}}`), false
		for _, value := range []string{`"7777"`, `7777`, `{"7777":7777}`, `[7777,7777]`} {
			err := s.CheckResult(decode(t, `{"rows":{"7777":`+value+`}}`))
			refused = refused || err != nil
			if strings.Contains(fmt.Sprint(err), "777") {
				t.Errorf("%s: %v", keyword, err)
			}
		}
		if !refused {
			t.Errorf("%s refused nothing", keyword)
		}
	}
	err := compile(t, `{"properties":{"rows":{"items":{"additionalProperties":false}}}}`).CheckResult(decode(t, `{"rows":[{"x":1}]}`))
	if want := "result.rows.0.*: is not a known property"; fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestCostIsBounded(t *testing.T) {
	testenv.Slow(t)
	var doubling strings.Builder
	for i := range 40 {
		fmt.Fprintf(&doubling, `"%d":{"anyOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]},`, i, i+1)
	}
	var numbers []string
	for i := range 50_000 {
		numbers = append(numbers, fmt.Sprint(i))
	}
	many := "[" + strings.Join(numbers, ",") + "]"
	for name, test := range map[string]struct{ schema, value string }{
		"doubling in the schema": {`{"$ref":"#/$defs/0","$defs":{` + doubling.String() + `"40":false}}`, `1`},
		"doubling in the value":  {`{"oneOf":[{"items":{"$ref":"#"}},{"items":{"$ref":"#"}}]}`, nest("[", "", "]", 60)},
		"long enum, long array":  {`{"items":{"enum":` + many + `}}`, many},
		"unique at every level":  {`{"uniqueItems":true,"items":{"$ref":"#"}}`, nest("[", many, "]", 150)},
		"wide pattern":           {`{"pattern":"[ab]{1000}c"}`, `"` + strings.Repeat("a", 1<<20) + `"`},
	} {
		s := compile(t, test.schema)
		if err := s.CheckResult(decode(t, test.value)); !errors.Is(err, ErrTooCostly) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if err := compile(t, `{"uniqueItems":true,"items":{"type":"integer"}}`).CheckResult(decode(t, many)); err != nil {
		t.Errorf("a long, plain array was refused: %v", err)
	}
	err := compile(t, `{"items":{"type":"string"}}`).CheckResult(make([]any, maxExplainedSteps))
	if !strings.Contains(fmt.Sprint(err), "too large to say where") {
		t.Errorf("a large mismatch: got %v", err)
	}
}

func TestConcurrentChecks(t *testing.T) {
	s := compile(t, `{"properties":{"a":{"pattern":"^(?!x)"}}}`)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 100 {
				if s.CheckArguments(map[string]any{"a": "y"}, nil) != nil || s.CheckArguments(map[string]any{"a": "x"}, nil) == nil {
					t.Error("wrong answer")
				}
			}
		})
	}
	group.Wait()
}

func BenchmarkCheckArguments(b *testing.B) {
	s := compile(b, `{"type":"object","additionalProperties":false,"required":["path","content"],
		"properties":{"path":{"type":"string"},"content":{"type":"string"}}}`)
	for _, size := range []int{100, 256 << 10} {
		args := map[string]any{"path": "notes.txt", "content": strings.Repeat("x", size)}
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := s.CheckArguments(args, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
