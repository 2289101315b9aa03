package sites

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// lastCall returns the record of the latest call to one of the tools that has succeeded.
func lastCall(w *harness.World, tools ...string) harness.Record {
	w.T.Helper()
	records := w.RecordsWhere(func(r harness.Record) bool {
		return r.Event == "succeeded" && slices.Contains(tools, r.Tool)
	})
	if records == nil {
		w.T.Fatalf("no %v has succeeded", tools)
	}
	return records[len(records)-1]
}

// undoOnTheWeb starts `inbox --web`, and presses a call's Undo. It returns the page, and where the button leads.
func undoOnTheWeb(w *harness.World, id string) (page, next string) {
	w.T.Helper()
	term := w.Terminal("inbox", "--web", "--no-browser", "--key", w.Key("dana"))
	invitation := regexp.MustCompile(`(?s)(http://localhost:\S+).*Code: (\S{9})`)
	harness.Eventually(w.T, "an address and a code", func() bool { return invitation.MatchString(term.Stderr()) })
	found := invitation.FindStringSubmatch(term.Stderr())
	var token string
	do := func(method, path, form string) string {
		request := testenv.Must(http.NewRequest(method, found[1]+path, strings.NewReader(form)))
		request.Header = http.Header{
			"Origin": {found[1]}, "Authorization": {"Bearer " + token},
			"Content-Type": {"application/x-www-form-urlencoded"},
		}
		response := testenv.Must(http.DefaultClient.Do(request))
		defer response.Body.Close()
		return string(testenv.Must(io.ReadAll(response.Body)))
	}
	token = strings.Trim(do("POST", "/api/sign-in", "code="+found[2]), "\"\n")
	page = do("GET", "/ui/undo/call/"+id, "")
	_, stamp, _ := strings.Cut(page, `name="stamp" value="`)
	stamp, _, _ = strings.Cut(stamp, `"`)
	return page, harness.TextAt(do("POST", "/api/undo", "call="+id+"&stamp="+stamp), "next")
}

func TestWebInboxWithoutTrustConfigLeavesAnUndoToTheGateway(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	w.WritePolicy(People + `
		servers:
		  ledger:
		    {{launch "ledger"}}
		    tools: {post_entry: {class: act, undo: {tool: press_key}}, press_key: act}
		rules: [{name: entries, allow: ledger.post_entry}]`)
	w.Run("ledger", "--trust-config").Call("post_entry", Entry).OK()
	_, next := undoOnTheWeb(w, lastCall(w, "post_entry").CallID)
	w.As("dana", "approve", strings.TrimPrefix(next, "/calls/")).OK()
	ledger.AwaitCalls("press_key", 1)
}
