package bearer

import (
	"bytes"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/writehold/writehold/internal/testenv"
)

// Nothing passes that an issuer did not sign. Of what it signs, a token passes
// only if another parser too finds that issuer in it, and an expiry to come.
func FuzzToken(f *testing.F) {
	s := newIssuers(f)
	for i, issuer := range policy.Issuers {
		f.Add(uint8(i), payload(issuer.URL, nil))
		f.Add(uint8(i), newIssuers(f).token(issuer.URL, nil)) // under a stranger's key
	}
	f.Fuzz(func(t *testing.T, n uint8, text string) {
		if caller, refusal := s.Verify(t.Context(), policy, text, "ledger"); refusal == nil {
			t.Fatalf("%q passes as %v", text, caller)
		}
		issuer := policy.Issuers[int(n)%len(policy.Issuers)].URL
		caller, refusal := s.Verify(t.Context(), policy, s.sign(s.key(issuer), "JWT", text), "ledger")
		if refusal != nil {
			return
		}
		var claims map[string]json.RawMessage
		var named string
		var expiry float64
		err := errors.Join(json.Unmarshal([]byte(text), &claims), json.Unmarshal(claims["iss"], &named), json.Unmarshal(claims["exp"], &expiry))
		if err != nil || named != issuer ||
			expiry < float64(time.Now().Add(-time.Minute).Unix()) || caller.Agent == "" || caller.For == "" {
			t.Errorf("%s from %s passes as %v (%v)", text, issuer, caller, err)
		}
	})
}

// Of what an issuer publishes, only public keys of a safe size are kept, and none verifies a stranger's signature.
func FuzzKeys(f *testing.F) {
	for _, seed := range []string{
		`{"kty":"EC","crv":"P-256","use":"sig","x":"f83OJ3D2xF1Bg8vub9tLe1gHMzV76e8Tus9uPHvRVEU",` +
			`"y":"x_FEzRu9m36HLN_tue659LNpXW6pCyStikYjKIWI5a0"}`,
		`{"kty":"OKP","crv":"Ed25519","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"},{"kty":"oct","k":"c2VjcmV0"}`,
		`{"kty":"RSA","alg":"RS256","e":"AQAB","n":"` + strings.Repeat("xV3h", 86) + `"}`,
	} {
		f.Add([]byte(`{"keys":[` + seed + `]}`))
	}
	var forged []*jose.JSONWebSignature
	for algorithm, size := range map[jose.SignatureAlgorithm]int{jose.ES256: 64, jose.EdDSA: 64, jose.RS256: 258} {
		encode := base64.RawURLEncoding.EncodeToString
		token := encode([]byte(`{"alg":"`+algorithm+`"}`)) + ".e30." + encode(bytes.Repeat([]byte{1}, size))
		forged = append(forged, testenv.Must(jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{algorithm})))
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		list, _ := parseKeys(document)
		for _, key := range list {
			if public, isRSA := key.Key.(*rsa.PublicKey); !key.IsPublic() || isRSA && public.Size() < 256 {
				t.Errorf("it keeps a %T", key.Key)
			}
		}
		for _, signature := range forged {
			if (&keys{list: list}).open(signature) != nil {
				t.Errorf("a made-up signature of %s verifies", signature.Signatures[0].Header.Algorithm)
			}
		}
	})
}
