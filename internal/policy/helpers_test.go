package policy

import (
	"errors"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
)

// wantEach compares a function of args.x with what each text should give; "" is an error.
func wantEach(t *testing.T, function string, cases map[string]string) {
	t.Helper()
	e := condition(function + " == args.want")
	for text, want := range cases {
		got := outcome(t, e, `{"x":`+string(wire.String(text))+`,"want":"`+want+`"}`)
		if want == "" && got != "error" || want != "" && got != "true" {
			t.Errorf("%s of %q: %s, want %q", function, text, got, want)
		}
	}
}

func TestHost(t *testing.T) {
	wantEach(t, "host(args.x)", map[string]string{
		"HTTPS://Example.COM.:443/a@b": "example.com", "http://example.com?x=@example.org": "example.com", "wss://example.com#@example.org": "example.com",
		"http://bücher.example/": "xn--bcher-kva.example", "http://127.0.0.1:80": "127.0.0.1", "http://[0:0::1]/": "::1", "http://[::ffff:10.0.0.1]": "10.0.0.1",

		"example.com": "", "//example.com": "", "https:example.com": "", "https:///example.com": "", "file://example.com/etc": "",
		"https://example.com@example.org": "", "https://example.com:1@example.org": "", `https://example.org\.example.com`: "",
		"https://example%2ecom": "", "https://exam\tple.com": "", " https://example.com": "", "https://example.com/\nx": "", "https://example.com..": "",
		"https://example。com": "", "https://ｅxample.com": "", "https://faß.example": "", "https://\u212a.example": "", "https://exa\u00admple.com": "",
		"http://0x7f.1": "", "http://2130706433": "", "http://127.1": "", "http://010.0.0.1": "", "http://[fe80::1%25eth0]": "", "http://[1.2.3.4]": "",
	})
}

func TestMailDomains(t *testing.T) {
	wantEach(t, `mailDomains(args.x).join(" ")`, map[string]string{
		"a+b@Example.COM": "example.com", `"Doe, Jo" <jo@example.com>, Zoë O'Neil <z@example.org>`: "example.com example.org",

		"a": "", "a@b@example.com": "", "a@example.org <b@example.com>": "", `"a@example.org" <b@example.com>`: "", `"a@example.org"@example.com`: "",
		"a%example.org@example.com": "", "a@example.com; b@example.org": "", "a@example.com b@example.org": "", "a@example.com\r\nBcc: b@example.org": "",
		"a@example.com (b@example.org)": "", "g: a@example.com;": "", "a@[10.0.0.1]": "", "Doe, Jo <jo@example.com>": "",
	})
	wantEach(t, "mailDomain(args.x)", map[string]string{"Jo <a@example.com>": "example.com", "a@example.com, b@example.org": "", "": ""})
}

func TestPatterns(t *testing.T) {
	e := condition(`mailIn(args.to, ["example.com", "*.Example.org"])`)
	for to, want := range map[string]string{
		`["a@example.com", "b@x.y.example.org, c@example.com"]`: "true", `[]`: "true",
		`"a@example.org"`: "false", `"a@x.example.com"`: "false", `"a@notexample.org"`: "false", `["a@example.com", "b@example.net"]`: "false",
		`["a@example.com", 1]`: "error", `null`: "error",
	} {
		if got := outcome(t, e, `{"to":`+to+`}`); got != want {
			t.Errorf("%s: %s, want %s", to, got, want)
		}
	}
}

func TestConditionsThatCouldNeverHoldAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`inside(args.p, "~/work")`:            "not an absolute path",
		`inside(args.p, ["/a", "src"])`:       "not an absolute path",
		`hostIn(args.u, "https://a.example")`: "not a name",
		`inside(args.p, root)`:                "roots",
		`host(args.u)`:                        "not true or false",
	} {
		if _, err := CompileCondition(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestConditionAsksOnlyForWhatItUses(t *testing.T) {
	c, err := CompileCondition(`inside(args.path, "/a") || inside(args.path, roots)`)
	if err != nil {
		t.Fatal(err)
	}
	var asked int
	facts := Facts{Inside: strings.HasPrefix, Roots: func() ([]string, bool) { asked++; return []string{"/b"}, true }}
	for _, want := range []struct {
		path  string
		holds bool
		asked int
	}{{"/a/x", true, 0}, {"/b/x", true, 1}, {"/c/x", false, 2}} {
		facts.Args = map[string]any{"path": want.path}
		if holds, err := c.Holds(&Tool{}, facts); holds != want.holds || err != nil || asked != want.asked {
			t.Errorf("%s: %v, %v, having asked %d times", want.path, holds, err, asked)
		}
	}
	unknown := func() ([]string, bool) { return nil, false }
	for _, blind := range []Facts{{Args: facts.Args, Roots: facts.Roots}, {Args: facts.Args, Inside: facts.Inside, Roots: unknown}} {
		if _, err := c.Holds(&Tool{}, blind); !errors.Is(err, ErrUndecided) {
			t.Errorf("without a disk or roots: %v", err)
		}
	}
}

func TestLooksAtTheDiskAreBounded(t *testing.T) {
	c, _ := CompileCondition(`args.paths.all(p, inside(p, "/a"))`)
	looks := 0
	facts := Facts{Args: object(t, `{"paths":["/a"`+strings.Repeat(`,"/a"`, 20_000)+`]}`), Inside: func(_, _ string) bool { looks++; return true }}
	if _, err := c.Holds(&Tool{}, facts); err == nil || looks > maxCost/lookCost {
		t.Errorf("%d looks, %v", looks, err)
	}
}

func TestPickedFieldsAreCheckedAgainstTheItem(t *testing.T) {
	src := parse(t, `
servers:
  s:
    tools:
      find: read
      set: {class: act, scope: idd, show: [preview.name, preview.nme], preview: {tool: find, pick: {from: found, where: item.name == args.id}}}
`)
	problems := CheckTools(src, "s", map[string]ToolSchemas{
		"set":  {Input: wire.Value(`{"properties":{"id":{}}}`)},
		"find": {Output: wire.Value(`{"properties":{"found":{"type":"array","items":{"properties":{"name":{}}}}}}`)},
	})
	if len(problems) != 2 || !strings.Contains(problems.Error(), "preview.nme") || !strings.Contains(problems.Error(), "args.idd") {
		t.Error(problems)
	}
}
