package inbox

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/passkey/passkeytest"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/record/history"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/testenv"
)

func TestNothingIsShownOrDoneWithoutASession(t *testing.T) {
	w := newWorld(t)
	id, dana, nobody := w.hold(1, `{"to":"Acme"}`), w.signIn("dana"), browser{world: w}
	if nobody.want(200, "GET", "/calls/"+id, "") != nobody.want(200, "GET", "/calls/none", "") {
		t.Error("a call's link tells it from no call")
	}
	for _, path := range []string{"/ui/queue", "/ui/calls/" + id, "/ui/history", "/ui/activity", "/ui/tools", "/ui/grants", "/ui/together?id=" + id, "/api/changes"} {
		nobody.want(401, "GET", path, "")
		browser{world: w, token: dana.token + "0"}.want(401, "GET", path, "")
	}
	form := "verdict=approve&call=" + dana.shown(id)
	nobody.want(401, "POST", "/api/decide", form)
	for _, origin := range []string{"", "null", "http://localhost:1"} {
		dana.want(403, "POST", "/api/decide", form, "Origin", origin)
	}
	dana.want(421, "GET", "/ui/queue", "", "Host", "rebound.example")
	dana.want(404, "GET", "/templates/call.html", "")

	response := nobody.send("GET", "/", "")
	response.Body.Close()
	if policy := response.Header.Get("Content-Security-Policy"); strings.Contains(policy, "unsafe") || !strings.Contains(policy, "frame-ancestors 'none'") {
		t.Errorf("the content security policy: %s", policy)
	}
}

func TestSignInIsOnceThrottledAndEndsWithItsPasskey(t *testing.T) {
	w := newWorld(t)
	dana := w.signIn("dana")
	proof := dana.proof()
	dana.signInWith(proof).page("/queue")
	dana.want(403, "POST", "/api/sign-in", proof)
	stranger := browser{world: w, device: passkeytest.New(w.origin)}
	stranger.want(403, "POST", "/api/sign-in", stranger.proof())

	other := newWorld(t)
	browser{world: other, token: dana.token}.want(401, "GET", "/ui/queue", "")
	w.check(w.Authority.RemovePasskey(signer("dana"), authority.Passkey{Credential: dana.device.Credential}))
	dana.want(401, "GET", "/ui/queue", "")

	synctest.Test(t, func(t *testing.T) {
		handler := throttled(func(*http.Request) (string, error) { return "", errWrongCode })
		for try := range 2 * tryBurst {
			answer, r := httptest.NewRecorder(), httptest.NewRequest("POST", "/", nil)
			r.RemoteAddr = fmt.Sprintf("127.0.0.%d:1", try+1)
			handler(answer, r)
			if (answer.Code == 429) != (try >= tryBurst) {
				t.Errorf("try %d: status %d", try+1, answer.Code)
			}
		}
	})
}

func TestDetailsAreForDecidersAndTheCallsOwnPerson(t *testing.T) {
	w := newWorld(t)
	id := w.hold(1, `{"to":"Acme"}`)
	catalog.NoteRefused(w.Store, "other", launch.Shape{Command: []string{"Acme-server"}})
	w.check(w.Store.Update(func(*store.Tx) error { return nil }))
	key := testenv.Must(w.ServerItems())[0].Key
	dana, omar, lena := w.signIn("dana"), w.signIn("omar"), w.signIn("lena")
	for _, path := range []string{"/queue", "/calls/" + id, "/history", "/history?q=acme", "/history?q=" + id} {
		if !strings.Contains(dana.page(path), ">Acme<") || !strings.Contains(omar.page(path), ">Acme<") {
			t.Errorf("%s lacks the call", path)
		}
	}
	seen := lena.page("/queue") + lena.page("/history?all") + lena.page("/together?id="+id) + lena.page("/history?q="+id) +
		lena.want(404, "GET", "/ui/calls/"+id, "") + lena.want(404, "GET", "/ui/calls/"+id+"/grant", "") + lena.want(403, "GET", "/ui/servers/"+key, "")
	if strings.Contains(seen, "Acme") || strings.Contains(seen, "/calls/"+id) || strings.Contains(lena.page("/history?q=acme"), id) {
		t.Error("an approver who may not decide the call learns its fields")
	}
	if lena.approve(dana.shown(id)).Error == "" || testenv.Must(w.Store.Call(id)).State != call.Pending {
		t.Error("she approved it")
	}
}

func TestOnlyWhatWasShownIsSignedAndOnlyByThePasskey(t *testing.T) {
	w := newWorld(t)
	id, other, dana := w.hold(1, `{"amount":1}`), w.hold(1, `{"amount":1000}`), w.signIn("dana")
	shown := dana.shown(id)
	if got := dana.approve(strings.Replace(shown, id, other, 1)); !strings.Contains(got.Error, "changed since") {
		t.Errorf("another call under this one's stamp: %+v", got)
	}
	tokenOnly := dana
	tokenOnly.device = passkeytest.New(w.origin)
	tokenOnly.device.Credential.ID = dana.device.Credential.ID
	if got := tokenOnly.approve(shown); got.Error == "" {
		t.Errorf("a session without its passkey: %+v", got)
	}
	// The policy says how a change is drawn, so a page from before a revision is stale.
	before := testenv.Must(w.Authority.Refresh())
	file := *before.File
	file.Approval.Expires = config.Duration(2 * time.Hour)
	w.check(w.Authority.Apply(before, &file, signer("dana")))
	if got := dana.approve(shown); !strings.Contains(got.Error, "changed since") {
		t.Errorf("a page from before the policy changed: %+v", got)
	}
	if got := dana.approve(dana.shown(id)); got.Error != "" || testenv.Must(w.Store.Call(id)).State != call.Approved || testenv.Must(w.Store.Call(other)).State != call.Pending {
		t.Errorf("%+v", got)
	}
}

func TestUnlockedKeyTakesEachCodeOnce(t *testing.T) {
	w := newWorld(t)
	id, withPasskey, codes := w.hold(1, "{}"), w.signIn("dana"), make(chan string, 2)
	key := Unlock("dana", signature.RecoveryKey("dana"), time.Hour, func(code string) { codes <- code })
	defer key.Forget()
	w.handler = NewUnlocked(w.gate, w.origin, key)
	withPasskey.want(401, "GET", "/ui/queue", "") // whoever has the state folder could make such a token
	code := "code=" + <-codes
	b := browser{world: w}.signInWith(strings.ToLower(code))
	b.want(403, "POST", "/api/sign-in", code)
	if got := b.approve(b.shown(id)); got.Error != "" {
		t.Error(got.Error)
	}
	withPasskey.want(403, "POST", "/api/sign-out", "")
	b.want(200, "POST", "/api/sign-out", "")
	b.want(401, "GET", "/ui/queue", "")
	b.want(403, "POST", "/api/sign-in", "code=")
}

func TestUnlockedKeyIsForgottenThoughThePageRefreshes(t *testing.T) {
	snapshot := testenv.Must(newWorld(t).Authority.Refresh())
	synctest.Test(t, func(t *testing.T) {
		var code string
		key := Unlock("dana", signature.RecoveryKey("dana"), 10*time.Minute, func(next string) { code = next })
		token := testenv.Must(key.signIn(&http.Request{PostForm: map[string][]string{"code": {code}}}))
		for i, step := range []struct{ active, want bool }{{true, true}, {false, true}, {true, false}} {
			time.Sleep(6 * time.Minute)
			if _, err := key.person(snapshot, token, step.active); (err == nil) != step.want {
				t.Errorf("request %d: %v", i+1, err)
			}
		}
		<-key.Forgotten()
	})
}

func TestEnrolmentTakesOnePasskeyFromWhoeverHasTheCode(t *testing.T) {
	b := browser{world: newWorld(t)}
	page, code, made := Enrolment(b.origin)
	b.handler = page
	b.want(403, "POST", "/api/enrol", "made=first&code=AAAA-AAAA")
	b.want(200, "POST", "/api/enrol", "made=second&code="+code)
	b.want(403, "POST", "/api/enrol", "made=third&code="+code)
	if got := <-made; got != "second" {
		t.Errorf("it took the %s", got)
	}
}

func TestPagesOfAChangeHoldAllOfIt(t *testing.T) {
	lines := slices.Repeat([]change.Line{{Kind: change.Removed, Text: "a short line"}}, 4000)
	c := &change.Change{Hunks: []change.Hunk{{Lines: append(lines, change.Line{Kind: change.Added, Text: strings.Repeat("é€", 100_000)})}}}
	var got, want strings.Builder
	for _, l := range c.Hunks[0].Lines {
		want.WriteString(l.Text)
	}
	for page, pages := 1, 1; page <= pages; page++ {
		s, before := &sheet{Page: page}, got.Len()
		s.addChange(c, nil)
		for _, l := range s.Lines {
			got.WriteString(strings.ToValidUTF8(l.Lead+l.Changed+l.Tail, "?"))
		}
		pages = s.Pages
		if got.Len()-before > sheetBytes+pieceBytes {
			t.Errorf("page %d has %d bytes", page, got.Len()-before)
		}
	}
	if got.String() != want.String() {
		t.Errorf("the pages hold %d bytes of %d", got.Len(), want.Len())
	}
}

func (w *world) reads(n int) {
	record := &audit.Record{Event: audit.Read, Call: *testenv.Must(w.Store.Call(w.hold(1, "{}")))}
	for ; n > 0; n -= 10_000 {
		w.check(w.Store.Update(func(tx *store.Tx) error {
			for range min(n, 10_000) {
				record.ID = call.NewReadID(time.Now())
				tx.Record(record)
			}
			return nil
		}))
	}
}

var olderLink = regexp.MustCompile(`id="older"[^>]* href="([^"]+)"`)

func TestQueueAndSearchReachEverythingPageByPage(t *testing.T) {
	w := newWorld(t)
	oldest := w.hold(1, `{"to":"Müller \"Bau\""}`)
	w.hold(queueRows, "{}")
	w.reads(history.MaxLines)
	dana := w.signIn("dana")
	first, second := dana.page("/queue"), dana.page("/queue?page=9")
	if strings.Count(first, "<li") != queueRows || strings.Count(second, "<li") != 2 || !strings.Contains(first, oldest) {
		t.Errorf("the queue's last page:\n%s", second)
	}
	window := dana.page("/history?all&q=M%C3%9CLLER+%22bau+bank.pay")
	next := olderLink.FindStringSubmatch(window)
	if strings.Contains(window, oldest) || next == nil || !strings.Contains(dana.page(html.UnescapeString(next[1])), oldest) {
		t.Errorf("the second window should hold the oldest call; the first:\n%s", window)
	}
	if reached := reachedTime.FindStringSubmatch(window); reached == nil || time.Since(testenv.Must(time.Parse(time.RFC3339, reached[1]))) > time.Hour {
		t.Errorf("the first window should say how far back it went:\n%s", window)
	}
}

var reachedTime = regexp.MustCompile(`Searched back to <time datetime="([^"]+)"`)

func TestGatewaysTakeTurns(t *testing.T) {
	w := newWorld(t)
	free := testenv.Must(Listen(Endpoint{Address: "localhost:0"}))
	ended, end := context.WithCancel(t.Context())
	end()
	free.Serve(ended, nil)
	place := Endpoint{Address: strings.TrimPrefix(free.Origin, "http://")}
	for range 2 {
		ctx, stop := context.WithCancel(t.Context())
		done := make(chan struct{})
		go func() {
			defer close(done)
			TakeTurn(ctx, w.gate, place, func(text string) { t.Error(text) })
		}()
		for {
			if response, err := http.Get(free.Origin); err == nil {
				response.Body.Close()
				break
			}
		}
		if got := Address(w.Store); got != free.Origin {
			t.Errorf("the address is %q, want %q", got, free.Origin)
		}
		TakeTurn(ended, w.gate, place, func(text string) { t.Error(text) }) // one that gives up must not keep its turn
		stop()
		<-done
	}
}

// BenchmarkPages has 10,000 waiting calls among two million records.
func BenchmarkPages(b *testing.B) {
	w := newWorld(b)
	w.reads(2_000_000)
	id, dana := w.hold(10_000, `{"to":"Acme","amount":120}`), w.signIn("dana")
	for _, path := range []string{"/calls/" + id, "/history", "/history?q=nothing", "/history?all&q=nothing&before=1000000", "/history?q=digest"} {
		b.Run(strings.TrimSuffix(path[1:], "/"+id), func(b *testing.B) {
			fastest := time.Hour
			for b.Loop() {
				start := time.Now()
				dana.page(path)
				fastest = min(fastest, time.Since(start))
			}
			b.ReportMetric(fastest.Seconds()*1000, "fastest-ms") // steadier than the mean on a busy machine
		})
	}
}

func TestAServerThatTakesIntentsIsListedAsTrusted(t *testing.T) {
	w := newWorld(t)
	inForce := testenv.Must(w.Authority.Refresh())
	file := *inForce.File
	file.Servers = map[string]config.Server{"shell": {Intents: true}}
	w.check(w.Authority.Apply(inForce, &file, signer("dana")))
	if page := w.signIn("dana").want(200, "GET", "/ui/tools", ""); !strings.Contains(page, "shell") || strings.Contains(page, "Not trusted") {
		t.Errorf("the page of tools:\n%s", page)
	}
}
