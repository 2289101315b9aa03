package config

import (
	"strings"
	"testing"
)

func TestRemovingAPersonCutsOnlyWhatIsTheirs(t *testing.T) {
	const sso = "sso: {issuer: \"https://id.example.com\", client_id: c}\n"
	for name, c := range map[string]struct{ before, after, problem string }{
		"in blocks": {
			before: "approvers:\n  # first\n  dana:\n    # hers\n    oidc: d@x.io\n  # second\n  lena: {oidc: l@x.io}\n" +
				"approval:\n  approvers:\n    - dana\n    - lena # stays\nagents:\n  a: {for: D@x.io}\nremoved:\n- old # in May\n",
			after: "approvers:\n  # first\n  # second\n  lena: {oidc: l@x.io}\n" +
				"approval:\n  approvers:\n    - lena # stays\nagents:\nremoved:\n- old # in May\n- dana\n- d@x.io\n",
		},
		"in brackets": {
			before: "approvers: {lena: {oidc: l@x.io}, dana: {oidc: d@x.io}}\nagents: {\n  a: {for: dana},\n  b: {for: kim}\n}\n" +
				"rules: [{name: r, ask: s.t, approvers: [\"dana\", lena]}]\nremoved: [old]\n",
			after: "approvers: {lena: {oidc: l@x.io}}\nagents: {\n  b: {for: kim}\n}\n" +
				"rules: [{name: r, ask: s.t, approvers: [lena]}]\nremoved: [d@x.io, dana, old]\n",
		},
		"with CRLF": {before: "agents:\r\n  a: {for: dana}\r\n  b: {}\r\n",
			after: "agents:\r\n  b: {}\r\nremoved:\r\n  - dana\r\n"},
		"the only one":    {before: "approvers: {lena: {oidc: l@x.io}, dana: {oidc: d@x.io}}\napproval: {approvers: dana}\n", problem: "only one"},
		"the last of two": {before: "approvers: {lena: {oidc: l@x.io}, dana: {oidc: d@x.io}}\napproval: {quorum: 2}\n", problem: "cannot be met"},
		"an anchor": {before: "agents: {a: &a {for: dana, autonomy: supervised}, b: {<<: *a, for: kim}}\n",
			problem: "by hand"},
	} {
		head := sso
		if strings.Contains(c.before, "\r") {
			head = ""
		}
		got, err := RemovePerson([]byte(head+c.before), "Dana")
		if c.problem != "" && (err == nil || !strings.Contains(err.Error(), c.problem)) {
			t.Errorf("%s: got the error %v", name, err)
		} else if got := strings.ReplaceAll(string(got), `"d@x.io"`, "d@x.io"); c.problem == "" && got != head+c.after {
			t.Errorf("%s: %v, and\n%s", name, err, got)
		}
	}
}

func TestARenamedApproverHasNotLeftAndADemotedOneStays(t *testing.T) {
	before := &File{
		Approvers: map[string]Approver{"dana": {Key: "d"}, "lena": {Key: "l"}, "omar": {Key: "o",
			OIDC: []string{"o@x.io"}}},
		Agents: map[string]Agent{"a": {For: "lena"}},
	}
	after := &File{Approvers: map[string]Approver{"dana.k": {Key: "d"}}, Agents: before.Agents,
		Removed: []string{"kim", "o@x.io"}}
	left := before.Leavers(after)
	if len(left) != 3 || !left[0].Is("lena") || !left[0].Stays || !left[1].Is("O@x.io") || left[1].Stays ||
		!left[2].Is("kim") {
		t.Errorf("the leavers are %v", left)
	}
}
