package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// intercepting serves a script with sessions, but lets handle take any request.
func intercepting(t *testing.T, server *script, handle func(http.ResponseWriter, *http.Request, wire.Message) (taken bool)) Endpoint {
	return serving(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		message, _ := wire.Parse(body)
		if handle(w, r, message) {
			server.add("taken " + r.Method + " " + string(body))
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		w.Header().Set(protocol.HeaderSession, "session")
		server.ServeHTTP(w, r)
	}))
}

func TestStatusDecidesDelivery(t *testing.T) {
	for _, test := range []struct {
		status   int
		answered bool // the body is a JSON-RPC error with the request's id
		isReply  bool
		delivery Delivery
	}{
		{status: 200}, {status: 202}, {status: 500}, {status: 502}, {status: 500, answered: true},
		{status: 307, delivery: Refused}, {status: 400, delivery: Refused}, {status: 429, delivery: Refused},
		{status: 401, answered: true, delivery: Refused}, {status: 404, answered: true, delivery: Refused},
		{status: 400, answered: true, isReply: true}, {status: 200, answered: true, isReply: true},
	} {
		t.Run(fmt.Sprint(test.status, test.answered), func(t *testing.T) {
			server := legacyScript(nil)
			s := newSession(t, Options{Endpoint: intercepting(t, server, func(w http.ResponseWriter, _ *http.Request, m wire.Message) bool {
				if m.Method != "tools/call" {
					return false
				}
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(test.status)
				if test.answered {
					fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32000,"message":"no"}}`, m.ID)
				}
				return true
			})})
			c := connect(t, s)
			if test.isReply {
				wantText(t, do(t, c, toolCall("x", nil)), "-32000")
			} else {
				wantFailure(t, <-inBackground(t.Context(), c, toolCall("x", nil)), test.delivery, nil)
			}
			if renewed := connect(t, s) != c; renewed != (test.status == http.StatusNotFound) {
				t.Errorf("a new session: %v", renewed)
			}
			server.await(t, 1, "tools/call")
		})
	}
}

func TestQuietSessionIsVerifiedBeforeUse(t *testing.T) {
	var status atomic.Int32
	server := legacyScript(nil)
	s := newSession(t, Options{Endpoint: intercepting(t, server, func(w http.ResponseWriter, r *http.Request, m wire.Message) bool {
		if m.Method == "ping" && status.Load() != 0 {
			w.WriteHeader(int(status.Load()))
			return true
		}
		return r.Method == http.MethodDelete && r.Header.Get(protocol.HeaderSession) == "session"
	})})
	c := connect(t, s)
	afterPause := func(pingStatus int32) *Conn {
		status.Store(pingStatus)
		c.transport.(*streamable).answeredAt.Store(0)
		return connect(t, s)
	}
	if epoch := c.Epoch(); afterPause(0) != c || c.Epoch() != epoch {
		t.Fatal("a good session was doubted")
	}
	if afterPause(http.StatusTooManyRequests) != c {
		t.Fatal("a busy server's session was given up")
	}
	if afterPause(http.StatusBadRequest) == c {
		t.Fatal("a forgotten session was kept")
	}
	s.Close()
	server.await(t, 2, "taken DELETE")
}

func TestBrokenStreamIsResumedNotRepeated(t *testing.T) {
	server, ids := legacyScript(nil), make(chan wire.Value, 1)
	c := dial(t, Options{Endpoint: intercepting(t, server, func(w http.ResponseWriter, r *http.Request, m wire.Message) bool {
		switch last := r.Header.Get("Last-Event-ID"); {
		case m.Method == "tools/call":
			ids <- m.ID
			sendEvent(w, "id: e1\nretry: 5\ndata:")
		case last == "e1":
			sendEvent(w, `id: e2`+"\n"+`data: {"jsonrpc":"2.0","method":"notifications/message"}`)
		case last == "e2":
			sendEvent(w, `data: {"jsonrpc":"2.0","id":`+string(<-ids)+",\ndata: "+`"result":{"ok":1}}`)
		default:
			return false
		}
		return true
	})})
	caller := new(host)
	wantText(t, do(t, c, toolCall("x", caller)), `{"ok":1}`)
	caller.want(t, 1, "notifications/message")
	server.want(t, 1, "tools/call")
}

func TestRequestsStreamBelongsToItsCaller(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	c := dial(t, Options{Shared: true, Endpoint: legacyScript(func(m turn) {
		both.Done()
		both.Wait()
		m.notify("notifications/message", string(m.Params.Value()))
		m.reply(`{}`)
	}).streamable(t)})
	a, b := &host{id: "a"}, &host{id: "b"}
	done := inBackground(t.Context(), c, toolCall("for a", a))
	do(t, c, toolCall("for b", b))
	<-done
	a.want(t, 1, "for ")
	a.want(t, 1, "for a")
	b.want(t, 1, "for ")
}

// tokens is an Authorizer whose token is the number of challenges so far.
type tokens struct {
	challenges atomic.Int32
	err        error
}

func (a *tokens) Token(context.Context) (string, error) {
	return strconv.Itoa(int(a.challenges.Load())), nil
}

func (a *tokens) Challenged(context.Context, string, int, http.Header) (bool, error) {
	a.challenges.Add(1)
	return true, a.err
}

func TestChallengeRepeatsHandshakesAndListsButNoCall(t *testing.T) {
	var valid atomic.Int32
	valid.Store(1)
	server := modernScript(replying(`{}`))
	server.on["tools/list"] = replying(`{"tools":[]}`)
	endpoint := intercepting(t, server, func(w http.ResponseWriter, r *http.Request, _ wire.Message) bool {
		if r.Header.Get("Authorization") == fmt.Sprint("Bearer ", valid.Load()) && r.Header.Get("X-Team") == "blue" {
			return false
		}
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	endpoint.Auth, endpoint.Header = new(tokens), http.Header{"x-team": {"blue"}, "Authorization": {"stale"}}
	c := dial(t, Options{Endpoint: endpoint, Client: modernClient})

	valid.Add(1)
	if _, err := c.ListTools(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	valid.Add(1)
	wantFailure(t, <-inBackground(t.Context(), c, toolCall("x", nil)), Refused, statusError(401))
	server.want(t, 1, "tools/call")
	do(t, c, toolCall("x", nil))

	endpoint.Auth = &tokens{err: errors.New("run writehold login")}
	_, err := newSession(t, Options{Endpoint: endpoint}).Connect(t.Context())
	wantFailure(t, err, NotSent, statusError(401))
	wantText(t, err.Error(), "run writehold login")
}

func BenchmarkDo(b *testing.B) {
	endpoint := serving(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if m, _ := wire.Parse(body); m.IsRequest() {
			w.Write(wire.Message{ID: m.ID, Result: m.Params}.Append(nil))
		}
	}))
	for name, late := range map[string]func(protocol.Reply){"upstream": nil, "upstream, open to a late answer": func(protocol.Reply) {}} {
		b.Run(name, func(b *testing.B) {
			s, r := newSession(b, Options{Endpoint: endpoint, Timeout: time.Minute}), toolCall("x", nil)
			r.Late = late
			parallel(b, func() error {
				c, err := s.Connect(b.Context())
				if err == nil {
					_, err = c.Do(b.Context(), r, time.Time{})
				}
				return err
			})
		})
	}
	b.Run("bare net/http", func(b *testing.B) {
		client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
		parallel(b, func() error {
			const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"x","arguments":{}}}`
			response, err := client.Post(endpoint.URL, "application/json", strings.NewReader(call))
			if err == nil {
				defer response.Body.Close()
				_, err = io.ReadAll(response.Body)
			}
			return err
		})
	})
}

func parallel(b *testing.B, call func() error) {
	b.ReportAllocs()
	b.SetParallelism(16)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := call(); err != nil {
				b.Error(err)
				return
			}
		}
	})
}
