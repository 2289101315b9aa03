package grant

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Whoever runs as the same user has the state key, and so can write a row that opens.
func TestStoredGrantHasForceOnlyThroughItsSignatures(t *testing.T) {
	s, err := store.OpenOrCreate(t.Context(), filepath.Join(t.TempDir(), "state"))
	must(t, err)
	defer s.Close()
	keys, file := map[string]signature.Key{}, "approval: {quorum: 2}\nservers: {s: {command: [x]}}\napprovers:\n"
	for _, name := range []string{"dana", "lena", "omar"} {
		keys[name] = signature.RecoveryKey(name)
		file += fmt.Sprintf("  %s: {key: %q}\n", name, keys[name].Public())
	}
	path := filepath.Join(t.TempDir(), "writehold.yaml")
	must(t, os.WriteFile(path, []byte(file), 0o600))
	a, err := authority.Open(s, authority.Options{TrustedFile: path})
	must(t, err)
	snapshot, err := a.Current()
	must(t, err)

	signed := Terms{
		ID: call.NewID(), Requester: call.Requester{Agent: "bot", For: "omar"}, Server: "s", Instance: "i", Tool: "t", ToolDigest: "pin",
		Revision: snapshot.Revision, RevisionNumber: snapshot.RevisionNumber(), Answers: []string{call.ByDefault}, Uses: 1, ExpiresAt: call.Now().Add(time.Hour),
	}
	by := func(name, keyOf string) signature.Signature {
		signature, err := signature.Signer{Approver: name, Key: keys[keyOf]}.Sign(signed.statement(s.Key))
		must(t, err)
		return signature
	}
	both := []signature.Signature{by("dana", "dana"), by("lena", "lena")}
	var finder Finder
	for _, row := range []struct {
		name       string
		signatures []signature.Signature
		change     func(*Terms, *call.Call)
		found      int
	}{
		{"as signed", both, nil, 1},
		{"unsigned", nil, nil, 0},
		{"one person twice", []signature.Signature{both[0], both[0]}, nil, 0},
		{"another's key", []signature.Signature{both[0], by("lena", "dana")}, nil, 0},
		{"the requester's own person", []signature.Signature{both[0], by("omar", "omar")}, nil, 0},
		{"more uses", both, func(t *Terms, _ *call.Call) { t.Uses++ }, 0},
		{"wider bounds", both, func(t *Terms, _ *call.Call) { t.Bounds.Free = []string{"x"} }, 0},
		{"another pin", both, func(_ *Terms, c *call.Call) { c.ToolDigest = "other" }, 0},
		{"another person", both, func(_ *Terms, c *call.Call) { c.For = "pia" }, 0},
		{"filed under another instance", both, func(_ *Terms, c *call.Call) { c.Instance = "other" }, 0},
	} {
		g, c := Grant{signed, row.signatures}, &signed.record(audit.Granted, 0).Call
		if row.change != nil {
			row.change(&g.Terms, c)
		}
		must(t, s.Update(func(tx *store.Tx) error { return tx.DropGrant(g.ID) }))
		must(t, s.Update(func(tx *store.Tx) error { return tx.PutGrant(c, encode(g)) }))
		tool := snapshot.Policy.Tool("s", "t")
		found, err := finder.Find(s.Reader, snapshot, Ask{Call: c, Tool: tool, Decision: tool.Decide(policy.Facts{})})
		must(t, err)
		if len(found) != row.found {
			t.Errorf("%s: found %d grants, want %d", row.name, len(found), row.found)
		}
	}
}

// workspace returns a function that makes samples in which @ is a folder with src and docs in it.
func workspace(t *testing.T) (dir string, sampleOf func(arguments, properties string) sample) {
	dir = launch.Real(t.TempDir())
	must(t, os.Mkdir(filepath.Join(dir, "src"), 0o700))
	must(t, os.Mkdir(filepath.Join(dir, "docs"), 0o700))
	return dir, func(arguments, properties string) sample {
		text := []byte(strings.ReplaceAll(arguments, "@", filepath.ToSlash(dir)))
		args, err := wire.DecodeObject(text)
		must(t, err)
		raw, _ := wire.ParseObject(text)
		declared, _ := wire.ParseObject([]byte(properties))
		return sample{facts: policy.Facts{Args: args, Inside: fspath.Inside}, raw: raw, declared: declared}
	}
}

func TestProposalLeavesOnlyWordingUnbounded(t *testing.T) {
	dir, sampleOf := workspace(t)
	for _, row := range []struct{ arguments, bounds, free string }{
		{`{"path":"@/src/new/a.go","content":"/* x */"}`, `path inside @/src`, "content"},
		{`{"source":"@/src/a","destination":"@/docs/a"}`, `destination and source inside @`, ""},
		{`{"cwd":"@/src","command":"make"}`, `cwd inside @/src; command is "make"`, ""},
		{`{"command":"@/src/test.sh"}`, `command is "@/src/test.sh"`, ""},
		{`{"out":"@/src/a","force":false}`, `out inside @/src; force is false`, ""},
		{`{"path":"src/a.go","repo":"r","message":"m"}`, `path is "src/a.go"; repo is "r"`, "message"},
		{`{"path":"@/src/.env"}`, `path is "@/src/.env"`, ""},
		{`{"path":"/a.go"}`, `path is "/a.go"`, ""},
		{`{"totalAmount":12.50,"issue_number":7,"body":"b"}`, `totalAmount from 0 to 12.5 in each call; issue_number is 7`, "body"},
	} {
		s := sampleOf(row.arguments, `{}`)
		b, err := s.bounds(s.propose())
		must(t, err)
		got := strings.ReplaceAll(filepath.ToSlash(b.Brief()), filepath.ToSlash(dir), "@")
		if got != row.bounds || strings.Join(b.Free, " ") != row.free || !b.cover(s.facts) {
			t.Errorf("%s: proposed %s, with %q unbounded", row.arguments, got, b.Free)
		}
	}
}

func TestProposalForACommandCoversNoOtherCommand(t *testing.T) {
	dir, sampleOf := workspace(t)
	s := sampleOf(`{"text":"@/src/test.sh","cwd":"@/src","description":"Test"}`, `{"content":{}}`)
	s.texts, s.remarks, s.scope = []string{"text"}, []string{"description"}, []string{"text"}
	b, err := s.bounds(s.propose())
	must(t, err)
	for arguments, covered := range map[string]bool{
		`{"text":"@/src/test.sh","cwd":"@/src","description":"Again"}`: true,
		`{"text":"@/src/test.sh; git push","cwd":"@/src"}`:             false,
		`{"text":"@/src/test.sh","cwd":"@/src/b"}`:                     false,
		`{"text":"@/src/test.sh","cwd":"@/src","content":"y"}`:         false,
	} {
		if b.cover(sampleOf(arguments, `{}`).facts) != covered {
			t.Errorf("%s: want covered to be %t", arguments, covered)
		}
	}
	b, err = s.bounds(Request{Within: dir})
	must(t, err)
	if !slices.Contains(b.Free, "text") {
		t.Errorf("a folder seems to bound the command: %s", b.Brief())
	}
}

func TestProposalKeepsACallOnItsSite(t *testing.T) {
	_, sampleOf := workspace(t)
	on := func(page, arguments, scope string) sample {
		s := sampleOf(arguments, `{}`)
		s.scope, s.facts.Preview = []string{scope}, map[string]any{"url": page}
		return s
	}
	const shop, onShop = "https://shop.example/cart?id=1", "preview.url is on https://shop.example"
	for _, row := range []struct{ page, scope, arguments, bounds, free string }{
		{shop, "preview.url", `{"element":"Pay","target":"e7"}`, onShop, "element target"},
		{shop, "preview.url", `{"fields":[{"target":"e7","value":"x"}]}`, onShop, "fields"},
		{shop, "preview.url", `{"function":"f","filename":"a"}`, onShop + `; filename is "a"; function is "f"`, ""},
		{"about:blank", "preview.url", `{"target":"e7"}`, `preview.url is "about:blank"; target is "e7"`, ""},
		{"", "url", `{"url":"` + shop + `","method":"PUT"}`, `url is on https://shop.example; method is "PUT"`, ""},
	} {
		s := on(row.page, row.arguments, row.scope)
		b, err := s.bounds(s.propose())
		must(t, err)
		if b.Brief() != row.bounds || strings.Join(b.Free, " ") != row.free || !b.cover(s.facts) {
			t.Errorf("%s: proposed %s, with %q unbounded", row.arguments, b.Brief(), b.Free)
		}
	}
	b := Bounds{Sites: map[string]string{"preview.url": "https://shop.example"}}
	for page, covered := range map[string]bool{
		"https://SHOP.example/till": true, "http://shop.example/": false, "https://shop.example:8443/": false,
		"https://shop.example.net/": false, "https://shop.example@other.example/": false, "": false,
	} {
		if b.cover(on(page, `{}`, "preview.url").facts) != covered {
			t.Errorf("%s: want covered to be %t", page, covered)
		}
	}
}

func TestFolderBoundsEveryPath(t *testing.T) {
	dir, sampleOf := workspace(t)
	src := filepath.Join(dir, "src")
	b, err := sampleOf(`{"paths":["@/src/a"],"options":{}}`, `{"backupDir":{}}`).bounds(Request{Within: src})
	must(t, err)
	if !slices.Equal(b.Paths, []string{"backupDir", "paths"}) {
		t.Fatalf("the paths are %q", b.Paths)
	}
	for arguments, covered := range map[string]bool{
		`{"paths":["@/src/a","@/src/b/c"],"backupDir":"@/src"}`:   true,
		`{"paths":["@/src/a","@/docs/b"]}`:                        false,
		`{"paths":["@/src/a"],"backupDir":"@/docs"}`:              false,
		`{"paths":["@/src/a"],"backupDir":{"at":"@/docs"}}`:       false,
		`{"paths":["@/src/a"],"options":{"log_file":"@/docs/x"}}`: false,
		`{"paths":["@/src/.git/hooks/pre-commit"]}`:               false,
		`{"paths":["@/src/b/.mcp.json"]}`:                         false,
		`{"paths":["a"]}`:                                         false,
		`{"paths":[1]}`:                                           false,
		`{"paths":[]}`:                                            false,
		`{"paths":null}`:                                          false,
	} {
		if b.cover(sampleOf(arguments, `{}`).facts) != covered {
			t.Errorf("%s: want covered to be %t", arguments, covered)
		}
	}

	if os.Symlink(".git", filepath.Join(src, "plain")) == nil && b.cover(sampleOf(`{"paths":["@/src/plain/config"]}`, `{}`).facts) {
		t.Error("the grant followed a link to a hidden name")
	}

	must(t, os.RemoveAll(src))
	if os.Symlink(filepath.Join(dir, "docs"), src) == nil && b.cover(sampleOf(`{"paths":["@/src/a"]}`, `{}`).facts) {
		t.Error("the grant followed its folder, which has become a link")
	}
}

func TestMaximumIsExact(t *testing.T) {
	_, sampleOf := workspace(t)
	b := Bounds{Max: map[string]string{"amount": "9007199254740992"}}
	for amount, covered := range map[string]bool{
		`9007199254740992`: true, `0`: true, `"12.50"`: true, `1e3`: true,
		`9007199254740993`: false, `-1`: false, `1e999`: false, `"1e3"`: false, `"1,000"`: false, `null`: false, `[1]`: false,
	} {
		if b.cover(sampleOf(`{"amount":`+amount+`}`, `{}`).facts) != covered {
			t.Errorf("%s: want covered to be %t", amount, covered)
		}
	}
}

func TestStatementCoversEachBoundAndQuotesNone(t *testing.T) {
	s, err := store.OpenOrCreate(t.Context(), filepath.Join(t.TempDir(), "state"))
	must(t, err)
	defer s.Close()
	statement := func(folder, most, payee string) string {
		b := Bounds{Within: folder, Max: map[string]string{"amount": most}, Same: map[string]wire.Value{"payee": wire.String(payee)}}
		return Terms{ID: "g", Bounds: b}.statement(s.Key)
	}
	signed := statement("/merger", "47.11", "Northwind")
	if slices.ContainsFunc([]string{"/merger", "47.11", "Northwind"}, func(value string) bool { return strings.Contains(signed, value) }) {
		t.Errorf("a value is in %s", signed)
	}
	if slices.Contains([]string{statement("/", "47.11", "Northwind"), statement("/merger", "48", "Northwind"), statement("/merger", "47.11", "Contoso")}, signed) {
		t.Error("other bounds have the same statement")
	}
}
