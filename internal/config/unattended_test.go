package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestSendAndEscalateAreCheckedWhereTheyAreWritten(t *testing.T) {
	const (
		people  = "approvers: {dana: {key: " + keyA + "}, lena: {key: " + keyB + "}}\n"
		intents = "servers: {deploys: {intents: true}, ledger: {command: [l]}}\n"
		git     = "servers: {code: {site: git.example.com, speaks: git}}\n"
	)
	for text, want := range map[string]string{
		intents + "approval: {send: true}":                                        `warning: send: true cannot work for the server "deploys"`,
		intents + "rules: [{name: r, ask: deploys.*, send: true}]":                `error: send: true cannot work for the server "deploys"`,
		intents + `rules: [{name: r, ask: "*.*", send: true}]`:                    `warning: send: true cannot work for the server "deploys"`,
		intents + "rules: [{name: r, allow: ledger.x, send: true}]":               "error: asks nobody",
		git + "rules: [{name: r, ask: code.push, send: true}]":                    "warning: cannot work for a push",
		"approval: {escalate: {after: 1m, approvers: lena}}":                      "error: adds nobody",
		"approval: {approvers: dana, escalate: {approvers: lena}}":                "error: has no after",
		"approval: {approvers: dana, escalate: {after: 1h, approvers: lena}}":     "error: expires after 1h",
		"approval: {approvers: dana, escalate: {after: 1m, approvers: lina}}":     "error: is not an approver",
		"approval: {approvers: dana, escalate: {after: 1m, approvers: operator}}": "error: remove operator",
	} {
		source, err := Parse("writehold.yaml", []byte(people+text))
		got := fmt.Sprint("error: ", err)
		if err == nil {
			got = fmt.Sprint("warning: ", source.Warnings)
		}
		if kind, words, _ := strings.Cut(want, ": "); !strings.HasPrefix(got, kind) || !strings.Contains(got, words) {
			t.Errorf("%s\ngot %s\nwant %s", text, got, want)
		}
	}
}

func TestAnEscalationIsInheritedOnlyWithItsApprovers(t *testing.T) {
	f := mustParse(t, "approvers: {dana: {key: "+keyA+"}, lena: {key: "+keyB+"}}\n"+
		"approval: {approvers: dana, escalate: {after: 1m, approvers: lena}}")
	if f.ApprovalFor("s", Approval{Demand: Demand{Quorum: 1}}).Escalate.Approvers == nil {
		t.Error("a rule that names no approvers has lost the escalation")
	}
	if f.ApprovalFor("s", Approval{Demand: Demand{Approvers: []string{"dana"}}}).Escalate.Approvers != nil {
		t.Error("a rule that names its own approvers has gained others")
	}
}
