package config

import (
	"strings"
	"testing"
)

const (
	issuer = "sso: {issuer: 'https://id.example.com', client_id: c, approvers: [finance, sales], auditors: audit, admins: platform}\n"
	team   = issuer + "issuers: [{name: partner, issuer: 'https://example.org', kind: guests}]\napprovers:\n  dana: {key: " + keyA + ", oidc: [Dana@Example.com, 00u1]}\n  lena: {oidc: lena@example.com, groups: legal}\n" +
		"  bot@example.com: {key: " + keyB + ", oidc: none}\n"
)

func TestAFileThatCouldCountSomebodyTwiceIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		issuer + "approvers: {dana: {key: " + keyA + "}}":                            "would then count as a second person",
		issuer + "approvers: {dana: {key: " + keyA + ", oidc: dana}}":                "would then count as a second person",
		issuer + "approvers: {a: {oidc: x@example.com}, b: {oidc: X@example.com}}":   "have the same identity",
		issuer + "approvers: {a: {oidc: b@example.com}, b@example.com: {oidc: c@d}}": "have the same identity",
		issuer + "approvers: {finance: {oidc: a@b}}":                                 "both an approver and a group",
		issuer + "approvers: {a: {oidc: \"\u212aim@example.com\"}}":                  "must be an identity",
		issuer + "approvers: {a: {oidc: none}}":                                      "has no key",
		issuer + "agents: {bot: {for: omar}}":                                        "approve their own agent's calls",
		"approvers: {a: {oidc: a@b}}":                                                "has no key",
		"sso: {issuer: 'http://id.example.com', client_id: c}":                       "must be an https:// address",
		team + "approval: {approvers: legal, quorum: 2}":                             "at most 1 may answer",
		team + "approval: {approvers: audit}":                                        "not an approver or a group",
		team + "approval: {quorum: 3}":                                               "needs 3 admins' keys, and 2 have one",
		team + "admins: lena":                                                        "needs 1 admins' keys, and 0 have one",
	} {
		if _, err := Parse("p.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", text, err, want)
		}
	}
	mustParse(t, issuer+"approval: {approvers: finance, quorum: 9}\nagents: {bot: {for: omar@example.com}}")
}
