package upstream

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/secret/credential"
)

type fixedToken string

func (f fixedToken) Token(context.Context) (string, error) { return string(f), nil }

func (fixedToken) Challenged(context.Context, string, int, http.Header) (bool, error) {
	return false, nil
}

func TestAnEchoedAccessTokenIsHidden(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request, _ := wire.Parse(body)
		out.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32000,"message":"got %s"}}`, request.ID, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	session := New(Options{Endpoint: Endpoint{URL: server.URL, Auth: fixedToken("access-1234"), Held: new(credential.Held)}})
	defer session.Close()
	if _, err := session.Connect(t.Context()); !strings.Contains(fmt.Sprint(err), "got Bearer "+credential.Hidden) {
		t.Error(err)
	}
}
