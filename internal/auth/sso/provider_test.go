package sso

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/auth/claims"
	"github.com/writehold/writehold/internal/config"
)

// The other providers sign people in through the binary, in e2e/company. Google is known only by its host.
func TestGoogleNamesOnlyAnAccountOfTheWorkspace(t *testing.T) {
	const verified = `"email_verified": true, "email": `
	workspace, listed := map[string][]string{"hd": {"example.com"}}, map[string][]string{"sub": {"1"}}
	for _, c := range []struct {
		require     map[string][]string
		token, want string
	}{
		{workspace, verified + `"dana@example.com", "hd": "example.com"`, "dana@example.com"},
		{workspace, verified + `"dana@example.com"`, "hd is not in sso.require"},
		{workspace, verified + `"eve@other.example", "hd": "other.example"`, "hd is not in sso.require"},
		{listed, verified + `"dana@gmail.com"`, "dana@gmail.com"},
		{nil, verified + `"dana@example.com"`, "private Google account"},
	} {
		settings := &config.SSO{Issuer: "https://accounts.google.com", Require: c.require}
		login, err := loginOf(claims.Parse([]byte(`{"sub": "1", `+c.token+`}`)), settings, "1")
		if got := fmt.Sprint(login.Identity, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.token, got, c.want)
		}
	}
}
