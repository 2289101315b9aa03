package lease

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/net/http/httpguts"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/config"
)

// A fixedAnswer stands in for the network.
type fixedAnswer struct {
	status int
	body   string
}

func (a fixedAnswer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: a.status, Body: io.NopCloser(strings.NewReader(a.body))}, nil
}

// An error is shown to the model, so it never quotes an issuer's answer, and a credential keeps to its own header.
func FuzzIssuersAnswers(f *testing.F) {
	const issuer, secret = "https://issuer.test", "s3cr3t"
	f.Add(uint16(200), `{"lease_id":"db/creds/a/1","lease_duration":60,"data":{"username":"u","token":"s3cr3t"}}`)
	f.Add(uint16(200), `{"data":{"data":{"token":"s3cr3t"},"metadata":{"version":2}}}`)
	f.Add(uint16(200), `{"access_token":"s3cr3t","token_type":"bearer","expires_in":300}`)
	f.Add(uint16(400), `{"error":"invalid_grant","error_description":"s3cr3t has expired"}`)
	f.Add(uint16(200), `{"id":"1","fields":{"token":"s3cr3t"},"expires_at":"2031-01-02T03:04:05Z","handle":"h"}`)
	f.Add(uint16(200), secret)
	f.Add(uint16(200), "\x04")

	f.Setenv("ISSUERS_KEY", "key")
	caller, network := callerOf(f, issuer), issuerClient.Transport
	f.Cleanup(func() { issuerClient.Transport = network })
	described.Store(issuer, description{&oauthex.AuthServerMeta{TokenEndpoint: issuer}, time.Now().AddDate(1, 0, 0)})
	providers := []Provider{
		vault{config.Vault{Address: issuer, Token: "${env:ISSUERS_KEY}", Path: "db/creds/a"}},
		exchange{config.Exchange{Issuer: issuer, ClientID: "gateway", ClientSecret: "${env:ISSUERS_KEY}"}},
	}
	source := &Source{remote: true, templates: map[string]string{"Authorization": "Bearer {token}"}}
	f.Fuzz(func(t *testing.T, status uint16, body string) {
		check := func(lease *Lease, err error) {
			if err != nil {
				if strings.Contains(err.Error(), secret) {
					t.Errorf("the error quotes the answer: %v", err)
				}
				return
			}
			pass, err := source.pass(lease)
			if err == nil && !httpguts.ValidHeaderFieldValue(pass.Header["Authorization"]) {
				t.Errorf("the header is %q", pass.Header)
			}
		}
		check(leaseIn(body))
		issuerClient.Transport = fixedAnswer{int(status), body}
		for _, provider := range providers {
			lease, err := provider.Issue(bearer.With(t.Context(), caller), Need{Requester: caller.Requester})
			check(lease, err)
			if err == nil && status/100 != 2 {
				t.Errorf("%T takes a credential from a refusal", provider)
			}
		}
	})
}
