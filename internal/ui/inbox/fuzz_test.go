package inbox

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/testenv"
)

// ask makes a request in this process. Its answer cannot be flushed, so no passkey is asked to sign.
func (b browser) ask(method, path, form string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, b.origin, strings.NewReader(form))
	r.URL.Path, r.URL.RawQuery = path, form
	r.Header = http.Header{
		"Origin": {b.origin}, "Authorization": {"Bearer " + b.token},
		"Content-Type": {"application/x-www-form-urlencoded"},
	}
	answer := httptest.NewRecorder()
	b.handler.ServeHTTP(struct{ http.ResponseWriter }{answer}, r)
	return answer
}

// No query or form breaks a page, becomes markup, decides a call without a signature, or shows lena a call
// that is not hers to see.
func FuzzForms(f *testing.F) {
	const markup = "<i x='"
	routes := [][2]string{
		{"/ui/queue", "q=acme+X&page=2"},
		{"/ui/calls/ID", "page=2&raw=arguments"},
		{"/ui/calls/ID/grant", "uses=3&minutes=60&same=to&max.amount=200&within=X&despite"},
		{"/ui/calls/ID/always", "when=args.amount+<=+200+%26%26+args.to+!=+'X'"},
		{"/ui/together", "id=ID&id=X"},
		{"/ui/history", "q=X&show=records&agent=cl*&person=omar&from=2027-01-01&until=2031-01-02T00:00:00Z&before=9"},
		{"/ui/activity", "agent=clerk&person=*&server=X&run=r&show=writes&last=3d"},
		{"/ui/tools", "q=pay+X"},
		{"/ui/fleet", "q=X&view=servers&laptop=a&page=2"},
		{"/api/decide", "call=SHOWN&call=X&verdict=reject&reason=X&risks=ID&send"},
		{"/api/grant", "call=SHOWN&bounds=X&request=uses%3D3%26minutes%3D5%26max.amount%3D1e3"},
		{"/api/delegate", "to=omar&for=1d12h"},
		{"/api/undo", "call=ID&run=X&stamp=X"},
		{"/api/revoke", "id=X"},
		{"/api/accept", "key=KEY&choices=class-a%3Dread&only=a&stamp=X"},
		{"/api/download", "file=csv&id=ID&from=2027-01-01&to=X"},
	}
	for i, route := range routes {
		f.Add(uint8(i), strings.ReplaceAll(route[1], "X", url.QueryEscape(markup)))
	}
	w := newWorld(f)
	file := *testenv.Must(w.Authority.Refresh()).File
	file.Auditors = map[string]config.Auditor{"dana": {}}
	w.check(w.Authority.Apply(testenv.Must(w.Authority.Refresh()), &file, signer("dana")))
	id, dana, lena := w.hold(1, `{"to":"Zwirnmüller","amount":120}`), w.signIn("dana"), w.signIn("lena")
	// These differ between the fuzzer's processes, so inputs only name them.
	names := strings.NewReplacer("ID", id, "SHOWN", dana.shown(id), "KEY", w.ServerKey("bank"))
	f.Fuzz(func(t *testing.T, n uint8, form string) {
		path, method := names.Replace(routes[int(n)%len(routes)][0]), http.MethodGet
		if strings.HasPrefix(path, "/api/") {
			method = http.MethodPost
		}
		for _, b := range []browser{dana, lena} {
			answer := b.ask(method, path, names.Replace(form))
			text, isPage := answer.Body.String(), strings.HasPrefix(answer.Header().Get("Content-Type"), "text/html")
			leaks := b == lena && strings.Contains(text, "Zwirn")
			if answer.Code >= http.StatusInternalServerError || isPage && strings.Contains(text, markup) || leaks {
				t.Errorf("%s gets %d:\n%s", path, answer.Code, text)
			}
		}
		if state := testenv.Must(w.Store.Call(id)).State; state != call.Pending {
			t.Errorf("the call is %s", state)
		}
	})
}

// No edit of a session's token is a session, and no edit of what a passkey sends signs anybody in again.
func FuzzTokens(f *testing.F) {
	w := newWorld(f)
	dana, passkeys := w.signIn("dana"), newPasskeySessions(w.Service, w.origin)
	token := testenv.Must(passkeys.open(session{Login: config.Login{Identity: "dana"}}, "", time.Hour))
	challenge := httptest.NewRecorder()
	signInStep(passkeys.challenge)(challenge, nil)
	used := dana.answerTo(challenge.Body.String())
	signIn := func(answer string) error {
		_, err := passkeys.signIn(httptest.NewRequest("POST", "/", strings.NewReader(answer)))
		return err
	}
	w.check(signIn(used))
	enrolled, encode := dana.device.Credential, base64.StdEncoding.EncodeToString
	made := encode(enrolled.ID) + "." + encode(enrolled.PublicKey)

	f.Add(uint16(0), uint16(0), []byte(" "))
	f.Add(uint16(40), uint16(0), []byte(`\n`))
	f.Add(uint16(40), uint16(0), []byte("\r"))
	f.Add(uint16(len(token)), uint16(0), []byte("=="))
	f.Fuzz(func(t *testing.T, at, cut uint16, text []byte) {
		edit := func(whole string) string { return string(testenv.Edit([]byte(whole), at, cut, text)) }
		if _, err := passkeys.session(edit(token)); (err == nil) != (edit(token) == token) {
			t.Errorf("%q gets %v", edit(token), err)
		}
		if signIn(edit(used)) == nil {
			t.Errorf("%s signs dana in again", edit(used))
		}
		if c, err := ParseMade(edit(made), w.origin); err == nil && (len(c.ID) == 0 || len(c.PublicKey) == 0) {
			t.Errorf("%q enrols %+v", edit(made), c)
		}
	})
}
