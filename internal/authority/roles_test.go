package authority

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/config"
)

const (
	keyA   = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINoUbUvxl8F+Sc+X+W7ddv+tQ+gzqL+sjIIJFucWIGdF"
	keyB   = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGDqfPpqPzlqNuMb3EqJ4Kvn66CIYmOTVJq/qh3nQY1O"
	issuer = "sso: {issuer: 'https://id.example.com', client_id: c, approvers: [finance, sales], auditors: audit, admins: platform}\n"
	team   = issuer + "issuers: [{name: partner, issuer: 'https://example.org', kind: guests}]\napprovers:\n  dana: {key: " + keyA + ", oidc: [Dana@Example.com, 00u1]}\n  lena: {oidc: lena@example.com, groups: legal}\n" +
		"  bot@example.com: {key: " + keyB + ", oidc: none}\n"
)

func mustParse(t *testing.T, text string) *config.Source {
	t.Helper()
	source, err := config.Parse("writehold.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return source
}

func TestALoginIsOnePersonWithTheRolesOfTheirGroups(t *testing.T) {
	f := mustParse(t, team).File
	signIn := func(subject, identity string, groups ...string) (config.Member, error) {
		return SignedIn(f, config.Login{Issuer: f.SSO.Issuer, Subject: subject, Identity: identity, Groups: groups})
	}
	for _, refused := range [][]string{
		{"1", "omar@example.com", "staff"},
		{"1", "bot@example.com", "finance"},        // a name that only a key may use
		{"00u1", "d.new@example.com", "finance"},   // dana, whose address has changed
		{"1", "\u212aim@example.com", "finance"},   // the Kelvin sign
		{"1", "omar@example.com\u200b", "finance"}, // a hidden character
		{"1", "partner:kim", "finance"},
		{"1", "none"}, {"", "lena@example.com"},
	} {
		if m, err := signIn(refused[0], refused[1], refused[2:]...); err == nil {
			t.Errorf("%q signed in as %+v", refused, m)
		}
	}
	if _, err := SignedIn(f, config.Login{Issuer: "https://other.example.com", Subject: "1", Identity: "lena@example.com", Groups: nil}); err == nil {
		t.Error("another issuer's login counted")
	}

	dana, _ := signIn("00u1", "DANA@example.com")
	omar, _ := signIn("00u3", "Omar@example.com", "finance")
	legal, _ := signIn("00u4", "legal", "sales")
	auditor, _ := signIn("00u5", "ava@example.com", "audit", "platform", "legal")
	if dana.Name != "dana" || dana.Admin || omar.Name != "omar@example.com" || !auditor.Auditor || !auditor.Admin {
		t.Errorf("%+v\n%+v\n%+v", dana, omar, auditor)
	}
	for _, c := range []struct {
		m         config.Member
		list      string
		actingFor string
		want      bool
	}{
		{omar, "", "dana", true}, {omar, "finance", "dana", true}, {omar, "sales", "dana", false}, {omar, "operator", "dana", false},
		{omar, "finance", "OMAR@example.com", false}, {omar, "finance", "00u3", false}, {omar, "operator", "00u3", true},
		{dana, "dana", "omar@example.com", true}, {dana, "", "Dana", false}, {f.Listed("dana"), "", "dana@example.com", false}, {f.Listed("dana"), "", "00u1", false},
		{legal, "legal", "dana", false}, {auditor, "", "dana", false}, {auditor, "legal", "dana", false},
	} {
		if got := f.Admits(c.m, strings.Fields(c.list), c.actingFor); got != c.want {
			t.Errorf("%s for [%s], acting for %s: %t", c.m.Name, c.list, c.actingFor, got)
		}
	}
	if slices.Contains(f.Eligible(nil, "dana@example.com"), "dana") || slices.Contains(f.AdminDemand().Approvers, "lena") {
		t.Error("dana may answer her own call, or lena is an admin without a key")
	}
	if one := mustParse(t, issuer+"approvers: {dana: {key: "+keyA+", oidc: none}}"); len(one.Eligible([]string{config.Operator}, "omar@example.com")) > 0 {
		t.Error("the one listed approver stood for every operator of a team")
	}
}

func TestNobodyAnswersForAJobThatTheyMayHaveStarted(t *testing.T) {
	f := mustParse(t, issuer+"issuers: {name: ci, issuer: 'https://gitlab.com', person_claim: user_login, require: {project_id: 1}}\napprovers:\n"+
		"  dana: {key: "+keyA+", oidc: [none, 'ci:dana-gl']}\n  lena: {key: "+keyB+", oidc: [lena@example.com, 'ci:none']}\n"+
		"  omar: {oidc: [omar@example.com, 'ci:none']}\n").File
	signIn := func(name string) config.Member {
		m, err := SignedIn(f, config.Login{Issuer: f.SSO.Issuer, Subject: name, Identity: name + "@example.com", Groups: []string{"finance"}})
		if err != nil {
			t.Fatal(err)
		}
		return m
	}
	kim, omar := signIn("kim"), signIn("omar")
	for _, c := range []struct {
		m               config.Member
		list, actingFor string
		want            bool
	}{
		{kim, "finance", "ci:kim-gl", false}, {kim, "", "ci:kim-gl", false}, {kim, "finance operator", "ci:kim-gl", true},
		{kim, "finance", "dana", true}, {kim, "finance", "ci:dana-gl", true}, {omar, "finance", "ci:kim-gl", true}, {omar, "finance", "ci:none", true},
		{f.Listed("dana"), "", "ci:kim-gl", true}, {f.Listed("dana"), "", "ci:Dana-GL", false},
	} {
		if got := f.Admits(c.m, strings.Fields(c.list), c.actingFor); got != c.want {
			t.Errorf("%s for [%s], acting for %s: %t", c.m.Name, c.list, c.actingFor, got)
		}
	}
}

func TestAMisspeltIdentityMakesNoSecondPerson(t *testing.T) {
	signIn := func(entries, group string) error {
		f := mustParse(t, issuer+"approvers: {"+entries+"}").File
		_, err := SignedIn(f, config.Login{Issuer: f.SSO.Issuer, Subject: "1", Identity: "Dana@example.com", Groups: []string{group}})
		return err
	}
	for name, listed := range map[string]string{"a": "dnaa@example.com", "b": "dana@example.org", "Dana": "d.smith@example.com", "dana": "none"} {
		entry := name + ": {key: " + keyA + ", oidc: " + listed + "}"
		if err := signIn(entry, "finance"); err == nil || !strings.Contains(err.Error(), "looks like the approver "+name) {
			t.Errorf("beside %s: %v", listed, err)
		}
		if signIn(entry, "audit") != nil || signIn(entry+", other: {oidc: dana@example.com}", "finance") != nil {
			t.Errorf("beside %s, an auditor or somebody with an entry was refused", listed)
		}
	}
}

func TestAnotherShortNameIsNoMisspelling(t *testing.T) {
	for _, c := range []struct {
		entry, listed, arrives string
		admitted               bool
	}{
		{"dana", "dana@example.com", "lana@example.com", true},
		{"d.smith", "dana@example.com", "lana@example.com", true},
		{"lena", "lena@example.com", "lana@example.com", true},
		{"l.smith", "lena@example.com", "lana@example.com", false}, // nothing confirms the e
		{"dana", "dana@example.com", "dnaa@example.com", false},
		{"dana", "dana@example.com", "danna@example.com", false},
		{"dana", "dana@example.com", "dana@examp1e.com", false},
		{"dana", "dana@example.com", "d\u0430na@example.com", false},
		{"lena", "lena@example.com", "1ena@example.com", false},
		{"lena", "lena@example.com", "iena@example.com", false},
		{"erik", "erik@example.com", "eric@example.com", false},
		{"jon", "jon@example.com", "john@example.com", false},
		{"dana.smith", "dana.smith@example.com", "dana.smoth@example.com", false},
	} {
		f := mustParse(t, issuer+"approvers: {"+c.entry+": {key: "+keyA+", oidc: "+c.listed+"}}").File
		login := config.Login{Issuer: f.SSO.Issuer, Subject: "1", Identity: c.arrives, Groups: []string{"finance"}}
		m, err := SignedIn(f, login)
		if c.admitted && m.Name != c.arrives || !c.admitted && !strings.Contains(fmt.Sprint(err), "looks like") {
			t.Errorf("%s beside %s (%s): %q, %v", c.arrives, c.entry, c.listed, m.Name, err)
		}
	}
}
