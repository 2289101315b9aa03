package sites

import (
	"net/http"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

const (
	shopURL        = "https://shop.example"
	shopReadToken  = "read-0f3a9c1e7b2d4e6f8a0b"
	shopWriteToken = "write-5d7e9f1a3c5b7d9e1f2a"
)

// A shop is a plain HTTP site behind the proxy, with a credential for reads and one for writes.
type shop struct {
	*harness.World
	*harness.Proxy
	site *harness.Site
}

// shopWorld signs the policy, and starts nothing. Entry is more keys of the site, and rest more of the policy.
func shopWorld(t *testing.T, handler http.HandlerFunc, entry, rest string) shop {
	t.Parallel()
	w := harness.New(t)
	site := w.Site(handler)
	w.Env = append(w.Env, "SHOP_READ="+shopReadToken, "SHOP_WRITE="+shopWriteToken)
	w.Signed(`
		approvers:
		  dana: {key: {{key "dana"}}}
		approval: {wait: 0s}
		servers:
		  shop: {site: [shop.example, "*.shop.example"], ` + site.At() + `,
		    credentials: {read: {secret: "${env:SHOP_READ}"}, write: {secret: "${env:SHOP_WRITE}"}}, ` + entry + `}
		` + rest)
	return shop{World: w, site: site}
}

func newShop(t *testing.T, handler http.HandlerFunc, entry, rest string) shop {
	s := shopWorld(t, handler, entry, rest)
	s.Proxy = s.ServeProxy()
	return s
}

const asJSON = "Content-Type: application/json"

func TestTheWriteCredentialIsInExactlyTheApprovedRequest(t *testing.T) {
	s := newShop(t, nil, "", "")
	s.Do("GET", shopURL+"/orders?page=2", "", "Authorization: Bearer the-agents-own", "Cookie: a=b").OK()

	const order = " {\"b\": 1.50, \"a\": \"é\"}\n"
	held := s.Do("POST", shopURL+"/orders?z=1&a=%20", order, asJSON, "X-Note: first", "Traceparent: one")
	id := held.Held()
	if held.Status != http.StatusForbidden {
		t.Errorf("a held request got HTTP %d", held.Status)
	}
	harness.Contains(t, harness.Get(held.Body, "message"), id, "Nothing has been sent")
	other := s.Do("POST", shopURL+"/orders?z=1&a=%20", order, asJSON, "X-Note: second").Held()
	if other == id {
		t.Fatal("a request with another header joined the call")
	}
	s.site.Want("POST", 0)
	s.CLI("show", id).OK().Says("sends POST shop.example/orders", `"b": 1.50`)

	s.As("dana", "approve", id).OK()
	s.Do("POST", shopURL+"/orders?a=+&z=1", `{"a":"é","b":1.5}`, asJSON, "X-Note: first", "Traceparent: two").OK()
	s.Do("GET", shopURL+"/orders", "").OK()

	sent := s.site.Want("POST", 1)[0]
	if sent.Body != order || sent.Target != "/orders?z=1&a=%20" || sent.Header.Get("Traceparent") != "one" {
		t.Errorf("what left is not what was approved: %v", sent)
	}
	for _, r := range s.site.Received() {
		want := map[string]string{"GET": shopReadToken, "POST": shopWriteToken}[r.Method]
		if r.Header.Get("Authorization") != "Bearer "+want || r.Header["Cookie"] != nil {
			t.Errorf("%s came with %v", r.Method, r.Header)
		}
	}
	harness.Lacks(t, s.CLI("log", "--json").OK().Text()+s.Logs(), "/orders?", "/orders\"", shopWriteToken, shopReadToken)
}
