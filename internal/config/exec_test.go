package config

import (
	"strings"
	"testing"
)

func TestExecIsChecked(t *testing.T) {
	for terms, want := range map[string]string{
		`read: [~/sdk, ../shared, /opt/x], env: [KEY]`: "",

		`read: ["${env:SDK}"]`: "no patterns, variables or references",
		`write: ["~/*"]`:       "no patterns, variables or references",
		`read: ["~/"]`:         "holds your keys",
		`write: [/]`:           "holds your keys",
		`read: [~dana/sdk]`:    "your own home folder",
		`env: [KEY=value]`:     "the names of variables",
	} {
		_, err := Parse("policy", []byte("exec: {"+terms+"}"))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", terms, err, want)
		}
	}
}

func TestEqualTermsHaveEqualText(t *testing.T) {
	for _, terms := range []string{`ports: [80, 5432], read: ~/sdk`, `read: [~/sdk], env: [], ports: [5432, 80, 80]`} {
		source, err := Parse("policy", []byte("exec: {"+terms+"}"))
		if want := `its project; read: ["~/sdk"]; ports: [80,5432]`; err != nil || source.Exec.String() != want {
			t.Errorf("%s: got %q, %v", terms, source.Exec, err)
		}
	}
}
