package changetoken_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/writehold/writehold/changetoken"
)

// Only the very text that the gateway signed is a token.
func FuzzToken(f *testing.F) {
	var genuine []string
	cases := makeVectors().Cases
	for _, c := range cases {
		f.Add(c.Token)
		if c.Expect != string(changetoken.ErrInvalid) {
			genuine = append(genuine, c.Token)
		}
	}
	f.Fuzz(func(t *testing.T, token string) {
		if _, err := changetoken.Authenticate(t.Context(), keys.Keys, token, time.Unix(cases[0].Now, 0)); err == nil && !slices.Contains(genuine, token) {
			t.Errorf("%q passes for a token", token)
		}
	})
}

// Whatever the body, a Go server behind the Guard runs only the call that the token is for.
func FuzzGuardedBody(f *testing.F) {
	f.Add(`{"id":1,"method":"tools/call","params":{"name":"post","arguments":` + five + `}}`)
	f.Add(`{"id":1,"method":"ping","Method":"tools/call","params":{"name":"post","arguments":{}}}`)
	f.Add(`{"id":1,"method":"tools\/call","params":{"name":"post","arguments":` + five + `,"argumentſ":{}}}`)
	claims := claimsFor("post", five)
	token := sign(key, claims)
	guard := changetoken.Guard{Log: slog.New(slog.DiscardHandler), Verifier: changetoken.Verifier{
		Audience: audience, Keys: keys.Keys, Now: func() time.Time { return time.Unix(claims.IssuedAt, 0) },
		Redeem: func(context.Context, string, *changetoken.Claims) error { return nil },
	}}
	f.Fuzz(func(t *testing.T, body string) {
		request := httptest.NewRequest(http.MethodPost, "/mcp", bytes.NewBufferString(body))
		request.Header = http.Header{"Content-Type": {"application/json"}, changetoken.Header: {token}}
		guard.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			var m struct {
				Method string
				Params struct {
					Name      string
					Arguments json.RawMessage
				}
			}
			json.NewDecoder(r.Body).Decode(&m) // a careless server goes on with what it could read
			if m.Method == "tools/call" && (m.Params.Name != "post" || string(m.Params.Arguments) != five) {
				t.Errorf("the server runs %s with %s", m.Params.Name, m.Params.Arguments)
			}
		})).ServeHTTP(httptest.NewRecorder(), request)
	})
}
