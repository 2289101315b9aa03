package upstream

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

func TestAnswersArriveWholeOrFailAlone(t *testing.T) {
	large := `{"n":9007199254740993,"text":"` + strings.Repeat("x", 5<<20) + `"}`
	huge := `{"text":"` + strings.Repeat("x", wire.MaxMessage+8<<10) + `"}`
	onEveryTransport(t, func(t *testing.T, serve func(*script, testing.TB) Endpoint) {
		c := dial(t, Options{Endpoint: serve(legacyScript(func(m turn) {
			switch m.Params.Text("name") {
			case "large":
				m.reply(large)
			case "huge":
				m.say(`{"result":` + huge + `,"jsonrpc":"2.0","id":` + string(m.ID) + `}`)
			case "garbled":
				m.reply(`{"n":NaN}`)
			case "null":
				m.reply(`null`)
			default:
				m.say("Server v1 is running")
				m.say("[info] ready")
				m.say(`{"level":"info","id":` + string(m.ID) + `}`)
				m.say(`[{"jsonrpc":"2.0","method":"x"},{"jsonrpc":"2.0","id":` + string(m.ID) + `,"result":{"ok":1}}]`)
			}
		}), t)})
		if do(t, c, toolCall("large", nil)) != large {
			t.Fatal("the large result changed")
		}
		for name, why := range map[string]error{"huge": errTooLarge, "garbled": errUnreadable, "null": errUnreadable} {
			wantFailure(t, <-inBackground(t.Context(), c, toolCall(name, nil)), Unknown, why)
			wantText(t, do(t, c, toolCall("noisy", nil)), `{"ok":1}`)
		}
	})
}

func TestLostAnswerIsUnknownAndSentOnce(t *testing.T) {
	onEveryTransport(t, func(t *testing.T, serve func(*script, testing.TB) Endpoint) {
		server := legacyScript(func(m turn) { m.hangUp() })
		c := dial(t, Options{Endpoint: serve(server, t)})
		wantFailure(t, <-inBackground(t.Context(), c, toolCall("x", nil)), Unknown, nil)
		server.want(t, 1, "tools/call")
	})
}

func TestLateOrCancelledRequestIsNotSent(t *testing.T) {
	onEveryTransport(t, func(t *testing.T, serve func(*script, testing.TB) Endpoint) {
		server := legacyScript(replying(`{}`))
		c := dial(t, Options{Endpoint: serve(server, t)})
		_, err := c.Do(t.Context(), toolCall("late", nil), time.Now().Add(-time.Millisecond))
		wantFailure(t, err, NotSent, errLate)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		wantFailure(t, <-inBackground(ctx, c, toolCall("late", nil)), NotSent, errCancelled)
		if _, err := c.Do(t.Context(), toolCall("timely", nil), time.Now().Add(time.Hour)); err != nil {
			t.Fatal(err)
		}
		server.want(t, 1, "tools/call")
	})
}

func TestConcurrentCallsGetTheirOwnAnswers(t *testing.T) {
	const callers = 40
	var waiting []turn
	c := dial(t, Options{Endpoint: legacyScript(func(m turn) {
		waiting = append([]turn{m}, waiting...)
		if len(waiting) == callers {
			for _, m := range waiting {
				m.notify("notifications/progress", fmt.Sprintf(`{"progressToken":%s,"message":%s}`, m.Params.Object("_meta").Get("progressToken"), m.Params.Get("name")))
				m.reply(string(m.Params.Value()))
			}
		}
	}).stdio(t)})
	var group sync.WaitGroup
	for i := range callers {
		group.Go(func() {
			name, caller := fmt.Sprintf("t%d.%s", i, strings.Repeat("x", i*i*50)), new(host)
			r := toolCall(name, caller)
			r.WantsProgress = true
			if !strings.Contains(do(t, c, r), name) || len(caller.matching()) != 1 || len(caller.matching(name)) != 1 {
				t.Errorf("caller %d got another's answer or progress", i)
			}
		})
	}
	group.Wait()
}

func TestTimeoutEndsSilenceAndCancels(t *testing.T) {
	server := legacyScript(func(turn) {})
	c := dial(t, Options{Endpoint: server.stdio(t), Timeout: 100 * time.Millisecond})
	wantFailure(t, <-inBackground(t.Context(), c, toolCall("x", nil)), Unknown, errSilent)
	id := object(server.matching("tools/call")[0]).Get("id")
	server.await(t, 1, "notifications/cancelled", `"requestId":`+string(id))
}

func TestTimeoutRestartsOnProgressAndWaitsForTheHost(t *testing.T) {
	calls, release := make(chan turn, 1), make(chan struct{})
	caller := &host{answer: func(context.Context) (protocol.Reply, error) { <-release; return protocol.Empty, nil }}
	server := legacyScript(func(m turn) { calls <- m })
	c := dial(t, Options{Endpoint: server.stdio(t), Timeout: time.Hour})
	r := toolCall("x", caller)
	r.WantsProgress = true
	done := inBackground(t.Context(), c, r)
	m := <-calls
	k := c.requestsInFlight()[0]
	age := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		k.silentSince = k.silentSince.Add(-59 * time.Minute)
	}

	age()
	m.notify("notifications/progress", `{"progressToken":`+string(m.Params.Object("_meta").Get("progressToken"))+`}`)
	caller.await(t, 1, "progress")
	age()
	c.endSilentCalls()
	m.ask("q", "elicitation/create")
	caller.await(t, 1, "asked")
	age()
	c.endSilentCalls()
	close(release)
	server.await(t, 1, `"id":"q"`)
	c.endSilentCalls()
	m.reply(`{}`)
	if err := <-done; err != nil {
		t.Fatal(err)
	}
}

func TestAttributionOnStdio(t *testing.T) {
	for _, test := range []struct {
		name    string
		callers []string // HostIDs, oldest call first; "" is writehold's own call
		shared  bool
		want    string // who gets the log and the question
	}{
		{"no call", nil, false, "standing"},
		{"no call, shared", nil, true, ""},
		{"one host", []string{"a", "a"}, true, "1"},
		{"two hosts", []string{"a", "b"}, true, ""},
		{"own call", []string{""}, false, ""},
		{"own call beside a host's", []string{"a", ""}, false, "0"},
		{"own call beside a host's, shared", []string{"a", ""}, true, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			server, ready := legacyScript(func(turn) {}), make(chan turn, 1)
			server.on["notifications/initialized"] = func(m turn) { ready <- m }
			hosts := map[string]*host{"standing": {}}
			c := dial(t, Options{Endpoint: server.stdio(t), Host: hosts["standing"], Shared: test.shared})
			for i, id := range test.callers {
				r := toolCall("x", nil)
				if id != "" {
					hosts[fmt.Sprint(i)] = &host{id: id}
					r.Caller = hosts[fmt.Sprint(i)]
				}
				inBackground(t.Context(), c, r)
				server.await(t, i+1, "tools/call")
			}
			m := <-ready
			m.notify("notifications/message", `{}`)
			m.ask("q", "elicitation/create")
			m.ask("r", "roots/list")
			m.ask("p", "ping")
			server.await(t, 1, `"id":"p","result":{}`)
			server.await(t, 1, `"id":"r","result"`)
			givesRoots := "standing"
			if test.want != "" && !test.shared {
				givesRoots = test.want
			}
			hosts[givesRoots].want(t, 1, "roots/list")
			if test.want == "" {
				server.await(t, 1, `"id":"q","error"`)
			} else {
				server.await(t, 1, `"id":"q","result"`)
			}
			for name, h := range hosts {
				count := 0
				if name == test.want {
					count = 1
				}
				h.want(t, count, "notifications/message")
				h.want(t, count, "elicitation/create")
			}
		})
	}
}

func TestWaitingQuestionStallsNothingAndCanBeWithdrawn(t *testing.T) {
	caller := new(host)
	caller.answer = func(ctx context.Context) (protocol.Reply, error) {
		<-ctx.Done()
		caller.add("withdrawn")
		return protocol.Reply{}, ctx.Err()
	}
	server := legacyScript(func(m turn) {
		switch m.Params.Text("name") {
		case "ask":
			m.ask("q", "sampling/createMessage")
		case "withdraw":
			m.notify("notifications/cancelled", `{"requestId":"q"}`)
			fallthrough
		default:
			m.reply(`{}`)
		}
	})
	c := dial(t, Options{Endpoint: server.stdio(t)})
	inBackground(t.Context(), c, toolCall("ask", caller))
	caller.await(t, 1, "asked")
	do(t, c, toolCall("other", nil))
	do(t, c, toolCall("withdraw", nil))
	caller.await(t, 1, "withdrawn")
	do(t, c, toolCall("other", nil))
	server.want(t, 0, `"id":"q"`)
}

func TestRounds(t *testing.T) {
	const inputRequired = `{"resultType":"input_required","requestState":"s1","inputRequests":{"k":{"method":"roots/list"}}}`
	server := modernScript(func(m turn) {
		switch name, state := m.Params.Text("name"), m.Params.Text("requestState"); {
		case state == "" || name == "endless":
			m.reply(inputRequired)
		case name == "dropped":
			m.hangUp()
		case state == "s1":
			m.reply(`{"resultType":"input_required","requestState":"s2"}`)
		default:
			m.reply(`{"resultType":"complete"}`)
		}
	})
	c, caller := dial(t, Options{Endpoint: server.streamable(t), Client: modernClient}), new(host)

	wantText(t, do(t, c, toolCall("three", caller)), "complete")
	caller.want(t, 1, "asked k roots/list")
	server.want(t, 3, `"three"`)
	server.want(t, 1, `"requestState":"s1"`, `"inputResponses":{"k":{"action":"accept"`)
	server.want(t, 0, `"requestState":"s2"`, "inputResponses")

	r := toolCall("relayed", caller)
	r.RelayRounds, r.Client = true, modernClient
	wantText(t, do(t, c, r), inputRequired)
	r.Client = legacyClient
	wantText(t, do(t, c, r), "complete")

	wantFailure(t, <-inBackground(t.Context(), c, toolCall("endless", caller)), Unknown, errRounds)
	server.want(t, maxRounds, "endless")
	wantFailure(t, <-inBackground(t.Context(), c, toolCall("dropped", caller)), Unknown, errLost)
	wantFailure(t, <-inBackground(t.Context(), c, toolCall("nobody", nil)), Unknown, errNoInput)

	ctx, cancel := context.WithCancel(t.Context())
	caller.answer = func(context.Context) (protocol.Reply, error) { cancel(); return protocol.Empty, nil }
	wantFailure(t, <-inBackground(ctx, c, toolCall("left", caller)), Unknown, errCancelled)
	server.want(t, 1, `"left"`)
}

func TestListTools(t *testing.T) {
	many := make([]string, maxTools+1)
	for i := range many {
		many[i] = fmt.Sprintf(`{"name":"t%d"}`, i)
	}
	const first = `{"tools":[{"name":"a"}],"nextCursor":"","ttlMs":5000,"cacheScope":"private"}`
	for _, test := range []struct {
		name, second string // "" fails
		tools        int
		ttl          time.Duration
		err          error
	}{
		{"two pages", `{"tools":[{"name":"b"}],"nextCursor":null,"ttlMs":1000}`, 2, time.Second, nil},
		{"cursor never advances", first, 1, 5 * time.Second, nil},
		{"second page fails", "", 1, 5 * time.Second, errList},
		{"invalid header mark", `{"tools":[{"name":"b","inputSchema":{"x-mcp-header":"A"}}]}`, 1, 5 * time.Second, nil},
		{"too many", `{"tools":[` + strings.Join(many, ",") + `]}`, 0, 0, errListTooLong},
	} {
		t.Run(test.name, func(t *testing.T) {
			server := modernScript(nil)
			server.on["tools/list"] = func(m turn) {
				switch {
				case m.Params.Get("cursor") == nil:
					m.reply(first)
				case test.second == "":
					m.reject(wire.CodeInternal)
				default:
					m.reply(test.second)
				}
			}
			list, err := dial(t, Options{Endpoint: server.streamable(t), Client: modernClient}).ListTools(t.Context(), nil)
			if test.err != nil {
				wantFailure(t, err, Unknown, test.err)
			} else if err != nil {
				t.Fatal(err)
			}
			if len(list.Tools) != test.tools || list.TTL != test.ttl || string(list.Rest.Value()) != `{"ttlMs":5000,"cacheScope":"private"}` {
				t.Fatalf("%d tools for %v, with %s", len(list.Tools), list.TTL, list.Rest.Value())
			}
			server.want(t, 2, "tools/list")
		})
	}
}
