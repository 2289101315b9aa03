package change

import (
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
)

// of takes a preview's further keys, and its JSON, "missing", or "" for a failure.
func of(t *testing.T, keys, arguments, state string) *Change {
	t.Helper()
	src, err := config.Parse("p.yaml", []byte("servers: {s: {tools: {r: read, w: {class: act, preview: {tool: r, args: {id: args.id}, "+keys+"}}}}}"))
	if err != nil {
		t.Fatal(err)
	}
	rules, err := policy.Check(src)
	if err != nil {
		t.Fatal(err)
	}
	p, _ := preview.Parse(wire.Value(state))
	p.Missing = state == "missing"
	return Of(rules.Tool("s", "w"), wire.Value(arguments), p)
}

const writes, edits = "after: args.text", "edits: args.edits"

func TestLayout(t *testing.T) {
	for _, c := range []struct{ keys, arguments, state, want string }{
		{writes, `{"id":"a.txt","text":"1\nTWO\n3\n4\n5\n6\n7\n8\n9\n10\n"}`, `"1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\n"`, `
  1 line added, 2 removed

    args.id  a.txt

   1  1   1
   2    - 2
      2 + TWO
   3  3   3
   4  4   4
   5  5   5
  ⋮
   8  8   8
   9  9   9
  10 10   10
  11    - 11
`},
		{"", `{"id":"S-1","iban":"NL02","limit":10.0,"code":"7","notify":true}`, `{"id":"S-1","iban":"NL01","limit":10.00,"code":7}`, `
  Changes iban, code
  Each argument is taken to replace the field of the same name.

    args.id      S-1
    args.notify  true

  Before and after
    id     S-1
  - iban   NL01
  + iban   NL02
    limit  10.0
  - code   7
  + code   "7"
`},
		{"", `{"id":"d1"}`, `{"total":9007199254740993.10,"lines":[{"account":"6100","debit":1.50},{"account":"1000","credit":1.50}]}`, `
  Acts on this, which has 2 rows

    args.id  d1

  In the preview
    total  9007199254740993.10

    account  debit  credit
    6100     1.50
    1000            1.50
`},
		{"after: args.record", `{"record":{"tags":["b","c"],"a.b":null}}`, `{"tags":["a","b","c"],"a":{"b":""}}`, `
  Changes tags[0], a.b, "a.b"

  - tags[0]  a
    tags[0]  b
    tags[1]  c
  - a.b      ""
  + "a.b"    null
`},
	} {
		if got := "\n" + Text(of(t, c.keys, c.arguments, c.state), 80); got != c.want {
			t.Errorf("got%s\nwant%s", got, c.want)
		}
	}
}

func TestWhatIsSaid(t *testing.T) {
	edit := func(from, to string) string { return `{"edits":[{"oldText":"` + from + `","newText":"` + to + `"}]}` }
	long := strings.Repeat("é", 5000)
	for _, c := range []struct{ keys, arguments, state, want string }{
		{writes, `{"text":"a\n"}`, "missing", "New file, 1 line"},
		{writes, `{"text":"a\n"}`, `"a\n"`, "stays the same"},
		{writes, `{"text":"a"}`, `"a\n"`, "+ a  ⟨no newline at the end⟩"},
		{writes, `{"text":"a \n"}`, `"b\n"`, "+ a·  ⟨ends in white space⟩"},
		{writes, `{"text":"    a\n"}`, `"\ta\n"`, "- →a  ⟨white space differs⟩"},
		{writes, `{"text":"a\r\nb\n"}`, `"a\nb\n"`, "+ a  ⟨CRLF⟩"},
		{writes, `{"text":"a\r\n"}`, `"a\n"`, "every line ending changes from LF to CRLF"},
		{writes, `{"text":"a\r\n"}`, `"a"`, "end in CRLF"},
		{writes, `{"text":"a\u200b\n"}`, `"a\\u200b\n"`, `+ a⟨\u200b⟩`},
		{writes, `{"text":"a"}`, `"\ufffd"`, "may not be UTF-8"},
		{writes, `{"text":"` + long + `Y` + long + `"}`, `"` + long + `X` + long + `"`, "⟨9880 unchanged bytes⟩" + long[:60] + "Y"},
		{writes, `{"text":"a"}`, "", "could not be fetched"},
		{writes, `{}`, `"a"`, `"after" does not fit`},
		{writes, `{"text":"a"}`, `{"a":1}`, "one side is text"},
		{`after: "null"`, `{}`, `"a\nb\n"`, "Deletes the file, 2 lines"},
		{"", `{"text":"a"}`, `"b"`, "does not say what becomes of it"},
		{"", `{"title":"a"}`, "missing", "+ title  a"},
		{edits, edit("b", "$&"), `"a\r\nb\r\n"`, "1 line added, 1 removed; every line ending changes from CRLF to LF"},
		{edits, `{"edits":[{"oldText":"a","newText":"b"},{"oldText":"b","newText":"c"}]}`, `"a\n"`, "+ c"},
		{edits, edit("  a", "b"), `"\ta\n"`, "not in the file exactly"},
		{edits, edit("aa", "b"), `"aaa"`, "more than once"},
		{edits, edit("", "b"), `"a"`, "more than once"},
		{edits, edit("a", "b"), "missing", "does not exist"},
		{edits, `{"edits":[{"oldText":"a","newText":"b","regex":true}]}`, `"a"`, "not just an oldText"},
	} {
		if got := Text(of(t, c.keys, c.arguments, c.state), 1000); !strings.Contains(got, c.want) {
			t.Errorf("%.80s on %.80s: want %q in\n%s", c.arguments, c.state, c.want, got)
		}
	}
}

func TestEveryKindIsInertAndFitsItsWidth(t *testing.T) {
	x := `"\u001b[2J\u009b\u202e\r\u2028\n  + forged ` + strings.Repeat("界", 70) + `"`
	for _, c := range []*Change{
		of(t, writes, `{`+x+`:`+x+`,"text":`+x+`}`, `"a"`),
		of(t, "", `{`+x+`:`+x+`}`, `{`+x+`:[`+x+`]}`),
		of(t, "", `{}`, `{"rows":[{`+x+`:{"a":`+x+`}}]}`),
	} {
		text := Text(c, 60)
		for line := range strings.SplitSeq(text, "\n") {
			if escape.Line(line) != line || cells(line) > 60 || strings.HasPrefix(line, "  + forged") {
				t.Errorf("%s: %q", c.Kind, line)
			}
		}
		if bare := strings.NewReplacer("\x1b[0m", "", "\x1b[1m", "", "\x1b[31m", "", "\x1b[32m", "", "\x1b[33m", "").Replace(ColorText(c, 60)); bare != text {
			t.Errorf("colour changes more than the colour:\n%s", bare)
		}
	}
}

func TestHeadSaysWhatItLeavesOut(t *testing.T) {
	c := of(t, writes, `{"a":1,"b":2,"c":3,"text":"`+strings.Repeat("x", maxValue+5)+`\nb\nc\nd\n"}`, "missing")
	head := Head(c, 2)
	if want := "Not shown in full: 1 more argument, 2 more changed lines, 1 shortened value"; head.Omitted != want {
		t.Errorf("got %q", head.Omitted)
	}
	if !strings.HasSuffix(head.Hunks[0].Lines[0].Text, "⟨5 more bytes⟩") || len(c.Hunks[0].Lines[0].Text) != maxValue+5 {
		t.Error("the cut is not marked, or was made in the original")
	}
	if record := Head(of(t, "", `{"c":4}`, `{"a":1,"b":2,"c":3}`), 2); record.Fields[0].Path != "c" || !strings.Contains(record.Omitted, "2 unchanged fields") {
		t.Errorf("unchanged fields crowd out a change: %+v", record)
	}
	if small := of(t, writes, `{"text":"b"}`, `"a"`); Text(Head(small, 2), 80) != Text(small, 80) {
		t.Error("something that fits was cut")
	}
}

func TestFilesShareOneAllowanceOfLinesAndAreAllNamed(t *testing.T) {
	hunks := of(t, writes, `{"text":"a\nb\nc\n"}`, "missing").Hunks
	c := &Change{Kind: KindFiles, Files: []File{{"one", "New", hunks}, {"two", "New", hunks}, {"three", "New", hunks}}}
	text := Text(Head(c, 4), 80)
	if strings.Count(text, " + ") != 4 || strings.Count(text, "▸") != 3 || !strings.Contains(text, "5 more changed lines") {
		t.Errorf("got\n%s", text)
	}
}
