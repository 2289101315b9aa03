package github

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/net/http/httpguts"

	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/policy/request"
	"github.com/writehold/writehold/internal/testenv"
)

func FuzzREST(f *testing.F) {
	f.Add("PUT", "/repos/acme/shop/pulls/12/merge", `{"merge_method":"squash"}`)
	f.Add("DELETE", "/api/v3/repos/acme/shop/git/refs/heads/a%2Fb?x=1", "")
	f.Add("GET", "/repos/acme/shop", `{"data":{"a":{"b":{"temp_clone_token": "t"}}},"errors":[{"type":"X","path":[]}]}`)
	s := site{handler: http.NotFoundHandler()}
	f.Fuzz(func(t *testing.T, method, path, body string) {
		// The body also stands for an answer.
		Protocol{}.Outcome(request.GitHubUnreadable, nil, http.StatusOK, []byte(body))
		hide := func(r io.Reader) []byte { return testenv.Must(io.ReadAll(&tokenHider{ReadCloser: io.NopCloser(r)})) }
		if !bytes.Equal(hide(strings.NewReader(body)), hide(iotest.OneByteReader(strings.NewReader(body)))) {
			t.Error("the size of reads changes what is hidden")
		}

		target, err := url.ParseRequestURI(path)
		if err != nil || path[0] != '/' || !httpguts.ValidHeaderFieldName(method) {
			return
		}
		r := &egress.Request{Method: method, Host: "api.github.com", URL: target, Body: strings.NewReader(body)}
		laterStep(r)
		named, _ := Protocol{}.Name(t.Context(), s, r)
		if named == nil || read(named).Changes || named.Tool == request.GitHubQuery {
			return
		}
		if method != http.MethodGet && method != http.MethodHead && !strings.Contains(target.Path, "markdown") {
			t.Errorf("it is named %s, which is a read", named.Tool)
		}
	})
}
