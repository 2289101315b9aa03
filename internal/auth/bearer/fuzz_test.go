package bearer

import (
	"encoding/json"
	"errors"
	"testing"
	"time"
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
