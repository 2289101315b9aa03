package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestAHostBelongsToOneSite(t *testing.T) {
	file := mustParse(t, `servers:
  exact: {site: [API.Example.com., "example.com:443", "example.com:8443", 192.0.2.1, "[2001:DB8:0::1]:6443"]}
  wide: {site: "*.example.com"}
  narrow: {site: "*.eu.example.com"}`)
	for address, want := range map[string]string{
		"api.example.com:443": "exact", "EXAMPLE.com.:0443": "exact", "example.com:8443": "exact", "[::ffff:192.0.2.1]:443": "exact",
		"[2001:db8::1]:6443": "exact", "a.b.example.com": "wide", "a.eu.example.com": "narrow", "eu.example.com": "wide",
		"example.com:444": Internet, "a.example.com:8443": Internet, "notexample.com": Internet, "example.com.evil.example": Internet,
	} {
		if host, ok := SiteHost(address, "443"); !ok || file.SiteAt(host) != want {
			t.Errorf("%s is %q, of %s; want %s", address, host, file.SiteAt(host), want)
		}
	}
}

func TestSiteProblems(t *testing.T) {
	for policy, want := range map[string]string{
		`servers: {a: {site: "https://a.example"}}`:                                          "no scheme or path",
		`servers: {a: {site: "*"}}`:                                                          "no scheme or path",
		`servers: {a: {site: a.example}, b: {site: A.example}}`:                              "also a name of the site",
		`servers: {a: {speaks: git}}`:                                                        "speaks does nothing without site",
		`servers: {a: {site: a.example, pins: follow}}`:                                      "pins does nothing on a site",
		`servers: {a: {site: a.example, tools: {POST: {stage: true}}}}`:                      "stage does nothing on a site",
		`servers: {a: {site: a.example, unopened: true, speaks: git}}`:                       "does nothing with unopened",
		`servers: {internet: {credentials: {read: {secret: "${env:S}"}}}}`:                   "built-in server",
		`{servers: {a: {site: a.example}}, rules: [{name: r, deny: a.delete}]}`:              `has no tool "delete"`,
		`rules: [{name: r, deny: internt.GET}]`:                                              `did you mean "internet"`,
		`rules: [{name: r, allow: [internet.GET, "*.push"]}]`:                                "<nil>",
		`servers: {internet: {command: [x], tools: {fetch: read}}}`:                          "<nil>",
		`servers: {internet: {tools: {"*": {returns: untrusted}}}}`:                          "<nil>",
		`servers: {a: {site: a.example, tools: {POST: {read_when: 'args.path == "/ask"'}}}}`: "<nil>",
	} {
		if _, err := Parse("p.yaml", []byte(policy)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", policy, err, want)
		}
	}
}

func FuzzAHostHasOneSpelling(f *testing.F) {
	for _, seed := range []string{"A.b.:443", "[::1]", "::1", "[::ffff:1.2.3.4]:80", "a:0", "a:", "[fe80::1%eth0]", "é.example"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		host, ok := SiteHost(address, "443")
		if again, stays := SiteHost(host, "443"); ok && (!stays || again != host) {
			t.Errorf("%q became %q, and then %q", address, host, again)
		}
	})
}
