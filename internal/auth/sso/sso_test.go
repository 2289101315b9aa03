package sso

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/testenv"
)

type set = map[string]any

// A real provider sends no faulty token, so these come from one that sends whatever it is told to.
func TestOnlyASoundAnswerToThisAttemptNamesAPerson(t *testing.T) {
	key, otherKey := testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	for name, c := range map[string]struct {
		token, info set
		answer      url.Values
		key         *ecdsa.PrivateKey
		refusal     string
		groupsClaim string
	}{
		"sound":                  {},
		"one group":              {token: set{"groups": "finance", "email_verified": "true"}},
		"groups at a path":       {groupsClaim: "realm_access.roles", token: set{"groups": nil, "realm_access": set{"roles": []string{"finance"}}}},
		"claims in UserInfo":     {token: set{"email": nil, "email_verified": nil, "groups": nil}, info: set{"sub": "1", "email": "dana@example.com", "email_verified": true, "groups": "finance"}},
		"another's UserInfo":     {token: set{"groups": nil}, info: set{"sub": "2", "groups": "finance"}, refusal: "UserInfo"},
		"other address verified": {token: set{"email_verified": nil}, info: set{"sub": "1", "email": "x@example.com", "email_verified": true}, refusal: "not verified"},
		"unverified":             {token: set{"email_verified": false}, refusal: "not verified"},
		"not said":               {token: set{"email_verified": nil}, info: set{"sub": "1"}, refusal: "not verified"},
		"nonce":                  {token: set{"nonce": "x"}, refusal: "another sign-in"},
		"state":                  {answer: url.Values{"state": {"x"}}, refusal: "another sign-in"},
		"issuer in the answer":   {answer: url.Values{"iss": {"https://example.com"}}, refusal: "another sign-in"},
		"denied":                 {answer: url.Values{"error": {"access_denied"}}, refusal: "access_denied"},
		"issuer":                 {token: set{"iss": "https://example.com"}, refusal: "not valid"},
		"audience":               {token: set{"aud": "other"}, refusal: "not valid"},
		"party":                  {token: set{"aud": []string{"inbox", "other"}, "azp": "other"}, refusal: "another client"},
		"expired":                {token: set{"exp": 1}, refusal: "not valid"},
		"key":                    {key: otherKey, refusal: "not valid"},
		"checked long ago":       {token: set{"auth_time": 1}, refusal: "max_age"},
	} {
		t.Run(name, func(t *testing.T) {
			mux, attempt := http.NewServeMux(), NewAttempt()
			site := httptest.NewServer(mux)
			defer site.Close()
			token := set{
				"iss": site.URL, "aud": "inbox", "sub": "1", "exp": time.Now().Add(time.Hour).Unix(), "auth_time": time.Now().Unix(), "nonce": attempt.Nonce,
				"email": "dana@example.com", "email_verified": true, "groups": []string{"staff", "finance"},
			}
			maps.Copy(token, c.token)
			signer := testenv.Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: cmp.Or(c.key, key)}, nil))
			for path, body := range map[string]any{
				"/.well-known/openid-configuration": set{
					"issuer": site.URL, "authorization_endpoint": site.URL + "/auth", "token_endpoint": site.URL + "/token", "jwks_uri": site.URL + "/keys",
					"userinfo_endpoint": site.URL + "/me", "id_token_signing_alg_values_supported": []string{"ES256"},
				},
				"/keys":  jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public()}}},
				"/token": set{"access_token": "a", "token_type": "Bearer", "id_token": testenv.Must(testenv.Must(signer.Sign(testenv.Must(json.Marshal(token)))).CompactSerialize())},
				"/me":    c.info,
			} {
				mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Content-Type", "application/json")
					json.MarshalWrite(w, body)
				})
			}
			answer := url.Values{"state": {attempt.State}, "code": {"c"}}
			maps.Copy(answer, c.answer)
			settings := &config.SSO{Issuer: site.URL, ClientID: "inbox", GroupsClaim: c.groupsClaim, Approvers: []string{"finance"}, MaxAge: config.Duration(time.Hour)}
			login, err := NewClient("https://example.com/callback").Finish(t.Context(), settings, attempt, answer)
			if c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)) ||
				c.refusal == "" && (err != nil || login.Identity != "dana@example.com" || !slices.Equal(login.Groups, settings.Approvers)) {
				t.Errorf("%+v, %v", login, err)
			}
		})
	}
}
