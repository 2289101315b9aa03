package changetoken_test

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/writehold/writehold/changetoken"
	"github.com/writehold/writehold/internal/testenv"
)

var update = flag.Bool("update", false, "write testdata/vectors.json")

const vectorsFile = "testdata/vectors.json"

type vectors struct {
	About    string              `json:"about"`
	Keys     *changetoken.KeySet `json:"jwks"`
	Audience string              `json:"audience"`
	Cases    []vector            `json:"cases"`
}

type vector struct {
	Name      string `json:"name"`
	Now       int64  `json:"now"`
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
	Token     string `json:"token"`
	Expect    string `json:"expect"`
}

func TestVectors(t *testing.T) {
	made, err := json.MarshalIndent(makeVectors(), "", "  ")
	if err == nil && *update {
		err = os.WriteFile(vectorsFile, append(made, '\n'), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(vectorsFile)
	var file vectors
	if err != nil || json.Unmarshal(text, &file) != nil || string(bytes.TrimSpace(bytes.ReplaceAll(text, []byte("\r"), nil))) != string(made) {
		t.Fatalf("%s is not what Sign makes today (%v); if the format is meant to change, run with -update", vectorsFile, err)
	}
	v := changetoken.Verifier{Audience: file.Audience, Keys: file.Keys.Keys, Redeem: redeemInMemory()}
	for _, c := range file.Cases {
		v.Now = func() time.Time { return time.Unix(c.Now, 0) }
		got := "ok"
		if _, err := v.Verify(t.Context(), c.Token, c.Tool, []byte(c.Arguments)); err != nil {
			got = string(changetoken.RefusalOf(err))
		}
		if got != c.Expect {
			t.Errorf("%s: %s, want %s", c.Name, got, c.Expect)
		}
	}
}

func makeVectors() vectors {
	const issued = 1_800_000_000
	b64 := base64.RawURLEncoding.EncodeToString
	stranger := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, ed25519.SeedSize))
	file := vectors{
		About:    "Verify the cases in order, with one memory of redeemed ids. The clock is now, in seconds. The arguments' bytes are the UTF-8 of the string.",
		Keys:     keys,
		Audience: audience,
	}
	claims := func(id string, edit func(*changetoken.Claims)) changetoken.Claims {
		c := claimsFor("post", five)
		c.ID, c.CallID, c.IssuedAt, c.ExpiresAt = id, id[:strings.IndexByte(id, '.')], issued, issued+30
		if edit != nil {
			edit(&c)
		}
		return c
	}
	edited := func(edit func(*changetoken.Claims)) string { return sign(key, claims("c9.1", edit)) }
	add := func(name, expect, token string, edits ...func(*vector)) {
		v := vector{name, issued + 1, "post", five, token, expect}
		for _, edit := range edits {
			edit(&v)
		}
		file.Cases = append(file.Cases, v)
	}
	at := func(now int64) func(*vector) { return func(v *vector) { v.Now = now } }
	with := func(arguments string) func(*vector) { return func(v *vector) { v.Arguments = arguments } }
	good := sign(key, claims("c1.1", nil))
	part := strings.Split(good, ".")
	headed := func(old, new string) string {
		head, _ := base64.RawURLEncoding.DecodeString(part[0])
		return b64([]byte(strings.Replace(string(head), old, new, 1))) + "." + part[1]
	}
	signed := func(text string) string { return text + "." + b64(ed25519.Sign(key, []byte(text))) }

	add("no token", "missing", "")
	add("other arguments", "other_call", good, with(`{"amount":50}`))
	add("the same arguments, spaced", "other_call", good, with(`{"amount": 5}`))
	add("the same number, spelt otherwise", "other_call", good, with(`{"amount":5.0}`))
	add("another tool", "other_call", good, func(v *vector) { v.Tool = "Post" })
	add("another audience", "other_call", edited(func(c *changetoken.Claims) { c.Audience = "staging" }))
	add("at its expiry", "expired", good, at(issued+30))
	add("from over 30 seconds ahead", "expired", good, at(issued-31))
	add("not a JWT", "invalid", "a.b")
	add("padded", "invalid", good+"==")
	add("an unknown key", "invalid", sign(stranger, claims("c9.1", nil)))
	add("a known kid, signed by another key", "invalid", part[0]+"."+part[1]+"."+b64(ed25519.Sign(stranger, []byte(part[0]+"."+part[1]))))
	add("altered claims", "invalid", part[0]+"."+strings.Split(edited(nil), ".")[1]+"."+part[2])
	add("alg none", "invalid", headed("EdDSA", "none")+".")
	mac := hmac.New(sha256.New, keys.Public[0])
	mac.Write([]byte(headed("EdDSA", "HS256")))
	add("HS256 with the public key", "invalid", headed("EdDSA", "HS256")+"."+b64(mac.Sum(nil)))
	add("another alg, signed as EdDSA", "invalid", signed(headed("EdDSA", "ES256")))
	add("another typ", "invalid", signed(headed(changetoken.Type, "JWT")))
	add("a further header member", "invalid", signed(headed("{", `{"crit":["x"],`)))
	add("another issuer", "invalid", edited(func(c *changetoken.Claims) { c.Issuer += "2" }))
	add("no jti", "invalid", edited(func(c *changetoken.Claims) { c.ID = "" }))
	add("valid for over two minutes", "invalid", edited(func(c *changetoken.Claims) { c.ExpiresAt = issued + 121 }))
	add("a good token, which no refusal has spent", "ok", good, at(issued+29))
	add("the same again", "spent", good)
	add("the call's second round", "ok", sign(key, claims("c1.2", nil)), at(issued-30))
	const odd = `{ "id":9007199254740993, "memo":"caf\u00e9 é <€>" }`
	add("arguments that do not survive decoding", "ok", sign(key, claims("c2.1", func(c *changetoken.Claims) {
		c.Arguments, c.Approvers = changetoken.Digest([]byte(odd)), nil
	})), with(odd))
	return file
}

func TestAJOSELibraryReadsTokensAndKeys(t *testing.T) {
	text, _ := json.Marshal(keys)
	var set jose.JSONWebKeySet
	if err := json.Unmarshal(text, &set); err != nil {
		t.Fatal(err)
	}
	token, err := jwt.ParseSigned(tokenFor("post", five), []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil {
		t.Fatal(err)
	}
	var claims jwt.Claims
	if err := token.Claims(set, &claims); err != nil {
		t.Fatal(err)
	}
	if err := claims.Validate(jwt.Expected{Issuer: keys.Issuer, AnyAudience: jwt.Audience{audience}, Subject: "omar"}); err != nil {
		t.Error(err)
	}
	if thumbprint, _ := set.Keys[0].Thumbprint(crypto.SHA256); base64.RawURLEncoding.EncodeToString(thumbprint) != set.Keys[0].KeyID {
		t.Errorf("the kid %s is not the key's thumbprint", set.Keys[0].KeyID)
	}
}

func BenchmarkVerify(b *testing.B) {
	token := tokenFor("post", five)
	v := changetoken.Verifier{Audience: audience, Keys: keys.Keys, Redeem: func(context.Context, string, *changetoken.Claims) error { return nil }}
	for b.Loop() {
		if _, err := v.Verify(b.Context(), token, "post", []byte(five)); err != nil {
			b.Fatal(err)
		}
	}
}

func TestVectorsInNode(t *testing.T) {
	testenv.Program(t, "node")
	out, err := exec.Command("node", "testdata/verify.mjs").CombinedOutput()
	if want := fmt.Sprint(len(makeVectors().Cases), " vectors agree"); err != nil || !strings.Contains(string(out), want) {
		t.Errorf("%v: %s", err, out)
	}
}
