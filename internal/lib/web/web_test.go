package web_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/lib/web"
)

func TestAFailedRequestDoesNotQuoteItsAddress(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	for _, address := range []string{server.URL + "/hunter2?key=hunter2", server.URL + "/%hunter2"} {
		_, err := web.Do(t.Context(), server.Client(), http.MethodPost, address, nil, nil)
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", address, err)
		}
	}
}
