package notify

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slack-go/slack"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/intent"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/evidence/evidencetest"
	"github.com/writehold/writehold/internal/testenv"
)

// agreeable stands in for Slack's API.
type agreeable struct{}

func (agreeable) Do(*http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	answer.WriteString(`{"ok":true}`)
	return answer.Result(), nil
}

// An event decides a call only if it is from an approver in our workspace, and has the call's own button or a reason.
func FuzzSlackEvents(f *testing.F) {
	const policy = "servers: {shop: {intents: true, tools: {refund: {class: act, show: [args.order]}}}}"
	w, g := evidencetest.Serve(f, policy, func(file *config.File) {
		file.Notify.Slack.Workspace = "TOURS"
		file.Approvers["lena"] = config.Approver{Key: file.Approvers["lena"].Key, Slack: "ULENA"}
	})
	n := &notifier{Options: Options{Approvals: w.Service}, store: w.Store}
	api := slack.New("", slack.OptionHTTPClient(agreeable{}))

	var held buttons // of the call that waits
	hold := func() {
		agent := intent.Local{Gate: g, From: evidencetest.NewAgent()}
		refund := intent.Intent{Server: "shop", Tool: "refund", Arguments: wire.Value(`{"order":"A-1"}`)}
		id := testenv.Must(agent.Submit(context.Background(), refund, intent.Options{})).ID
		held = n.buttonsFor(testenv.Must(approval.Open(w.Store.Reader, w.Snapshot(), testenv.Must(w.Store.Call(id)))))
	}
	// deliver returns the event as the library reads it, and the state in which it leaves the call.
	deliver := func(text string) (event slack.InteractionCallback, state call.State) {
		text = strings.NewReplacer("BUTTON", held.approve, "CALL", held.reject).Replace(text)
		if json.Unmarshal([]byte(text), &event) == nil {
			press{n, api, event, func(any) {}}.handle(context.Background())
		}
		state = testenv.Must(w.Store.Call(held.reject)).State
		if state != call.Pending {
			hold()
		}
		return event, state
	}
	hold()

	const lena = `{"team":{"id":"TOURS"},"user":{"id":"ULENA","team_id":"TOURS"},"channel":{"id":"C1"},`
	const presses = lena + `"type":"block_actions","trigger_id":"1.2","actions":[{"block_id":"b",`
	const approves = presses + `"action_id":"approve","value":"BUTTON"}]}`
	for _, seed := range []struct {
		event string
		want  call.State
	}{
		{approves, call.Approved},
		{strings.Replace(approves, "BUTTON", "CALL 00", 1), call.Pending},
		{strings.Replace(approves, `"team_id":"TOURS"`, `"team_id":"TTHEIRS"`, 1), call.Pending},
		{presses + `"action_id":"reject","value":"CALL"}]}`, call.Pending},
		{lena + `"type":"view_submission","view":{"callback_id":"reject","private_metadata":"CALL",` +
			`"state":{"values":{"reason":{"reason":{"type":"plain_text_input","value":"Too much"}}}}}}`, call.Rejected},
	} {
		if _, got := deliver(seed.event); got != seed.want {
			f.Fatalf("%s leaves the call %s", seed.event, got)
		}
		f.Add(seed.event)
	}
	f.Fuzz(func(t *testing.T, text string) {
		event, state := deliver(text)
		byLena := event.User.ID == "ULENA" && event.User.TeamID == "TOURS" && event.Team.ID == "TOURS"
		switch {
		case state == call.Pending:
		case state == call.Approved && byLena && strings.Contains(text, "BUTTON"):
		case state == call.Rejected && byLena && event.View.State.Values[inputReason][inputReason].Value != "":
		default:
			t.Errorf("the call is %s", state)
		}
	})
}
