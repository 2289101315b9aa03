package calls

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

const shop = `
	approvers:
	  dana: {key: {{key "dana"}}}
	agents:
	  support: {for: omar, token: "${env:SUPPORT}"}
	  other: {for: omar, token: "${env:OTHER}"}
	servers:
	  shop:
	    intents: true
	    tools:
	      refund: {class: act, once_per: [args.order]}
	      look: read
	  hasty: {intents: true, timeout: 1s, tools: {ping: act}}
	rules:
	  - {name: small, allow: shop.refund, when: args.amount <= 50}
	  - {name: pings, allow: hasty.ping}`

// A standing is an answer of the intents API.
type standing struct {
	ID, State, Next, Code, Message string
	Arguments                      json.RawMessage
}

// An intentsAPI checks every exchange against the document that the gateway serves.
type intentsAPI struct {
	t          *testing.T
	url, token string
	header     http.Header
	*described
}

type described struct {
	mu       sync.Mutex
	document any
	compiler *jsonschema.Compiler
	seen     map[string]bool // "operation status"
}

func describe(t *testing.T, g *harness.Gateway) *described {
	response, err := http.Get(g.URL + "/v1/intents/openapi.json")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	d := &described{compiler: jsonschema.NewCompiler(), seen: map[string]bool{}}
	d.compiler.AssertFormat()
	d.document, err = jsonschema.UnmarshalJSON(response.Body)
	if err == nil {
		err = d.compiler.AddResource("mem:///openapi.json", d.document)
	}
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func (d *described) at(pointer string) map[string]any {
	node, _ := d.document.(map[string]any)
	for _, key := range strings.Split(pointer, "/")[1:] {
		node, _ = node[strings.ReplaceAll(key, "~1", "/")].(map[string]any)
	}
	return node
}

// check validates a body against the response or request body at a JSON pointer.
func (d *described) check(pointer, body string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.seen[pointer] = true
	if ref, ok := d.at(pointer)["$ref"].(string); ok {
		pointer = ref[1:]
	}
	schema, err := d.compiler.Compile("mem:///openapi.json#" + strings.NewReplacer("{", "%7B", "}", "%7D").Replace(pointer) + "/content/application~1json/schema")
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(body))
	if err != nil {
		return err
	}
	if members, _ := value.(map[string]any); members["next"] != nil {
		for name := range members {
			if d.at("/components/schemas/Standing/properties/"+name) == nil {
				return fmt.Errorf("%s is not described", name)
			}
		}
	}
	return schema.Validate(value)
}

var idInPath = regexp.MustCompile(`^/\w+`)

// do takes a path below /v1/intents.
func (api intentsAPI) do(method, path, body string) (status int, answer standing) {
	api.t.Helper()
	request, _ := http.NewRequestWithContext(api.t.Context(), method, api.url+"/v1/intents"+path, strings.NewReader(body))
	if api.header != nil {
		request.Header, request.Host = api.header.Clone(), cmp.Or(api.header.Get("Host"), request.Host)
	}
	request.Header.Set("Authorization", "Bearer "+api.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		api.t.Error(err)
		return 0, answer
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	path, _, _ = strings.Cut(path, "?")
	operation := "/paths/" + strings.ReplaceAll("/v1/intents"+idInPath.ReplaceAllString(path, "/{id}"), "/", "~1") + "/" + strings.ToLower(method)
	err = api.check(fmt.Sprint(operation, "/responses/", response.StatusCode), string(text))
	if err == nil && body != "" && response.StatusCode == http.StatusOK {
		err = api.check(operation+"/requestBody", body)
	}
	if err = cmp.Or(err, json.Unmarshal(text, &answer)); err != nil {
		api.t.Errorf("%s %s answered %d %s: %v", method, path, response.StatusCode, text, err)
	}
	return response.StatusCode, answer
}

// expect takes the status, and then those of state, next and code that the answer has.
func (api intentsAPI) expect(want, method, path, body string) standing {
	api.t.Helper()
	status, answer := api.do(method, path, body)
	if got := strings.TrimSpace(fmt.Sprint(status, " ", answer.State, " ", answer.Next, " ", answer.Code)); got != want {
		api.t.Fatalf("%s %s %.100s: got %q (%s), want %q", method, path, body, got, answer.Message, want)
	}
	return answer
}

func refund(arguments string) string {
	return `{"server":"shop","tool":"refund","place":"till 1","host":{"name":"till"},"arguments":` + arguments + `}`
}

const (
	heldIntent = "200 pending wait approval_pending"
	succeeded  = `{"outcome":"succeeded"}`
)

func TestIntentsAcrossReplicasAsDescribed(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := harness.New(t)
	w.Env = append(w.Env, "SUPPORT=token-of-support", "OTHER=token-of-other")
	w.Signed(shop)
	first, second := w.Serve(), w.Serve()
	a := intentsAPI{t: t, url: first.URL, token: "token-of-support", described: describe(t, first)}
	b := a
	b.url = second.URL

	// A held intent: its twin joins it, nobody else sees it, and it cannot be claimed or reported yet.
	const arguments = `{"order": "A\u002d1", "amount":9007199254740993.0}`
	id := a.expect(heldIntent, "POST", "", refund(arguments)).ID
	twin := b.expect(heldIntent, "POST", "", refund(`{"amount":9007199254740993.0,"order":"A-1"}`))
	Want(t, "the twin's id", twin.ID, id)
	harness.Lacks(t, twin.Message, "approve ", "writehold_wait")
	a.expect("409 pending wait approval_pending", "POST", "/"+id+"/claim", "")
	a.expect("409", "POST", "/"+id+"/report", succeeded)

	polled := make(chan standing)
	go func() {
		_, answer := b.do("GET", "/"+id+"?wait=300", "")
		polled <- answer
	}()
	w.As("dana", "approve", id, "--send").Exits(1).Says("cannot send it")
	w.As("dana", "approve", id).OK().Says("till 1", "may now run it, once")
	Want(t, "the step after the long poll", (<-polled).Next, "claim")

	for _, request := range [][3]string{
		{"GET", "/" + id}, {"POST", "/" + id + "/claim"}, {"POST", "/" + id + "/report", succeeded},
		{"POST", "", refund("{}")}, {"POST", "/" + id + "/replace", refund("{}")},
	} {
		if other := a; request[2] != refund("{}") {
			other.token = "token-of-other"
			other.expect("404", request[0], request[1], request[2])
		}
		stranger, page, rebound := a, a, a
		stranger.token, page.header, rebound.header = "wrong", http.Header{"Origin": {"https://example.com"}}, http.Header{"Host": {"example.com"}}
		stranger.expect("401", request[0], request[1], request[2])
		page.expect("403", request[0], request[1], request[2])
		rebound.expect("403", request[0], request[1], request[2])
	}

	// Of many claims one is given, with the very bytes that were approved.
	var claims sync.WaitGroup
	given := make(chan string, 8)
	for i := range cap(given) {
		claims.Go(func() {
			if status, answer := []intentsAPI{a, b}[i%2].do("POST", "/"+id+"/claim", ""); status == http.StatusOK {
				given <- string(answer.Arguments)
			}
		})
	}
	claims.Wait()
	if len(given) != 1 {
		t.Fatalf("%d claims were given", len(given))
	}
	Want(t, "the claimed arguments", <-given, arguments)

	// The claim outlives every process that knew of it.
	first.Kill()
	second.Kill()
	a.url = w.Serve().URL
	a.expect("200 sending stop duplicate", "POST", "", refund(arguments))
	a.expect("200 approved claim", "POST", "", refund(`{"order":"A-2","amount":5}`)) // an open claim is no cause to ask
	a.expect("200 succeeded stop", "POST", "/"+id+"/report", succeeded)
	a.expect("200 succeeded stop", "POST", "/"+id+"/report", succeeded)
	a.expect("409", "POST", "/"+id+"/report", `{"outcome":"failed"}`)
	a.expect("409 denied stop duplicate", "POST", "?claim=true", refund(`{"order":"A-1","amount":5}`))

	// A claim that is not reported is uncertain, and nothing that its requester says lifts that.
	const ping = `{"server":"hasty","tool":"ping"}`
	late := a.expect("200 sending run", "POST", "?claim=true", ping).ID
	harness.Eventually(t, "the claim to be uncertain", func() bool {
		_, answer := a.do("GET", "/"+late, "")
		return answer.State == "uncertain"
	})
	for _, report := range []string{succeeded, succeeded, `{"outcome":"failed"}`} {
		a.expect("200 uncertain stop outcome_uncertain", "POST", "/"+late+"/report", report)
	}
	a.expect("200 uncertain stop outcome_uncertain", "POST", "", ping)
	a.expect(heldIntent, "POST", "", `{"server":"hasty","tool":"ping","arguments":{"n":2}}`)
	a.expect(heldIntent, "POST", "", `{"server":"hasty","tool":"ping","place":"elsewhere"}`)

	// Only its own requester can say that another call took a claim's place.
	swapped := a.expect("200 sending run", "POST", "?claim=true", refund(`{"order":"A-4","amount":5}`)).ID
	other := a
	other.token = "token-of-other"
	other.do("POST", "/"+swapped+"/replace", refund("{}"))
	w.WantState(swapped, "sending")
	a.expect("400", "POST", "/"+swapped+"/replace", "{}")
	a.expect("409", "POST", "/"+swapped+"/replace", `{"server":"unnamed","tool":"look"}`)
	a.expect("200 failed stop", "POST", "/"+swapped+"/replace", refund(`{"order":"A-4","amount":500}`))

	a.expect("200 sending run", "POST", "", `{"server":"shop","tool":"look"}`)
	a.expect(heldIntent, "POST", "", `{"server":"shop","tool":"unnamed"}`)
	a.expect("200 denied stop server_untrusted", "POST", "", `{"server":"unnamed","tool":"look"}`)
	a.expect("200 denied stop invalid_arguments", "POST", "", refund(`{"order":"A-3","amount":5,"Amount":5000}`))
	for _, body := range []string{"", "[]", `{"server":"shop"}`, `{"server":"shop","tool":"look","args":{}}`, refund(`{"amount":5,"amount":5000}`)} {
		a.expect("400", "POST", "", body)
	}
	a.expect("400", "GET", "/"+id+"?wait=301", "")
	a.expect("400", "POST", "/"+id+"/claim?wait=soon", "")
	a.expect("400", "POST", "/"+id+"/report", `{"outcome":"approved"}`)

	if response, err := http.Get(a.url + "/v1/intents/" + id + "/claim"); err != nil {
		t.Error(err)
	} else {
		text, _ := io.ReadAll(response.Body)
		response.Body.Close()
		harness.Contains(t, string(text), "take POST")
	}

	for path := range a.at("/paths") {
		pointer := "/paths/" + strings.ReplaceAll(path, "/", "~1")
		for method := range a.at(pointer) {
			for status := range a.at(pointer + "/" + method + "/responses") {
				if status < "413" && !strings.HasSuffix(path, ".json") && !a.seen[pointer+"/"+method+"/responses/"+status] {
					t.Errorf("%s %s never answered %s", method, path, status)
				}
			}
		}
	}
	lateReports := 0
	for _, record := range w.Records() {
		if record.CallID == id {
			harness.Contains(t, record.Line, `"mode":"advisory"`, `"intent":true`)
			harness.Lacks(t, record.Line, "A-1", "till 1")
		}
		if record.CallID == late && record.Event == "answered_late" {
			lateReports++
		}
	}
	Want(t, "the number of late reports on the record", lateReports, 2)
	w.CLI("audit", "verify").OK()
}
