package manual

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// refundingModel speaks OpenAI's Responses API. It asks for three refunds at once, and then repeats what it was told of them.
func refundingModel(t *testing.T) *httptest.Server {
	type object = map[string]any
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Input []struct {
				Type   string
				Output json.RawMessage
			}
		}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil || r.URL.Path != "/responses" {
			t.Errorf("the model got a request for %s: %v", r.URL.Path, err)
		}
		var told []string
		for _, item := range request.Input {
			if item.Type == "function_call_output" {
				told = append(told, string(item.Output))
			}
		}
		text := object{"type": "output_text", "text": strings.Join(told, "\n"), "annotations": []any{}}
		output := []object{{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": []object{text}}}
		if told == nil {
			output = nil
			for i, amount := range []int{20, 250, 900} {
				output = append(output, object{"type": "function_call", "id": fmt.Sprint("fc_", i), "call_id": fmt.Sprint("call_", i), "status": "completed",
					"name": "refund", "arguments": fmt.Sprintf(`{"order":"A-%d","amount":%d}`, i, amount)})
			}
		}
		w.Header().Set("Content-Type", "application/json")
		json.NewEncoder(w).Encode(object{"id": "resp_1", "object": "response", "status": "completed", "output": output})
	}))
	t.Cleanup(server.Close)
	return server
}

func TestOpenAIAgentsExamplePausesAndResumes(t *testing.T) {
	t.Parallel()
	node := harness.Node(t, "node_modules")
	w := harness.New(t)
	if err := cmp.Or(os.CopyFS(w.Dir, os.DirFS("../../examples/openai-agents")), os.Symlink(node[1], filepath.Join(w.Dir, "node_modules"))); err != nil {
		t.Fatal(err)
	}
	w.Env = append(w.Env, "WRITEHOLD_TOKEN=token-of-support")
	w.TrustConfig(WithOwnKey(w.ReadFile(filepath.Join(w.Dir, "writehold.yaml"))))
	w.Env = append(w.Env, "WRITEHOLD_URL="+w.Serve().URL, "OPENAI_BASE_URL="+refundingModel(t).URL, "OPENAI_API_KEY=not-a-key", "WAIT_SECONDS=0")
	agent := func(prompt ...string) harness.Output {
		t.Helper()
		return w.Program("", append([]string{node[0], "agent.js"}, prompt...)...).Output().OK()
	}
	refunds, paused := filepath.Join(w.Dir, "refunds.jsonl"), filepath.Join(w.Dir, "paused.json")

	agent("Refund these orders.").Says("Paused")
	Want(t, "the number of refunds", strings.Count(w.ReadFile(refunds), "\n"), 1)
	var held []struct {
		ID    string
		Shown struct{ Amount int }
	}
	w.CLI("pending", "--json").JSON(&held)
	Want(t, "the number of held calls", len(held), 2)
	var approved string
	for _, c := range held {
		if c.Shown.Amount == 250 {
			approved = c.ID
			w.As("dana", "approve", c.ID).OK()
		} else {
			w.As("dana", "reject", c.ID, "--reason", "That order was never paid").OK()
		}
	}
	saved := w.ReadFile(paused)
	agent().Says("Refunded 20", "Refunded 250", "That order was never paid")
	w.WantState(approved, "succeeded")

	// The SDK alone would run the tool again for a copy of the saved run.
	w.WriteFile(paused, saved)
	agent().Says("has been made already")
	Want(t, "the number of refunds", strings.Count(w.ReadFile(refunds), "\n"), 2)
	harness.Contains(t, w.ReadFile(refunds), `{"order":"A-1","amount":250,"call":"`+approved+`"}`)
}
