package intent

import (
	"cmp"
	"context"
	"encoding/json"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/evidence/evidencetest"
)

// Every request gets JSON, and a requester is told to run only what another parser too finds that the rule allows.
func FuzzAPI(f *testing.F) {
	_, g := evidencetest.Serve(f, `
servers: {shop: {intents: true, tools: {refund: act}}}
rules:
  - {name: small, allow: shop.refund, when: args.amount <= 100}
  - {name: large, deny: shop.refund, when: args.amount > 1000}`, func(*config.File) {})
	handlers := Handlers(context.Background(), g)

	// runs takes an intent through every step, and returns the arguments of each answer that says to run it.
	runs := func(t testing.TB, query, intent, outcome string) (all []string) {
		from, id := evidencetest.NewAgent(), "none"
		for _, step := range []struct{ path, query, body string }{
			{"", query, intent}, {"/{id}/claim", "", ""}, {"/{id}/report", "", outcome}, {"/{id}/replace", "", outcome},
		} {
			recorder, r := httptest.NewRecorder(), httptest.NewRequest("POST", "/", strings.NewReader(step.body))
			r.URL.RawQuery = step.query
			r.SetPathValue("id", id)
			handlers["POST "+root+step.path](recorder, r, from)
			var answer struct {
				ID, Next  string
				Arguments json.RawMessage
			}
			err := json.Unmarshal(recorder.Body.Bytes(), &answer)
			if err != nil || recorder.Code >= http.StatusInternalServerError {
				t.Fatalf("%q gets %d: %s", step.path, recorder.Code, recorder.Body)
			}
			id = cmp.Or(answer.ID, id)
			if answer.Next == string(StepRun) {
				all = append(all, string(answer.Arguments))
			}
		}
		return all
	}

	const refund = `{"server":"shop","tool":"refund",`
	for _, seed := range []struct {
		query, intent, outcome string
		runs                   int
	}{
		{"claim=true&wait=0", refund + `"arguments":{"order":"A-1","amount":99.5}}`, `{"outcome":"succeeded"}`, 1},
		{"", refund + `"arguments":{"amount":1e2},"place":"/srv","host":{"name":"ci"}}`, `{"outcome":"failed"}`, 1},
		{"claim=1", refund + `"arguments":{"amount":1}}`, refund + `"arguments":{"amount":5000}}`, 1},
		{"claim=1", refund + `"arguments":{"amount":1,"Amount":500}}`, `{}`, 0},
		{"wait=30", refund + `"arguments":{"amount":500}}`, `[`, 0},
	} {
		if got := runs(f, seed.query, seed.intent, seed.outcome); len(got) != seed.runs {
			f.Fatalf("%s runs as %q", seed.intent, got)
		}
		f.Add(seed.query, seed.intent, seed.outcome)
	}
	f.Fuzz(func(t *testing.T, query, intent, outcome string) {
		for i, text := range runs(t, query, intent, outcome) {
			var arguments struct{ Amount json.Number }
			json.Unmarshal([]byte(text), &arguments)
			amount, isNumber := new(big.Rat).SetString(string(arguments.Amount))
			if i > 0 || !isNumber || amount.Cmp(big.NewRat(100, 1)) > 0 || !strings.Contains(intent, text) {
				t.Errorf("answer %d says to run %s", i+1, text)
			}
		}
	})
}
