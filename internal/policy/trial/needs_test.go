package trial

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/authority/signature"
)

func TestCasesAssertWhoMustApprove(t *testing.T) {
	key := func(name string) string { return signature.RecoveryKey(name).Public() }
	p := compile(t, fmt.Sprintf(`
approvers: {dana: {key: %q, groups: finance}, lena: {key: %q, groups: finance}, omar: {key: %q}}
observe: {until: 2025-03-09}
servers: {s: {tools: {pay: act, post: act, look: read}}}
rules:
  - {name: payments, ask: s.pay, approvers: finance, quorum: 2}
  - {name: large, ask: s.pay, when: has(args.large), approvers: omar}
`, key("dana"), key("lena"), key("omar")))
	const pay, large = "tool: s.pay, expect: ", "tool: s.pay, args: {large: true}, expect: "
	for text, want := range map[string]string{
		pay + `{approvers: finance, quorum: 2}`:                                 "passed",
		pay + `{verdict: ask, approvers: [lena, dana]}`:                         "passed",
		pay + `{quorum: 2}`:                                                     "passed",
		large + `{needs: [{approvers: omar, quorum: 1}, {approvers: finance}]}`: "passed",
		`tool: s.post, for: omar, expect: {approvers: finance, quorum: 1}`:      "passed",
		`tool: s.post, time: 2025-03-08T23:59:59Z, expect: {rule: observed}`:    "passed",

		pay + `{approvers: finance, quorum: 1}`: "ask needing 1 of finance / ask needing 2 of dana, lena",
		pay + `{approvers: dana}`:               "ask needing dana / ask needing 2 of dana, lena",
		pay + `{approvers: [finance, omar]}`:    "ask needing finance, omar / ask needing 2 of dana, lena",
		large + `{quorum: 2}`:                   "a quorum of 2 / ask needing 1 of omar and also 2 of dana, lena",

		pay + `{needs: [{quorum: 2}, {approvers: omar}]}`:                  "2 and also omar / ask needing 2 of dana, lena",
		`tool: s.look, expect: {quorum: 1}`:                                "ask needing a quorum of 1 / allow",
		`tool: s.post, for: omar, expect: {approvers: [dana, lena, omar]}`: "omar / ask needing 1 of dana, lena",
		`for: dana, ` + pay + `{approvers: finance, quorum: 2}`:            "2 of finance / ask needing 2 of lena",

		pay + `{approvers: finanse}`:              `t.yaml:2: the policy has no approver or group "finanse"; did you mean`,
		pay + `{verdict: allow, quorum: 2}`:       "t.yaml:2: only a call that asks",
		pay + `{quorum: 2, needs: [{quorum: 2}]}`: "t.yaml:2: this call expects both",
		pay + `{needs: [{}]}`:                     "t.yaml:2: an item of needs is empty",
		pay + `{quorum: 0}`:                       "t.yaml:2: quorum must be",
	} {
		got := "passed"
		report, err := runCases(p, "cases:\n  - {name: x, "+text+"}")
		if err != nil {
			got = err.Error()
		} else if report.Passed == 0 {
			got = report.Failures[0].Expected + " / " + report.Failures[0].Instead
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
