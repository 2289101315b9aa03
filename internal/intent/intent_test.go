package intent

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
)

func TestAClientRunsNothingOnAnAnswerThatIsNoClaim(t *testing.T) {
	const claimed = `{"id":"a","state":"sending","next":"run"}`
	for status, body := range map[int]string{200: "<html>", 307: claimed, 409: claimed, 502: claimed, 401: `{"error":{"message":"no"}}`} {
		requests := 0
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			requests++
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			io.WriteString(w, body)
		}))
		client, err := NewClient(server.URL, "token")
		if err != nil {
			t.Fatal(err)
		}
		answer, err := client.Submit(t.Context(), Intent{}, Options{Claim: true})
		server.Close()
		if err == nil || answer.Next != "" || requests != 1 {
			t.Errorf("%d: %+v, %v after %d requests", status, answer, err, requests)
		}
	}
}

func TestAClientTakesOnlyASafeAddress(t *testing.T) {
	for address, safe := range map[string]bool{
		"https://example.com/gate/": true, "http://localhost:1": true, "http://LOCALHOST:1": false, "http://[::1]:1": true,
		"http://example.com": false, "example.com": false, "https://user:secret@example.com": false,
	} {
		if _, err := NewClient(address, ""); (err == nil) != safe || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestABodyOverTheLimitIsRefused(t *testing.T) {
	announced, streamed := httptest.NewRequest("POST", "/", nil), httptest.NewRequest("POST", "/", nil)
	announced.ContentLength = wire.MaxMessage + 1
	streamed.Body = http.MaxBytesReader(nil, io.NopCloser(strings.NewReader("{}")), 1)
	for _, r := range []*http.Request{announced, streamed} {
		if err := read(r, new(Intent)); !errors.Is(err, errTooLarge) || httpStatusOf(err) != http.StatusRequestEntityTooLarge {
			t.Error(err)
		}
	}
}
