package egress

import (
	"bufio"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/testenv"
)

const twoParts = "--B\r\nContent-Disposition: form-data; name=a\r\n\r\n1\r\n" +
	"--B\r\nContent-Disposition: form-data; name=f; filename=x.bin\r\n\r\n\x00\r\n--B--\r\n"

// named reads a request as the proxy does. It returns nil for one that is refused.
func named(t *testing.T, head, body string) (*Request, wire.Object) {
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(head + "\r\nHost: a.example\r\n\r\n")))
	if err != nil || len(body) > maxInline {
		return nil, nil
	}
	for name := range r.Header {
		if !httpguts.ValidHeaderFieldName(name) { // which the server refuses
			return nil, nil
		}
	}
	x := &exchange{scheme: "https", route: &route{site: new(site)}}
	request, refusal := requestOf(r, x.scheme, "a.example", x.route.site)
	if refusal != nil {
		return nil, nil
	}
	x.request = request
	if body != "" {
		request.Body = inline(body)
	}
	params, refusal := x.name(t.Context())
	if refusal != nil {
		t.Fatal(refusal)
	}
	return request, params
}

func FuzzWhatLeavesFollowsFromTheArguments(f *testing.F) {
	f.Add("GET /a%20b/%7e/@a%2fb?x=%zz&y;z HTTP/1.1\r\nA: 1\r\nA: 2\r\nTraceparent: 3", "")
	f.Add("POST / HTTP/1.1\r\nContent-Type: application/json", ` {"a": [1.0, 1e3, "\u00e9", null]}`)
	f.Add("POST / HTTP/1.1\r\nContent-Type: application/x-www-form-urlencoded", "a=%ff&b[]=1&b[]=2")
	f.Add("POST / HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=B", twoParts)
	f.Add("PUT /x HTTP/1.1\r\nContent-Encoding: gzip\r\nConnection: Upgrade\r\nUpgrade: websocket", "\x1f\x8b")
	f.Fuzz(func(t *testing.T, head, body string) {
		given, params := named(t, head, body)
		if given == nil {
			return
		}
		got, err := restore(params, nil)
		if err != nil || got.Method != given.Method || got.URL.RequestURI() != given.URL.RequestURI() ||
			!reflect.DeepEqual(got.Header, given.Header) || string(testenv.Must(io.ReadAll(open(got.Body)))) != body {
			t.Errorf("%v became %v through %s: %v", given, got, params.Value(), err)
		}
	})
}

func TestAStoredBodyMustHaveItsSignedDigest(t *testing.T) {
	_, params := named(t, "POST / HTTP/1.1", "one")
	if _, err := restore(params.With("body", wire.String("dHdv")), nil); err == nil {
		t.Error("another body was taken")
	}
}

func TestAFormIsShownWithoutItsBoundary(t *testing.T) {
	var shown []string
	for _, boundary := range []string{"one", "two"} {
		_, params := named(t, "POST / HTTP/1.1\r\nContent-Type: multipart/form-data; boundary="+boundary,
			strings.ReplaceAll(twoParts, "--B", "--"+boundary))
		shown = append(shown, string(params.Object("arguments").Without("wire").Value()))
	}
	if shown[0] != shown[1] || !strings.Contains(shown[0], `"a":"1"`) || !strings.Contains(shown[0], `"filename":"x.bin"`) {
		t.Error(shown)
	}
}

func FuzzAWidenedRangeHoldsTheWantedOne(f *testing.F) {
	for _, seed := range []string{"bytes=0-0", "bytes=5-", "bytes=-5", "bytes=9-1", "bytes=1-2,4-5", "bytes=-", "items=1-2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, header string) {
		wanted := parseRange(header)
		if wanted == nil || max(wanted.first, wanted.last) > 1<<60 {
			return
		}
		if wide := parseRange(wanted.widened(40)); wide == nil || wide.first > wanted.first || wide.last < wanted.last {
			t.Errorf("%v became %v", wanted, wide)
		}
	})
}
