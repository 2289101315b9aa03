package credential

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"reflect"
	"strings"
	"testing"
)

// random makes the body of a token, so that no file holds one whole.
func random(n int, of alphabet) string {
	source, body := rand.New(rand.NewPCG(uint64(n), 1)), []byte{}
	for len(body) < n {
		if c := byte(source.IntN(128)); classOf[c]&of != 0 {
			body = append(body, c)
		}
	}
	return string(body)
}

// signed makes a JWT as long as GitHub's.
func signed() string {
	return "eyJhbGciOiJFUzI1NiIsInR5cCI6IkpXVCJ9.eyJ" + random(380, word) + "." + random(86, word)
}

func TestAnInstallationTokenIsKnownWholeEverywhere(t *testing.T) {
	token := "ghs_1234567_" + signed()
	if got := HideShapes("use " + token + "."); got != "use "+Hidden+"." {
		t.Errorf("hidden as %q", got)
	}
	if got := InSetting("ODD", token); len(got) != 1 || got[0] != token {
		t.Errorf("in a setting: %q", got)
	}
	if got := LikelyTokens("-t " + token); len(got) == 0 || got[0] != [2]int{3, 3 + len(token)} {
		t.Errorf("in a host's file: %v", got)
	}
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

func escapedWhole(text string) (escaped string) {
	for _, r := range text {
		escaped += fmt.Sprintf(`\u%04x`, r)
	}
	return escaped
}

func TestEveryShapeIsFoundAndHidden(t *testing.T) {
	type sample struct{ kind, before, secret, after string }
	samples := []sample{
		{"a JSON Web Token", "", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0." + random(43, word), ""},
		{"a GitHub token", "", "ghs_1234567_" + signed(), ""},
		{"a GitHub token", "x-access-token:", "ghs_Iv23li" + random(14, alnum) + "_" + signed(), ""},
		{"a JSON Web Token", "session_7-", signed(), ""},
		{"a private key", "-----BEGIN OPENSSH PRIVATE" + " KEY-----\n", random(64, base64), "\n-----END OPENSSH PRIVATE KEY-----"},
		{"a password in a URL", "postgres://app:", random(12, alnum), "@db.example.com/books"},
	}
	for _, f := range formats {
		for prefix := range strings.FieldsSeq(f.prefixes) {
			samples = append(samples, sample{f.kind, "", prefix + random(f.least, f.body), ""})
		}
	}
	for _, s := range samples {
		whole := s.before + s.secret + s.after
		for _, text := range []string{whole, "see\n" + whole + ".", "https://x.test/?q=key%3D" + whole, quoted(quoted("a\n" + whole)), escapedWhole(whole)} {
			if got := Find(map[string]any{"to": []any{1, text}}); !reflect.DeepEqual(got, []Finding{{s.kind, "args.to[1]"}}) {
				t.Errorf("%q: %v", text, got)
			}
			if got := HideShapes(text); strings.Contains(unescape(got, nil), s.secret) || !strings.Contains(got, Hidden) {
				t.Errorf("%q became %q", text, got)
			}
		}
	}
}

func TestAKeyIsNeverRepeatedInAPlace(t *testing.T) {
	token := "AKIA" + random(16, upper|digit)
	got := Find(map[string]any{"env": map[string]any{token: token}})
	if want := []Finding{{"an AWS access key", "a key of args.env"}, {"an AWS access key", "args.env.*"}}; !reflect.DeepEqual(got, want) {
		t.Error(got)
	}
}

func TestOrdinaryTextRaisesNoAlarm(t *testing.T) {
	for _, text := range []string{
		"commit 3f786850e387550fdab836ed7e6dc881de23001b and 123e4567-e89b-12d3-a456-426614174000",
		"AKIAIOSFODNN7EXAMPLE", "ghp_" + strings.Repeat("x", 36), "sk-ant-your-api-key-goes-here-and-nowhere-else-at-all",
		"postgres://postgres:postgres@localhost/db", "https://user:password@example.com", "https://bot:${TOKEN}@example.com", "ssh://git@example.com:22/a@b",
		"http://localhost:8080?mail=a@example.com", `if strings.HasPrefix(s, "-----BEGIN RSA PRIVATE KEY-----") {`,
		"-----BEGIN PUBLIC KEY-----\n" + random(64, base64), "npm_config_registry_is_set_by_the_environment_here", "eyJhbGciOiJIUzI1NiJ9 is a header",
		"ghs_APPID_JWT is the new format of a token", strings.Repeat("ghs_eyJ-", 1<<17) + ".eyJ.",
		strings.Repeat("eyJ"+random(20, alnum)+"..", 1<<15),
		random(1<<20, base64), random(1<<20, word), strings.Repeat("%", 30) + random(20, alnum),
	} {
		if got := Find(map[string]any{"a": text}); got != nil {
			t.Errorf("%.80q: %v", text, got)
		}
	}
}

func TestHeldIsRemovedHoweverJSONSpellsIt(t *testing.T) {
	for _, secret := range []string{random(24, alnum), `p/a+s"s<w\no\rd é😀1`, "two\nlines of 1 key"} {
		var held Held
		held.Add(secret)
		once := quoted("key: " + secret + "!")
		for _, value := range []string{
			once, strings.ReplaceAll(once, "/", `\/`), quoted(once), quoted(quoted(once)), quoted("?k=" + url.QueryEscape(secret) + "!"),
			strings.Replace(once, "key: "+secret[:1], escapedWhole("key: "+secret[:1]), 1),
		} {
			got := held.HideInJSON([]byte(`{"n":1.50, "k\u0041":` + value + `,` + once + `:0}`))
			if !json.Valid(got) || strings.Count(string(got), Hidden+"!") != 2 || !strings.HasPrefix(string(got), `{"n":1.50, "k\u0041":`) {
				t.Errorf("%s became %s", value, got)
			}
			var text string
			json.Unmarshal([]byte(value), &text)
			if held.Find(map[string]any{"a": text}) == nil {
				t.Errorf("not found in %s", value)
			}
		}
	}
}

func TestWhatHasNoCredentialIsNotCopied(t *testing.T) {
	var some Held
	some.Add(random(24, alnum))
	text := []byte(`{"a":"\u003cb\u003e\n"}`)
	for _, held := range []*Held{nil, {}, &some} {
		if n := testing.AllocsPerRun(10, func() { held.HideInJSON(text) }); n != 0 {
			t.Errorf("%v allocations", n)
		}
	}
}

func TestAStreamLosesACredentialThatIsSplit(t *testing.T) {
	var held Held
	var out strings.Builder
	secret := random(24, alnum)
	held.Add(secret)
	w := held.Writer(&out)
	for _, c := range []byte("a " + secret + " " + secret[:5] + "\n") {
		w.Write([]byte{c})
	}
	if want := "a " + Hidden + " " + secret[:5] + "\n"; out.String() != want {
		t.Error(out.String())
	}
}

func TestOnlyPassingTokensAreForgotten(t *testing.T) {
	var held Held
	held.Add("lasting-1")
	for i := range 2 * maxTokens {
		held.Hold(fmt.Sprintf("token-%03d", i))()
	}
	if got := held.Hide("lasting-1 token-000 token-127"); got != Hidden+" token-000 "+Hidden {
		t.Error(got)
	}
}

func TestSettingsThatAreCredentials(t *testing.T) {
	long := random(32, alnum)
	for _, c := range [][3]string{
		{"API_KEY", "k3y-value", "k3y-value"}, {"Authorization", "Bearer t0ken-value", "t0ken-value"}, {"GH", long, long},
		{"DATABASE_URL", "postgres://app:s3cret-pw@db/x", "s3cret-pw"}, {"", "https://x.test/mcp?api_key=k3y-value&region=eu-west-1", "k3y-value"},
		{"API_KEY", "short"}, {"POSTGRES_PASSWORD", "postgres"}, {"TENANT_ID", long}, {"TOKEN_FILE", "/run/token"}, {"HOME", "/home/dana"},
		{"Accept", "application/json"}, {"AUTH_URL", "https://login.example.com/"}, {"X-Api-Version", "2026-07-28"},
	} {
		if got := strings.Join(InSetting(c[0], c[1]), " "); got != c[2] {
			t.Errorf("%s=%s: %q", c[0], c[1], got)
		}
	}
}

func FuzzHiding(f *testing.F) {
	f.Add(`{"a":"\\\ud83d %3DAKIA ://a:b@ -----BEGIN PRIVATE KEY----- \u00"}`)
	var held Held
	held.Add(`s3\cret"/pw`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, got := range [][]byte{held.HideInJSON([]byte(text)), EditStrings([]byte(text), HideShapes)} {
			if json.Valid([]byte(text)) && !json.Valid(got) {
				t.Errorf("%q became %q", text, got)
			}
		}
	})
}

func Benchmark256KiB(b *testing.B) {
	var held Held
	held.Add(random(24, alnum), random(32, alnum), random(40, alnum))
	fill := func(part string) string { return strings.Repeat(part, 256<<10/len(part)) }
	for name, text := range map[string]string{
		"prose":  fill("The invoice for March was paid on time, and nothing further is owed.\n"),
		"code":   fill("\tif err := configuration.ValidateEverything(ctx); err != nil {\n\t\tlog.Printf(\"%v\\n\", err)\n\t}\n"),
		"base64": random(256<<10, base64),
	} {
		arguments, frame := map[string]any{"body": text}, []byte(quoted(text))
		b.Run("arguments/"+name, func(b *testing.B) {
			for b.Loop() {
				Find(arguments)
				held.Find(arguments)
			}
		})
		b.Run("result/"+name, func(b *testing.B) {
			for b.Loop() {
				held.HideInJSON(frame)
			}
		})
	}
}

func TestHeldIsFoundAtEveryOffsetAndLength(t *testing.T) {
	for length := shortestSecret; length < 2*maxStride; length++ {
		var held Held
		secret := random(length, alnum)
		held.Add(secret)
		for offset := range 2 * maxStride {
			text := strings.Repeat(" ", offset) + secret
			if held.Find(map[string]any{"a": text}) == nil || strings.Contains(string(held.HideInJSON([]byte(quoted(text)))), secret) {
				t.Errorf("missed in %q", text)
			}
		}
	}
}

func TestAnEditKeepsTheEscapesOfATextWithHalfAnEmoji(t *testing.T) {
	got := EditStrings([]byte(`"a\nb\ud83d"`), strings.ToUpper)
	if want := `"A\nB` + "\uFFFD" + `"`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
