package server

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/evidence/evidencetest"
	"github.com/writehold/writehold/internal/testenv"
)

// signed returns a request with its proof. A remote.Client would send only bodies that are well formed.
func signed(ctx context.Context, key signature.Key, path, body string) *http.Request {
	r := httptest.NewRequestWithContext(ctx, "POST", remote.Prefix+path, strings.NewReader(body))
	now, nonce := time.Now().Unix(), rand.Text()
	statement := fmt.Sprintf("writehold request v1\nPOST\n%s\n%s\n%x\n%d\n%s",
		r.Host, r.URL.Path, sha256.Sum256([]byte(body)), now, nonce)
	proof := testenv.Must(json.Marshal(map[string]any{
		"key": key.Public(), "time": now, "nonce": nonce, "signature": testenv.Must(key.Sign(statement)),
	}))
	r.Header.Set("Authorization", "Writehold-Key "+base64.RawURLEncoding.EncodeToString(proof))
	return r
}

// No body breaks an operation, and an admin's request changes no policy and decides no call
// unless it also holds their signature of that.
func FuzzOperations(f *testing.F) {
	w := evidencetest.New(f) // whose policy has no server that an operation could start or reach
	w.Apply(func(file *config.File) { file.Auditors = map[string]config.Auditor{"dana": {}} })
	w.Read(2)
	id, revision := w.Hold(`{"to":"Acme"}`, `{"total":1}`), w.Snapshot().Revision
	dana, stranger := evidencetest.Person("dana"), evidencetest.Person("eve")
	handler, key := remote.Handler(w.Service, "", operations...), signature.RecoveryKey("dana")

	quote := func(value any) string { return string(testenv.Must(json.Marshal(value))) }
	policy := *w.Snapshot().File
	policy.Servers = map[string]config.Server{
		"bank": {Intents: true, Tools: map[string]config.Tool{"pay": {Class: call.Act}}},
	}
	policy.Rules = []config.Rule{{Name: "a", Verdict: call.Allow, Tools: []string{"*.pay"}, When: "preview.total < 5"}}
	approve := approval.Answer{Verdict: approval.Approve}
	statement := approval.Statement("STORE", testenv.Must(w.Store.Call(id)), "dana", approve, call.Now())
	forged := quote(testenv.Must(stranger.Key.Sign(statement)))
	canonical, asDana := quote(string(policy.Canonical())), `{"approver":"dana","signature":`+forged+`}`
	proposal := `{"place":{"store":"STORE","number":3,"under":"REVISION"},"policy":` + canonical +
		`,"servers":[{"server":"bank"}],"definitions":[],"signatures":[` + asDana + `]}`
	decision := `{"statement":` + quote(strings.ReplaceAll(statement, id, "CALL")) + `,"signature":` + forged + `}`
	unfrozen := quote(`{"event":"unfrozen","store":"STORE","position":4}`)
	const period = `"since":"2027-01-01T00:00:00Z","until":"2127-01-01T00:00:00+01:00"`
	seeds := [][2]string{
		{"calls/CALL/decision", decision},
		{"decisions", `[{"id":"CALL","decision":` + decision + `}]`},
		{"operations/apply", proposal},
		{"operations/deliver", `{"proposal":` + proposal + `,"only_check":false}`},
		{"operations/replay", canonical},
		{"operations/append", `{"epoch":4,"entry":{"statement":` + unfrozen +
			`,"signatures":[` + asDana + `]},"definitions":["{\"name\":\"pay\"}"]}`},
		{"operations/statements", `1`},
		{"operations/freeze", `{"freeze":{"agent":"cl*","server":"bnak","reads":true,"reason":"x"},"unseen":false}`},
		{"operations/tools", `["bank"]`},
		{"operations/dismiss", `{"server":"bank","digests":["00"]}`},
		{"operations/activity", `{"Since":"2027-01-01T00:00:00Z","Agent":"cl*","Run":"r","Writes":true,"Limit":5}`},
		{"operations/follow", `{"query":{"Server":"bank"},"after":null}`},
		{"operations/log", `20`},
		{"operations/trace", `"CALL"`},
		{"operations/receipt", `{"prefix":"CALL","view":false,"against":null}`},
		{"operations/export", `{"filter":{` + period + `,"Conditions":[{"Field":"agent","Globs":["c*"]}]},"csv":true}`},
		{"operations/report", `{"period":{` + period + `},"format":"html"}`},
		{"operations/draft-delegation", `{"to":"lena","lasts":"1d"}`},
		{"operations/delegate", `{"statement":"{}","signature":` + asDana + `}`},
		{"operations/login-link", `{"server":"bank","person":"omar"}`},
		{"operations/fleet", `{"silent_after":"3d","name":"omar"}`},
		{"operations/laptop-log", `{"machine":"a","limit":5}`},
		{"operations/find-person", `"omra"`},
	}
	// These differ between the fuzzer's processes, so inputs only name them.
	names := strings.NewReplacer("CALL", id, "STORE", w.Store.Key.Public(), "REVISION", revision)
	ask := func(n int, body string) (status int, text []byte) {
		ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond) // since follow waits
		defer cancel()
		answer, path := httptest.NewRecorder(), names.Replace(seeds[n%len(seeds)][0])
		handler.ServeHTTP(answer, signed(ctx, key, path, names.Replace(body)))
		text = answer.Body.Bytes()
		if unpacked, err := gzip.NewReader(bytes.NewReader(text)); err == nil {
			text, _ = io.ReadAll(unpacked)
		}
		return answer.Code, text
	}
	for i, seed := range seeds {
		status, text := ask(i, seed[1])
		unread := bytes.Contains(text, []byte("does not understand"))
		if unread || status == http.StatusUnauthorized || status == http.StatusNotFound {
			f.Errorf("the seed of %s gets %d: %s", seed[0], status, text)
		}
		f.Add(uint8(i), seed[1])
	}
	f.Fuzz(func(t *testing.T, n uint8, body string) {
		status, text := ask(int(n), body)
		if status >= http.StatusInternalServerError || bytes.Contains(text, []byte("the gateway failed while")) {
			t.Errorf("it gets %d: %s", status, text)
		}
		after, state := testenv.Must(w.Authority.Refresh()), testenv.Must(w.Store.Call(id)).State
		if after.Revision != revision || state != call.Pending {
			t.Errorf("revision %s is in force, and the call is %s", after.Revision, state)
		}
		if freezes := after.Freezes(); len(freezes) > 0 {
			testenv.Must(0, w.Authority.Unfreeze(dana, freezes))
		}
	})
}
