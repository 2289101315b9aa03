//lint:file-ignore SA1019 Logging and roots are deprecated, but servers use them and they must be relayed.

package relay

import (
	"context"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"pgregory.net/rapid"
)

func TestMergedNamesAreLegalAndUnique(t *testing.T) {
	legal := regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,44}$`)
	owners := map[string][2]string{}
	check := func(fatalf func(string, ...any), server, tool string) {
		name, _ := mergedName(prefix(server), tool)
		if owner, taken := owners[name]; !legal.MatchString(name) || taken && owner != [2]string{server, tool} {
			fatalf("%q of %q is %q, which is illegal or also %q", tool, server, name, owner)
		}
		if before, _, _ := strings.Cut(name, separator); before != prefix(server) {
			fatalf("%q does not split after its server", name)
		}
		owners[name] = [2]string{server, tool}
	}
	parts := []string{"", "a", "a_", "_a", "a__b", "a.b", "a b", "a-b", "a_b", "b", "_b", "7", "é", "日本", strings.Repeat("long", 20), strings.Repeat("long", 21)}
	for _, server := range parts {
		for _, tool := range parts {
			check(t.Fatalf, server, tool)
		}
	}
	text := rapid.Custom(func(t *rapid.T) [2]string {
		return [2]string{rapid.String().Draw(t, "server"), rapid.String().Draw(t, "tool")}
	})
	for seed := range 500 {
		pair := text.Example(seed)
		check(t.Fatalf, pair[0], pair[1])
	}
	if name, _ := mergedName(prefix("google calendar"), "list-events"); name != "google_calendar_bcdd9220__list-events" {
		t.Errorf("a documented name changed to %s", name)
	}
}

func TestAServerCannotMakeOneNameLeadToTwoTools(t *testing.T) {
	table := mergedNames("files", []string{"fs.read", "fs_read_4074bc02"}, strings.Clone)
	if len(table) != 1 || table["files__fs_read_4074bc02"] != "fs_read_4074bc02" {
		t.Errorf("got %v", table)
	}
}

func TestMergedToolsAndPrompts(t *testing.T) {
	a, underscored, files := newServer("a", "_b"), newServer("a_", "b"), newServer("files", "fs.read")
	files.modern = true
	for _, name := range []string{"p.1", "p2", "p3"} {
		files.AddPrompt(&mcp.Prompt{Name: name}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			return &mcp.GetPromptResult{Description: "files:" + name}, nil
		})
	}
	h := newWorld(t, a, underscored, files).connect("", "agent")
	want(t, h.Greeting(t.Context()).Instructions, "# Server \"a\" (names that begin a__)\n\nAdvice of a\n", "Advice of files")
	routes := map[string]string{"a___b": "a:_b", prefix("a_") + "__b": "a_:b", "files__fs_read_4074bc02": "files:fs.read"}
	for name, answer := range routes {
		want(t, h.request("tools/call", `{"name":"`+name+`"}`), `"`+answer+`"`)
	}
	for name := range routes {
		want(t, h.request("tools/list", `{}`), `"name":"`+name+`"`, "writehold_wait")
	}
	for _, name := range []string{"b", "other__b", "files__fs.read", "a__missing"} {
		want(t, h.request("tools/call", `{"name":"`+name+`"}`), "unknown_tool")
	}
	prompt, _ := mergedName("files", "p.1")
	want(t, h.request("prompts/get", `{"name":"`+prompt+`"}`), "files:p.1")
	want(t, h.request("prompts/list", `{}`), prompt, "files__p2", "files__p3", "!nextCursor")
	want(t, h.request("completion/complete", `{"ref":{"type":"ref/prompt","name":"`+prompt+`"},"argument":{"name":"x","value":""}}`), "files:p.1")
	want(t, h.request("prompts/get", `{"name":"p2"}`), "-32602")
}

func TestMergedResources(t *testing.T) {
	a, b := newServer("a"), newServer("b")
	a.addResources("note:both", "note:a", "ui://app/main", "row://a/{id}", "row://any/{id}")
	b.addResources("note:both", "writehold://a/note:a", "row://any/{id}")
	a.addTool("show", mcp.Meta{"ui": map[string]any{"resourceUri": "ui://app/main"}})
	h := newWorld(t, a, b).connect("", "agent")
	for uri, parts := range map[string][]string{
		"note:a":                             {`"a:note:a"`},
		"row://a/7":                          {`"a:row://a/7"`},
		"note:both":                          {"-32602", "writehold://a/note:both, writehold://b/note:both"},
		"row://any/7":                        {"-32602"},
		"note:nowhere":                       {"-32002"},
		"writehold://b/note:both":            {`"b:note:both"`, `"uri":"writehold://b/note:both"`},
		"writehold://a/note:a":               {`"a:note:a"`},
		"writehold://b/writehold://a/note:a": {`"b:writehold://a/note:a"`},
		"ui://writehold/a/app/main":          {`"a:ui://app/main"`, `"uri":"ui://writehold/a/app/main"`},
	} {
		want(t, h.request("resources/read", `{"uri":"`+uri+`"}`), parts...)
	}
	want(t, h.request("resources/list", `{}`), `"note:a"`, `!"note:both"`, `"writehold://a/note:both"`, `"writehold://b/writehold://a/note:a"`, `"ui://writehold/a/app/main"`)
	want(t, h.request("resources/templates/list", `{}`), `"row://a/{id}"`, `"writehold://b/row://any/{id}"`)
	want(t, h.request("tools/list", `{}`), `"resourceUri":"ui://writehold/a/app/main"`)
	want(t, h.request("completion/complete", `{"ref":{"type":"ref/resource","uri":"row://a/{id}"},"argument":{"name":"id","value":""}}`), "a:row://a/{id}")

	h.request("resources/subscribe", `{"uri":"writehold://b/note:both"}`)
	must(t, b.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: "note:both"}))
	h.await(`updated{"uri":"writehold://b/note:both"}`)

	h.request("logging/setLevel", `{"level":"debug"}`)
	for _, s := range []*server{a, b} {
		must(t, s.sessions()[0].Log(t.Context(), &mcp.LoggingMessageParams{Level: "debug", Data: "log of " + s.name}))
		h.await("log of " + s.name)
	}
}

func TestSlowAndBrokenServersAreNamedAndAnnouncedLater(t *testing.T) {
	slow := newServer("slow", "t")
	slow.asleep = make(chan struct{})
	h := newWorld(t, newServer("good", "t"), slow, &server{name: "gone"}).connect("", "agent")
	want(t, h.Greeting(t.Context()).Instructions, "Advice of good", `"slow" has not answered`, `"gone" (upstream_unavailable)`)
	want(t, h.request("tools/list", `{}`), "good__t", "!slow__t")
	want(t, h.request("tools/call", `{"name":"good__t"}`), "good:t")
	want(t, h.request("tools/call", `{"name":"gone__t"}`), "upstream_unavailable")
	close(slow.asleep)
	h.await(promptsChanged)
	want(t, h.request("tools/list", `{}`), "good__t", "slow__t")
}

func TestAServerAddedToThePolicyIsAnnounced(t *testing.T) {
	w := newWorld(t, newServer("a", "t"))
	h := w.connect("", "agent")
	w.add(newServer("b", "t"))
	h.await(promptsChanged)
	want(t, h.request("tools/list", `{}`), "a__t", "b__t")
}
