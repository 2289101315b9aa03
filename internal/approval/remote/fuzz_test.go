package remote

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/testenv"
)

// A proof that has been used opens nothing, however it is edited or spelt.
func FuzzProof(f *testing.F) {
	service, address, _ := gateway(f)
	handler, request := Handler(service, ""), httptest.NewRequest("GET", address+Prefix+"calls", nil)
	testenv.Must(0, client(address, "dana").sign(request, nil, time.Now()))
	used := request.Header.Get("Authorization")
	status := func(header string) int {
		answer := httptest.NewRecorder()
		request.Header.Set("Authorization", header)
		handler.ServeHTTP(answer, request)
		return answer.Code
	}
	if got := status(used); got != http.StatusOK {
		f.Fatalf("the proof itself gets %d", got)
	}
	decoded := testenv.Must(base64.RawURLEncoding.DecodeString(strings.TrimPrefix(used, scheme+" ")))
	f.Add(uint16(0), uint16(0), []byte(" "))
	f.Add(uint16(bytes.Index(decoded, []byte(`","time"`))), uint16(0), []byte(" a comment"))
	f.Add(uint16(bytes.Index(decoded, []byte(`","signature"`))), uint16(0), []byte(`\u0000`))
	f.Add(uint16(len(decoded)-1), uint16(0), []byte(`,"nonce":"other"`))
	f.Fuzz(func(t *testing.T, at, cut uint16, text []byte) {
		for _, header := range []string{
			string(testenv.Edit([]byte(used), at, cut, text)),
			scheme + " " + base64.RawURLEncoding.EncodeToString(testenv.Edit(decoded, at, cut, text)),
		} {
			if got := status(header); got != http.StatusUnauthorized {
				t.Errorf("%q gets %d", header, got)
			}
		}
	})
}

// A fixedAnswer stands in for a gateway.
type fixedAnswer []byte

func (a fixedAnswer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(a))}, nil
}

// Whatever a gateway answers, an approver who would sign for the call has been shown its arguments.
func FuzzShown(f *testing.F) {
	_, address, id := gateway(f)
	dana := client(address, "dana")
	honest := *testenv.Must(dana.Show(f.Context(), id))
	whole := testenv.Must(json.Marshal(honest))
	f.Add(uint16(0), uint16(0), []byte(" "))
	f.Add(uint16(bytes.Index(honest.Payload, []byte("1.50"))), uint16(4), []byte(`0,"amount":1.50`))
	f.Add(uint16(len(honest.Payload)-1), uint16(0), []byte(`,"preview":{"a":1},"builtin":{"kind":"files"},"places":{}`))
	f.Fuzz(func(t *testing.T, at, cut uint16, text []byte) {
		otherPayload := honest
		otherPayload.Payload = testenv.Edit(honest.Payload, at, cut, text)
		answers := []fixedAnswer{testenv.Edit(whole, at, cut, text), testenv.Must(json.Marshal(otherPayload))}
		for _, answer := range answers {
			dana.http.Transport = answer
			shown, err := dana.Show(t.Context(), id)
			if err != nil {
				continue
			}
			d, err := dana.signDecision(shown, approval.Answer{Verdict: approval.Approve})
			forTheCall := err == nil && strings.Contains(d.Statement, honest.View.Call.ArgumentsDigest)
			if forTheCall && (string(shown.View.Arguments) != arguments || shown.View.Preview != nil) {
				t.Errorf("dana is shown %s and %s, and signs %s", shown.View.Arguments, shown.View.Preview, d.Statement)
			}
		}
	})
}
