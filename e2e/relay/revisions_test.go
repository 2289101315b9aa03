package relay

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

const hostCapabilities = `{"roots":{"listChanged":true},"elicitation":{"form":{}},"sampling":{},"experimental":{"acme":{}}}`

// serverQuestions holds the params of each thing that a server can ask, and a host's answer.
var serverQuestions = []struct{ method, params, answer string }{
	{"roots/list", `{}`, `{"roots":[{"uri":"file:///books","name":"Books"}]}`},
	{"elicitation/create", `{"message":"Sure?","requestedSchema":{"type":"object","properties":{}}}`, `{"action":"accept","content":{}}`},
	{"sampling/createMessage", `{"messages":[],"maxTokens":9}`, `{"role":"assistant","model":"m","content":{"type":"text","text":"hi"}}`},
}

// askEverything is a tool that puts serverQuestions, one at a time and in the
// manner of its revision, and answers with the answers.
func askEverything(server *harness.Server, revision string) harness.Handler {
	return func(x *harness.Exchange) {
		var answers []string
		if revision != harness.Modern {
			for _, q := range serverQuestions {
				answers = append(answers, server.Ask(x, q.method, q.params).Get("result"))
			}
		} else if state := x.Get("params", "requestState"); state != "" {
			var earlier string
			fmt.Sscanf(state, "%q", &earlier)
			answers = append(strings.Fields(earlier)[1:], x.Get("params", "inputResponses", "q"))
		}
		if len(answers) == len(serverQuestions) {
			harness.Text(strings.Join(answers, " "))(x)
			return
		}
		q := serverQuestions[len(answers)]
		x.Reply(fmt.Sprintf(`{"resultType":"input_required","inputRequests":{"q":{"method":%q,"params":%s}},"requestState":%q}`,
			q.method, q.params, "so-far "+strings.Join(answers, " ")))
	}
}

// nextRound returns the members with which a modern host repeats a request.
func nextRound(t *testing.T, round harness.Message, question int) string {
	t.Helper()
	q := serverQuestions[question]
	key, _, _ := strings.Cut(strings.TrimPrefix(round.Get("result", "inputRequests"), "{"), ":")
	if round.Get("result", "inputRequests", strings.Trim(key, `"`), "method") != harness.Quote(q.method) {
		t.Fatalf("want to be asked %s, got: %s", q.method, round.Raw)
	}
	return fmt.Sprintf(`"inputResponses":{%s:%s},"requestState":%s`, key, q.answer, round.Get("result", "requestState"))
}

// answerEverything calls a tool that is askEverything, and checks its result.
func answerEverything(t *testing.T, host *harness.Host, revision, tool, arguments string) harness.Result {
	t.Helper()
	var answers []string
	open := host.Begin(tool, arguments)
	for i, q := range serverQuestions {
		answers = append(answers, q.answer)
		if revision == harness.Modern {
			open = host.BeginRequest("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s,%s}`, tool, arguments, nextRound(t, open.Response(), i)))
		} else {
			host.Answer(host.AwaitMethod(q.method), q.answer)
		}
	}
	result := open.Result().OK()
	Want(t, "the answers that the server got", result.Text, strings.Join(answers, " "))
	return result
}

func TestEveryHostWorksWithEveryServer(t *testing.T) {
	t.Parallel()
	for _, serverRevision := range harness.Revisions {
		for _, transport := range []string{"stdio", "HTTP"} {
			t.Run(serverRevision+" server on "+transport, func(t *testing.T) {
				w, ledger := Books{Prepare: func(_ *harness.World, ledger *harness.Ledger) {
					ledger.Speak(serverRevision, ServerCapabilities)
					ledger.OnCall("draft_entry", askEverything(ledger.Server, serverRevision))
					if transport == "HTTP" && serverRevision == "2024-11-05" {
						ledger.UseSSE()
					} else if transport == "HTTP" {
						ledger.UseHTTP()
					}
				}}.Open(t)
				gateway := w.Serve("--anonymous")
				for _, hostRevision := range harness.Revisions {
					t.Log("a host of", hostRevision)
					host := gateway.Dial("/mcp/ledger", "")
					if transport == "stdio" {
						host = w.StartRun("ledger")
					}
					meet(t, host, hostRevision, ledger, serverRevision)
					host.Close()
				}
			})
		}
	}
}

// meet checks that host and server see each other as they would directly.
func meet(t *testing.T, host *harness.Host, hostRevision string, ledger *harness.Ledger, serverRevision string) {
	t.Helper()
	greeting := host.Speak(hostRevision, hostCapabilities).Greeting
	bridged := (hostRevision == harness.Modern) != (serverRevision == harness.Modern)
	agreed := min(hostRevision, serverRevision)
	switch {
	case hostRevision != harness.Modern:
		Want(t, "the host's revision", greeting.Get("result", "protocolVersion"), harness.Quote(agreed))
	case !bridged:
		greeting = host.Request("server/discover", `{}`)
		harness.Contains(t, greeting.Get("result", "supportedVersions"), harness.Modern)
	}
	if greeting.Raw != "" {
		Want(t, "the capabilities that the host sees", greeting.Get("result", "capabilities"), ServerCapabilities)
	}

	before := len(ledger.Calls("draft_entry"))
	answerEverything(t, host, hostRevision, "draft_entry", `{"host":"`+hostRevision+`"}`)
	if serverRevision == harness.Modern {
		last := ledger.WantCalls("draft_entry", before+1+len(serverQuestions))[before]
		Want(t, "the capabilities that the server sees", last.Get("params", "_meta", harness.MetaCapabilities), hostCapabilities)
		return
	}
	harness.Lacks(t, ledger.WantCalls("draft_entry", before+1)[before].Raw, harness.MetaRevision)
	offered := harness.Quote(min(hostRevision, harness.Revision))
	if !slices.ContainsFunc(ledger.Requests("initialize"), func(m harness.Message) bool {
		return m.Get("params", "protocolVersion") == offered && m.Get("params", "capabilities") == hostCapabilities
	}) {
		t.Errorf("the server was not offered %s with the host's capabilities:\n%s", offered, ledger.Transcript())
	}
}

func TestHostThatProbesALegacyServerFallsBackUnlessItIsBridged(t *testing.T) {
	t.Parallel()
	const probe = `{"_meta":{"` + harness.MetaRevision + `":"` + harness.Modern + `","` + harness.MetaCapabilities + `":{}}}`
	t.Run("direct", func(t *testing.T) {
		w, ledger := Books{}.Open(t)
		host := w.StartRun("ledger")
		Want(t, "the probe's error code", host.Request("server/discover", probe).Get("error", "code"), "-32601")
		host.Initialize(`{}`).Call("get_balance", `{}`).OK()
		Want(t, "the number of starts", len(ledger.Starts()), 1)
	})
	t.Run("bridged", func(t *testing.T) {
		w, _ := Books{Server: "bridge: true"}.Open(t)
		harness.Contains(t, w.StartRun("ledger").Request("server/discover", probe).Get("result", "supportedVersions"), harness.Modern)
	})
}

func TestMergedEndpointBridgesBothWays(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	revisions := map[string]string{"old": "2025-06-18", "new": harness.Modern}
	for name, revision := range revisions {
		ledger := w.Ledger(name)
		ledger.Speak(revision, ServerCapabilities)
		ledger.OnCall("get_balance", askEverything(ledger.Server, revision))
	}
	w.TrustConfig(readOnlyServers("old", "new"))
	gateway := w.Serve("--anonymous")
	for _, hostRevision := range []string{harness.Revision, harness.Modern} {
		for name := range revisions {
			answerEverything(t, gateway.Dial("/mcp", "").Speak(hostRevision, hostCapabilities), hostRevision, name+"__get_balance", `{}`)
		}
	}
}
