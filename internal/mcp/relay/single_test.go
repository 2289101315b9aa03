//lint:file-ignore SA1019 Logging and roots are deprecated, but servers use them and they must be relayed.

package relay

import (
	"fmt"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

func TestOneServerKeepsItsNames(t *testing.T) {
	w := newWorld(t, newServer("a", "one", "two", "three", "writehold_wait"))
	h := w.connect("a", "agent")
	want(t, string(h.Greeting(t.Context()).Result.Value()), `"name":"a"`, "Advice of a")
	list := h.request("tools/list", `{}`)
	want(t, list, `"name":"one"`, `"name":"three"`, `"name":"two"},{"name":"writehold_wait","title"`, "!nextCursor")
	want(t, h.request("tools/call", `{"name":"two"}`), "a:two")
	want(t, h.request("tools/call", `{"name":"writehold_wait","arguments":{"id":"x"}}`), "unknown_call")
	want(t, h.request("other/method", `{}`), "-32601")
}

func TestHostConnectsToABrokenServerAndIsToldWhy(t *testing.T) {
	h := newWorld(t, &server{name: "gone"}).connect("gone", "agent")
	greeting := h.Greeting(t.Context())
	want(t, greeting.Instructions, `"gone"`, "upstream_unavailable")
	want(t, string(greeting.Capabilities.Value()), `"tools":{"listChanged":true}`)
	want(t, h.request("tools/list", `{}`), `"tools":[{"name":"writehold_wait"`)
	want(t, h.request("tools/call", `{"name":"x"}`), `"isError":true`, "upstream_unavailable")
}

func TestProbe(t *testing.T) {
	probe := func(w *world, server string) bool {
		h := w.open(server, "agent", protocol.Modern, `{"roots":{}}`)
		defer h.Close()
		return h.LegacyOnly(t.Context())
	}
	kept, restarted, bridged, modern := newServer("kept", "t"), newServer("restarted", "t"), newServer("bridged", "t"), newServer("modern", "t")
	bridged.settings, modern.modern = "bridge: true", true
	w := newWorld(t, kept, restarted, bridged, modern)
	if probe(w, "bridged") || probe(w, "modern") || !probe(w, "kept") || !probe(w, "restarted") {
		t.Fatal("only a legacy server without bridge should make a host fall back")
	}
	want(t, w.connect("kept", "agent").request("tools/call", `{"name":"t"}`), "kept:t")
	older := w.open("restarted", "agent", "2025-06-18", `{}`)
	if version := older.Greeting(t.Context()).Version; version != "2025-06-18" {
		t.Errorf("the server speaks %s", version)
	}
	if !probe(w, "kept") || !probe(w, "restarted") {
		t.Error("a second probe was answered differently")
	}
	eventually(t, "no spare session is left", func() bool {
		return kept.starts.Load() == 1 && restarted.starts.Load() == 2 && len(restarted.sessions()) == 1
	})
	want(t, w.open("kept", "agent", protocol.Modern, `{}`).request("tools/call", `{"name":"t"}`), "kept:t")
}

func TestWhoSharesALink(t *testing.T) {
	own, shared := newServer("own", "t"), newServer("shared", "t")
	shared.settings = "shared: true"
	w := newWorld(t, own, shared)
	first, second := w.connect("own", "one"), w.connect("own", "one")
	ofOne := own.sessions()[0]
	other := w.connect("own", "two")
	w.connect("shared", "one")
	w.connect("shared", "two")
	if len(own.sessions()) != 2 || len(shared.sessions()) != 1 {
		t.Fatalf("%d own sessions and %d shared", len(own.sessions()), len(shared.sessions()))
	}
	if roots := shared.sessions()[0].InitializeParams().Capabilities.RootsV2; roots != nil {
		t.Error("a shared server was offered roots")
	}
	first.request("logging/setLevel", `{"level":"debug"}`)
	must(t, ofOne.Log(t.Context(), &mcp.LoggingMessageParams{Level: "info", Data: "private"}))
	first.await("private")
	second.await("private")
	if other.hears("private") {
		t.Error("another requester heard the log")
	}
}

func TestLinksAreBoundedAndNeverClosedInUse(t *testing.T) {
	w := newWorld(t, newServer("a", "t"))
	kind := func(n int) *host {
		return w.open("a", "agent", protocol.LatestLegacy, fmt.Sprintf(`{"experimental":{"k%d":{}}}`, n))
	}
	var hosts []*host
	for n := range maxLinks {
		hosts = append(hosts, kind(n))
		hosts[n].Greeting(t.Context())
	}
	want(t, kind(maxLinks).request("tools/call", `{"name":"t"}`), "limit")
	hosts[0].Close()
	want(t, kind(maxLinks).request("tools/call", `{"name":"t"}`), "a:t")
	want(t, hosts[1].request("tools/call", `{"name":"t"}`), "a:t")
}

func TestUpdatesReachOnlySubscribers(t *testing.T) {
	s := newServer("a")
	s.addResources("note:a", "note:b")
	w := newWorld(t, s)
	first, second, bystander := w.connect("a", "agent"), w.connect("a", "agent"), w.connect("a", "agent")
	first.request("resources/subscribe", `{"uri":"note:a"}`)
	second.request("resources/subscribe", `{"uri":"note:a"}`)
	bystander.request("resources/subscribe", `{"uri":"note:b"}`)
	first.request("resources/unsubscribe", `{"uri":"note:a"}`)
	for _, uri := range []string{"note:a", "note:b"} {
		must(t, s.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: uri}))
	}
	second.await("note:a")
	bystander.await("note:b")
	if first.hears("note:") || bystander.hears("note:a") || s.unsubscribes.Load() != 0 {
		t.Errorf("first heard %v, the bystander %v; %d unsubscribes", first.heard, bystander.heard, s.unsubscribes.Load())
	}
	second.Close()
	eventually(t, "the last subscriber's leaving unsubscribes", func() bool { return s.unsubscribes.Load() == 1 })
}

func TestRootsReachALegacyServer(t *testing.T) {
	for name, arrive := range map[string]func(*world){
		"from a host that initializes after probing": func(w *world) { w.connect("a", "agent") },
		"from a modern host's next call": func(w *world) {
			w.open("a", "agent", protocol.Modern, `{"roots":{}}`).request("tools/call", `{"name":"t"}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer("a", "t")
			w := newWorld(t, s)
			probe := w.open("a", "agent", protocol.Modern, `{"roots":{}}`)
			probe.LegacyOnly(t.Context())
			l := probe.Session.(attended).Session.(*single).links[0]
			probe.Close()
			got := make(chan string)
			go func() {
				roots, err := s.sessions()[0].ListRoots(t.Context(), nil)
				if err != nil {
					got <- err.Error()
					return
				}
				got <- roots.Roots[0].URI
			}()
			eventually(t, "the question waits", l.roots.wanted.Load)
			arrive(w)
			want(t, <-got, "file:///agent")
		})
	}
}

func TestClaudeCodeNamesItsConversationOnlyOnStdio(t *testing.T) {
	t.Setenv("CLAUDE_CODE_SESSION_ID", "s")
	meta, _ := wire.ParseObject([]byte(`{"claudecode/toolUseId":"u"}`))
	if got := hostIDs(meta, false); got != (call.Host{Call: "u"}) {
		t.Errorf("on HTTP: got %+v", got)
	}
}

func TestHostIDs(t *testing.T) {
	t.Setenv("CLAUDE_CODE_SESSION_ID", "s")
	for meta, ids := range map[string]call.Host{
		`{"claudecode/toolUseId":"u"}`:                                       {Call: "u", Conversation: "s"},
		`{"callId":"c","threadId":"t","sessionId":"s"}`:                      {Call: "c", Conversation: "t"},
		`{"x-codex-turn-metadata":{"thread_id":"t","parent_thread_id":"p"}}`: {Conversation: "t", ParentRun: "p"},
		`{"callId":7,"x-codex-turn-metadata":"text"}`:                        {},
	} {
		parsed, _ := wire.ParseObject([]byte(meta))
		if got := hostIDs(parsed, true); got != ids {
			t.Errorf("%s: got %+v", meta, got)
		}
	}
}
