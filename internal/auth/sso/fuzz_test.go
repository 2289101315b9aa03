package sso

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/writehold/writehold/internal/auth/claims"
	"github.com/writehold/writehold/internal/config"
)

// Somebody signs in only if another parser too finds their address in the token, with the issuer's word for it.
func FuzzClaims(f *testing.F) {
	const dana = `{"sub":"1","email":"dana@example.com","hd":"example.com",`
	f.Add(dana + `"email_verified":true,"realm_access":{"roles":["finance",7]}}`)
	f.Add(dana + `"xms_edov":"1","acct":0,"idp":"https://sts.windows.net/1/","realm_access.roles":"finance"}`)
	f.Add(dana + `"email_verified":"true","_claim_names":{"groups":"src1"},"hasgroups":true}`)
	const entra = "https://login.microsoftonline.com/72f988bf-86f1-41af-91ab-2d7cd011db47/v2.0"
	f.Fuzz(func(t *testing.T, token string) {
		for issuer, vouches := range map[string]string{
			"https://login.test": "email_verified", "https://accounts.google.com": "email_verified", entra: "xms_edov",
		} {
			settings := &config.SSO{
				Issuer: issuer, PersonClaim: "email", GroupsClaim: "realm_access.roles", Approvers: []string{"finance"},
				Require: map[string][]string{"sub": {"?*"}},
			}
			login, err := loginOf(claims.Parse([]byte(token)), settings, "1")
			if err != nil {
				continue
			}
			var said map[string]json.RawMessage
			err = json.Unmarshal([]byte(token), &said)
			text := func(claim string) (value string) {
				if json.Unmarshal(said[claim], &value) != nil {
					return string(said[claim])
				}
				return value
			}
			if err != nil || text("email") != login.Identity || !slices.Contains([]string{"true", "1"}, text(vouches)) {
				t.Errorf("at %s it signs in %q (%v)", issuer, login.Identity, err)
			}
			if groups := fmt.Sprint(login.Groups); groups != "[]" && groups != "[finance]" {
				t.Errorf("at %s it has the groups %s", issuer, groups)
			}
		}
	})
}
