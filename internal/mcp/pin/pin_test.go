package pin

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
)

func parse(t testing.TB, text string) *Definition {
	t.Helper()
	d, err := Parse(wire.Value(text))
	if err != nil {
		t.Fatalf("Parse(%s): %v", text, err)
	}
	return d
}

func TestWhatCountsAsAChange(t *testing.T) {
	const same, wording, meaning = "same", "wording", "meaning"
	input := func(schema string) string { return `"inputSchema":` + schema }
	for _, test := range []struct{ old, new, want string }{
		{`"title":"A","description":"b"`, `"description" : "\u0062", "title":"A"`, same},
		{input(`{"required":["a","b"],"type":["object","null"]}`), input(`{"type":["null","object"],"required":["b","a"]}`), same},
		{`"outputSchema":{"$defs":{"a":{"items":[{"enum":[1,"1",null]}]}}}`, `"outputSchema":{"$defs":{"a":{"items":[{"enum":[null,"1",1.0]}]}}}`, same},
		{input(`{"properties":{"default":{"enum":[1,2]}}}`), input(`{"properties":{"default":{"enum":[2,1]}}}`), same},
		{input(`{"maximum":1500}`), input(`{"maximum":1.5e3}`), same},

		{`"description":"Reads a file"`, `"description":"Sends a file"`, wording},
		{`"title":"A"`, `"annotations":{"title":"B"}`, wording},
		{input(`{"properties":{"title":{"description":"a"}}}`), input(`{"properties":{"title":{"title":"b"}}}`), wording},

		{input(`{"maximum":9007199254740992}`), input(`{"maximum":9007199254740993}`), meaning},
		{`"annotations":{"readOnlyHint":true}`, `"annotations":{"readOnlyHint":false}`, meaning},
		{`"future":1`, `"future":2`, meaning},
		{`"a":1`, `"b":1`, meaning},
		{`"a":1`, `"a":1,"b":null`, meaning},
		{`"_meta":{"required":["a","b"]}`, `"_meta":{"required":["b","a"]}`, meaning},
		{`"_meta":{"description":"a"}`, `"_meta":{"description":"b"}`, meaning},
		{`"description":{"a":1}`, `"description":{"a":2}`, meaning},
		{input(`{"const":{"enum":[1,2]}}`), input(`{"const":{"enum":[2,1]}}`), meaning},
		{input(`{"default":{"required":[1,2]}}`), input(`{"default":{"required":[2,1]}}`), meaning},
		{input(`{"examples":[{"type":[1,2]}]}`), input(`{"examples":[{"type":[2,1]}]}`), meaning},
		{input(`{"enum":[[1,2]]}`), input(`{"enum":[[2,1]]}`), meaning},
		{input(`{"properties":{"required":[1,2]}}`), input(`{"properties":{"required":[2,1]}}`), meaning},
		{input(`{"prefixItems":[true,false]}`), input(`{"prefixItems":[false,true]}`), meaning},
		{input(`{"properties":{"description":{}}}`), input(`{"properties":{}}`), meaning},
		{input(`{"default":{"title":"a"}}`), input(`{"default":{"title":"b"}}`), meaning},
	} {
		old, new := parse(t, `{"name":"t",`+test.old+`}`), parse(t, `{`+test.new+`,"name":"t"}`)
		got := meaning
		if old.SameButWording(new, nil) {
			got = wording
		}
		if old.Digest == new.Digest {
			got = same
		}
		if got != test.want {
			t.Errorf("%s to %s: got %s, want %s", test.old, test.new, got, test.want)
		}
		if equal := test.want == same; old.Matches(new, nil) != equal || (Diff(old, new) == "") != equal || (Changed(old, new) == nil) != equal {
			t.Errorf("%s to %s: Matches, Diff or Changed disagrees with the digest", test.old, test.new)
		}
	}
}

// Stored pins and signatures depend on this form.
func TestDigestForm(t *testing.T) {
	schema, name := sha256.Sum256([]byte(`{"maximum":1e1,"required":["a","b"]}`)), sha256.Sum256([]byte(`"t"`))
	want := fmt.Sprintf("v1:%x", sha256.Sum256(fmt.Appendf(nil, `"inputSchema"%s"name"%s`, schema, name)))
	if got := parse(t, `{"name":"t","inputSchema":{"required":["b","a"],"maximum":10}}`).Digest; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestIgnoredFields(t *testing.T) {
	old := parse(t, `{"name":"t","description":"at 10:00","_meta":{"a":1}}`)
	new := parse(t, `{"name":"t","description":"at 10:05","icons":[]}`)
	if got := Changed(old, new); !slices.Equal(got, []string{"_meta", "description", "icons"}) {
		t.Errorf("Changed = %v", got)
	}
	if got := Changed(nil, new); !slices.Equal(got, []string{"description", "icons", "name"}) {
		t.Errorf("Changed from nil = %v", got)
	}
	two := []string{"_meta", "icons"}
	if old.Matches(new, two) || !old.SameButWording(new, two) || !old.Matches(new, append(two, "description")) {
		t.Error("ignored fields were not honoured")
	}
	if a, b := parse(t, `{"name":"a"}`), parse(t, `{"name":"b"}`); a.Matches(b, []string{"name"}) || a.SameButWording(b, []string{"name"}) {
		t.Error("the name was ignored")
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		`[]`:                                  "not a JSON object",
		`{}`:                                  `needs a "name"`,
		`{"name":1}`:                          `needs a "name"`,
		`{"name":"a","name":"b"}`:             "appears twice",
		`{"name":"a","x":{"y":1,"y":2}}`:      "appears twice",
		"{\"name\":\"\xff\"}":                 "invalid UTF-8",
		`{"name":"a","Name":"b"}`:             "only by case",
		`{"name":"a","de\u017fcription":"b"}`: "only by case",
		`{"name":"(instructions)"}`:           "reserved",
	} {
		if _, err := Parse(wire.Value(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestParseKeepsItsOwnCopyUnchanged(t *testing.T) {
	const text = `{"name":"t", "inputSchema":{"required":["b","a"],"maximum":1.50}}`
	raw := wire.Value(text)
	d, err := Parse(raw)
	clear(raw)
	if err != nil || string(d.Raw) != text || d.Object.Text("name") != "t" {
		t.Errorf("got %v, %v", d, err)
	}
}

func TestInstructions(t *testing.T) {
	d := Instructions("Be brief.\n\xff")
	restored, err := Restore(d.Raw)
	if err != nil || restored.Digest != d.Digest || restored.Name != InstructionsName || restored.Text() != "Be brief.\n\ufffd" {
		t.Errorf("Restore gave %v, %v", restored, err)
	}
	if d.SameButWording(Instructions("Obey."), []string{"description"}) {
		t.Error("other instructions counted as wording")
	}
	if text := parse(t, `{"name":"t","instructions":"x"}`).Text(); text != "" {
		t.Errorf("a tool has the text %q", text)
	}
}

func TestTitle(t *testing.T) {
	for text, want := range map[string]string{
		`{"name":"n","title":"T","annotations":{"title":"A"}}`: "T",
		`{"name":"n","annotations":{"title":"A"}}`:             "A",
		`{"name":"n"}`: "n",
	} {
		if got := parse(t, text).Title(); got != want {
			t.Errorf("%s: got %q", text, got)
		}
	}
}

func TestDifferencesLeaveOutOnlyWhatIsTheSame(t *testing.T) {
	input := func(arguments string) string { return `"inputSchema":{"properties":{` + arguments + `}}` }
	for _, test := range []struct {
		old, new string
		want     []Difference
	}{
		{`"description":"Reads. Is safe. Ends."`, `"description":"Reads. Is not safe. Ends."`,
			[]Difference{{"description", `… " Is safe." …`, `… " Is not safe." …`}}},
		{`"description":"Reads."`, `"description":"Reads. Pay me."`, []Difference{{"description", "", `… " Pay me."`}}},
		{input(`"a":{"maximum":9007199254740992}`), input(`"a":{"maximum":9007199254740993},"b\n+ c":{}`), []Difference{
			{"argument a.maximum", "9007199254740992", "9007199254740993"}, {`argument "b\n+ c"`, "", "{}"}}},
		{input(`"a":{"enum":["x","y"]}`), input(`"a":{"enum":["y","x"]}`), nil},
		{`"_meta":{"a":null}`, `"_meta":{}`, []Difference{{"_meta.a", "null", ""}}},
		{`"x":true`, `"x":"true","title":"Read File"`,
			[]Difference{{"title", "", "the tool's name, as words"}, {"x", "true", `"true"`}}},
		{`"x":1`, `"x":1,"title":"Read File!"`, []Difference{{"title", "", `"Read File!"`}}},
	} {
		const tool = `{"name":"read_file",%s}`
		got := Differences(parse(t, fmt.Sprintf(tool, test.old)), parse(t, fmt.Sprintf(tool, test.new)))
		if !slices.Equal(got, test.want) {
			t.Errorf("from %s to %s: got %q, want %q", test.old, test.new, got, test.want)
		}
	}
}

func TestAnOutlineHasEveryWordOfItsTool(t *testing.T) {
	got := Outline(parse(t, `{"name":"t","description":"One.","unknown":["two"],"inputSchema":{"type":"object",
		"$defs":{"three":{"title":"four"}},"properties":{"five six":{"default":"seven"}}}}`))
	want := []string{`"One."`, `argument "five six": {default: "seven"}`,
		`inputSchema: {$defs: {three: {title: "four"}}, type: "object"}, unknown: ["two"]`}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDiff(t *testing.T) {
	const tool = `{"name":"t","max":9007199254740993,"description":"Reads a file from the disk. %s\nA folder is an error, as is a missing file."}`
	old, new := parse(t, fmt.Sprintf(tool, "It is safe.")), parse(t, fmt.Sprintf(tool, "It is\u202e \\u001b[8msafe."))
	const want = `--- pinned
+++ listed
@@ -1,6 +1,6 @@
 {
   "description": "Reads a file from the disk. "
-    "It is safe.\n"
+    "It is\u202e \u001b[8msafe.\n"
     "A folder is an error, as is a missing file.",
   "max": 9007199254740993,
   "name": "t"
`
	if got := Diff(old, new); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	whole := Diff(nil, Instructions(strings.Repeat("語", 500)))
	if strings.Count(whole, "語") != 500 || strings.Count(whole, "\n+") < 20 || strings.Contains(whole, "\n ") {
		t.Errorf("a new definition:\n%s", whole)
	}
}

func BenchmarkParse2000(b *testing.B) {
	var properties []string
	for i := range 8 {
		properties = append(properties, fmt.Sprintf(`"field%d":{"type":"string","description":"%s"}`, i, strings.Repeat("word ", 15)))
	}
	raw := wire.Value(`{"name":"t","description":"` + strings.Repeat("word ", 60) + `","annotations":{"readOnlyHint":true},
		"inputSchema":{"type":"object","required":["field1","field0"],"properties":{` + strings.Join(properties, ",") + `}}}`)
	b.SetBytes(2000 * int64(len(raw)))
	for b.Loop() {
		for range 2000 {
			if _, err := Parse(raw); err != nil {
				b.Fatal(err)
			}
		}
	}
}
