package sql

import (
	"reflect"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/policy/reading"
)

// verdict is read, act, or the kinds of risk.
func verdict(script *Script) string {
	var kinds []string
	for _, kind := range reading.Kinds {
		if script.Has(kind) {
			kinds = append(kinds, string(kind))
		}
	}
	switch {
	case len(kinds) > 0:
		return strings.Join(kinds, "+")
	case script.Changes:
		return "act"
	}
	return "read"
}

func TestVerdictsAndSummaries(t *testing.T) {
	for _, c := range readCases(t) {
		script := Read(c.text, c.dialect)
		if verdict(script) != c.verdict || c.summary != "" && script.Summary != c.summary {
			t.Errorf("%s: %s\n got %s: %s\nwant %s: %s",
				c.dialect, c.text, verdict(script), script.Summary, c.verdict, c.summary)
		}
	}
}

func TestStatements(t *testing.T) {
	const text = `;WITH t AS (SELECT * FROM u), v AS (SELECT * FROM t) SELECT * FROM v, s.w;; -- first
		WITH x AS (SELECT 1) DELETE FROM x WHERE a IN (SELECT a FROM y); DROP TABLE z`
	want := []Statement{
		{"select", []string{"u", "s.w"}, nil, false, false},
		{"delete", []string{"x", "y"}, []string{"delete"}, true, false},
		{"drop", []string{"z"}, []string{"drop"}, true, true},
	}
	for _, dialect := range dialects {
		if script := Read(text, dialect); !reflect.DeepEqual(script.Statements, want) {
			t.Errorf("%s: %+v (%s)", dialect, script.Statements, script.Summary)
		}
	}
}

func TestWithDoesNotHideATable(t *testing.T) {
	for _, text := range []string{
		`WITH secrets AS (SELECT * FROM secrets) SELECT * FROM secrets`,
		`SELECT * FROM (WITH secrets AS (SELECT 1) SELECT * FROM secrets) a, secrets`,
		`WITH a AS (SELECT * FROM secrets), secrets AS (SELECT 1) SELECT * FROM a`,
	} {
		for _, dialect := range []Dialect{Postgres, MySQL} {
			if got := Read(text, dialect).Statements[0].Tables; !reflect.DeepEqual(got, []string{"secrets"}) {
				t.Errorf("%s: %s has the tables %q", dialect, text, got)
			}
		}
	}
}

func TestTextThatCannotBeRead(t *testing.T) {
	for reason, text := range map[string]string{
		"NUL byte":      "SELECT 1\x00; DROP TABLE t",
		"not UTF-8":     "SELECT '\xbf'",
		"256 KiB":       "SELECT 1" + strings.Repeat(" ", maxBytes),
		"brackets":      "SELECT " + strings.Repeat("substring(", 30) + "1" + strings.Repeat(", 1)", 30),
		"deeply nested": "SELECT 1" + strings.Repeat("+1", 20_000),
	} {
		for _, dialect := range dialects {
			script := Read(text, dialect)
			if script.Understood() || !script.Changes || !strings.Contains(script.Summary, reason) {
				t.Errorf("%s, %s: %+v", dialect, reason, script.Reading)
			}
		}
	}
	for dialect, run := range map[Dialect]string{Postgres: "+", MySQL: "'a' "} {
		script := Read("SELECT "+strings.Repeat(run, maxRun+1)+"'a'", dialect)
		if !strings.Contains(script.Summary, "in a row") {
			t.Errorf("%s: %s", dialect, script.Summary)
		}
	}
	if Read("SELECT 1", "oracle").Understood() {
		t.Error("an unknown dialect was understood")
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, dialect := range dialects {
		script := Read("\ufeff-- the count\r\nSELECT count(*)\r\nFROM t;\r\n", dialect)
		if script.Changes || script.Summary != "reads t" {
			t.Errorf("%s: %+v", dialect, script.Reading)
		}
	}
}

var dialects = []Dialect{Postgres, SQLite, MySQL}
