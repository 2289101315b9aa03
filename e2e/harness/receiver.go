package harness

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// A Post is one HTTP request that a Receiver got.
type Post struct {
	Path, Body string
	Header     http.Header
}

// WantSigned fails the test unless the request has the Standard Webhooks signature of key.
func (p Post) WantSigned(t testing.TB, key string) {
	t.Helper()
	mac := hmac.New(sha256.New, []byte(key))
	fmt.Fprintf(mac, "%s.%s.%s", p.Header.Get("Webhook-Id"), p.Header.Get("Webhook-Timestamp"), p.Body)
	got, want := p.Header.Get("Webhook-Signature"), "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil))
	if got != want {
		t.Errorf("the signature is %s, want %s", got, want)
	}
}

// A Receiver stands for a webhook or an ntfy server.
type Receiver struct {
	URL string

	t      testing.TB
	mu     sync.Mutex
	posts  []Post
	answer func(http.ResponseWriter, *http.Request, Post)
}

// Receiver starts a Receiver on loopback that answers 200.
func (w *World) Receiver() *Receiver {
	r := &Receiver{t: w.T}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		post := Post{request.URL.Path, string(body), request.Header}
		r.mu.Lock()
		r.posts = append(r.posts, post)
		answer := r.answer
		r.mu.Unlock()
		if answer != nil {
			answer(out, request, post)
		}
	}))
	w.T.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

// Answer sets how later requests are answered; nil is 200.
func (r *Receiver) Answer(answer func(http.ResponseWriter, *http.Request, Post)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

// Posts returns the requests to a path so far.
func (r *Receiver) Posts(path string) []Post {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.posts), func(p Post) bool { return p.Path != path })
}

// Await returns the nth request to a path, counting from 1, once it has come.
func (r *Receiver) Await(path string, n int) Post {
	r.t.Helper()
	Eventually(r.t, fmt.Sprintf("request %d to %s", n, path), func() bool { return len(r.Posts(path)) >= n })
	return r.Posts(path)[n-1]
}
