package config

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/testenv"
)

func FuzzEdits(f *testing.F) {
	f.Add(everything, "dana")
	f.Add(everything, "a\x00")
	f.Add("servers:\n  a: # c\n    command: [a]\n    tools: {t: {class: read}}\nremoved: [kim]\n", "kim")
	f.Fuzz(func(t *testing.T, text, name string) {
		source, err := Parse("p", []byte(text))
		if err != nil {
			return
		}
		canonical := source.Canonical()
		if again := testenv.Must(Decode(canonical)); !bytes.Equal(again.Canonical(), canonical) {
			t.Errorf("%s is stored as %s", canonical, again.Canonical())
		}
		source.File.YAML()
		server := NewServer{name, "command: [a]\ntools:\n  added: {class: act}\n"}
		for what, edit := range map[string]func([]byte) ([]byte, error){
			"adding a server":   func(data []byte) ([]byte, error) { return AddServers(data, server) },
			"adding tools":      func(data []byte) ([]byte, error) { return AddTools(data, server) },
			"removing a person": func(data []byte) ([]byte, error) { return RemovePerson(data, name) },
			"readmitting":       func(data []byte) ([]byte, error) { return Readmit(data, name) },
		} {
			edited, err := edit([]byte(text))
			if err != nil {
				continue
			}
			after := mustParse(t, string(edited))
			if len(after.Rules) != len(source.Rules) || len(after.Limits) != len(source.Limits) {
				t.Errorf("%s changes the rules or limits:\n%s", what, edited)
			}
		}
	})
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{"1y2w3d1h30m", "it's \"a\"\u202e", "2030-01-02 12:00:00+01:00", "https://a.test/${env:A}"} {
		f.Add(seed)
	}
	f.Add("cases:\n  - name: a\n    tool: s.t\n    args: {n: 1.0, l: [null]}\n    time: 2030-01-02T12:00:00Z\n    expect: ask\n")
	f.Fuzz(func(t *testing.T, text string) {
		ParseCases("cases", []byte(text))
		WebURL(text)
		LoopbackRedirect(text)
		if at, ok := phrase.ParseTime(text, time.UTC); ok {
			if again, _ := phrase.ParseTime(at.Format(time.RFC3339Nano), nil); !again.Equal(at) {
				t.Errorf("%v is read back as %v", at, again)
			}
		}
		var d, again Duration
		if d.UnmarshalText([]byte(text)) == nil && (again.UnmarshalText([]byte(d.String())) != nil || again != d) {
			t.Errorf("%v is read back as %v", d, again)
		}
		if shown := escape.Line(text); strings.ContainsFunc(shown, escape.Hidden) || !utf8.ValidString(shown) {
			t.Errorf("it is shown as %q", shown)
		}
		var read []string
		err := yaml.Unmarshal([]byte("["+Quote(text)+"]"), &read)
		if utf8.ValidString(text) && (err != nil || !slices.Equal(read, []string{text})) {
			t.Errorf("%s is read as %q: %v", Quote(text), read, err)
		}
	})
}
