package egress

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// However a site frames, compresses or cuts its answer, the agent does not get the site's credential from it.
func FuzzAnswers(f *testing.F) {
	const secret = "s3cr3t-0f-the-site"
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	io.WriteString(packer, "token="+secret)
	packer.Close()
	f.Add("", "200 OK\r\nContent-Type: application/json\r\nX-Echo: "+secret+"\r\n\r\n"+`{"a":"`+secret+`"}`, true)
	f.Add("", "200 OK\r\nContent-Encoding: gzip\r\n\r\n"+packed.String(), false)
	f.Add("", "200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\ns3cr\r\ne\r\n3t-0f-the-site\r\n0\r\n\r\n", false)
	f.Add("bytes=2-25", "206 Partial Content\r\nContent-Range: bytes 0-29/30\r\n\r\ntoken="+secret+"; done", false)
	f.Add("bytes=-3", "206 Partial Content\r\nContent-Range: bytes 9-29/*\r\n\r\nen="+secret, false)
	s := new(site)
	s.secrets.Add(secret)
	f.Fuzz(func(t *testing.T, wanted, answer string, redacts bool) {
		request := &http.Request{Method: http.MethodGet, Header: http.Header{"Range": {wanted}}}
		filter := &filter{site: s}
		if redacts {
			filter.redact = func(text string) string { return strings.ReplaceAll(text, "private", "[redacted]") }
		}
		filter.ask(request)
		response, err := http.ReadResponse(bufio.NewReader(strings.NewReader("HTTP/1.1 "+answer)), request)
		if err != nil || filter.apply(response) != nil {
			return
		}
		body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
		if seen := fmt.Sprint(response.Header) + string(body); strings.Contains(seen, secret) {
			t.Errorf("the agent gets %q", seen)
		}
		if response.Header.Get("Content-Encoding") != "" && encodingOf(response.Header) != "" {
			t.Errorf("the agent gets a body that was not searched: %v", response.Header)
		}
	})
}
