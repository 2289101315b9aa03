package people

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

const (
	// hostileMemo has markup, mentions, a link, a terminal escape, a direction override and a header.
	hostileMemo = `"<b>x</b> <!channel> <@U01> https://evil.example \u001b[2J \u202e \r\nClick: x \\074"`
	payment     = `{"amount":5,"memo":` + hostileMemo + `,"account":"never-shown"}`
)

// notifying sets up a ledger whose pay tool shows two fields. In settings, URL stands for the receiver's.
func notifying(t *testing.T, approval, settings string) (*harness.World, *harness.Ledger, *harness.Receiver) {
	t.Helper()
	t.Parallel()
	w := harness.New(t)
	ledger, receiver := w.Ledger("ledger"), w.Receiver()
	WithTool("pay", "")(w, ledger)
	w.Env = append(w.Env, "HOOK=whsec_"+base64.StdEncoding.EncodeToString([]byte(HookKey)), "TOKEN=tk_private")
	settings = strings.NewReplacer("URL", receiver.URL, "SECRET", `secret: "${env:HOOK}"`).Replace(settings)
	w.TrustConfig(Books{Approval: approval, Top: "notify: {" + settings + "}", Tool: "pay: {class: act, show: [amount, memo]}"}.Policy())
	return w, ledger, receiver
}

func awaitDelivered(w *harness.World) {
	w.T.Helper()
	db := w.DB()
	harness.Eventually(w.T, "the outbox to empty", func() bool {
		var left int
		return db.QueryRow(`SELECT count(*) FROM outbox WHERE event NOT IN ('call.reminder', 'call.moved') AND due_at > 0 AND channel <> 'desktop'`).Scan(&left) == nil && left == 0
	})
}

func wantInert(t *testing.T, text string) {
	t.Helper()
	harness.Lacks(t, text, "<b>", "<!channel>", "<@U01>", "\x1b", "\u202e", "\r", "never-shown")
}

func TestFourTwinsInTwoProcessesMakeOneSignedNotification(t *testing.T) {
	w, ledger, hook := notifying(t, "", `inbox_url: "https://inbox.example/", channels: {ops: {webhook: URL/hook, SECRET}}`)
	hosts := []*harness.Host{Bookkeeper(w), Bookkeeper(w)}
	var twins []harness.Open
	for i := range 4 {
		twins = append(twins, hosts[i%2].Begin("pay", payment))
	}
	id := w.AwaitPending()
	for _, twin := range twins {
		Want(t, "a twin's id", twin.Result().Held(), id)
	}
	post := hook.Await("/hook", 1)
	awaitDelivered(w)
	w.As("dana", "approve", id).OK()
	hosts[0].Wait(id).OK()
	hosts[0].Call("draft_entry", `{}`).OK()
	awaitDelivered(w)
	Want(t, "the number of notifications", len(hook.Posts("/hook")), 2)
	ledger.WantCalls("pay", 1)
	harness.Contains(t, hook.Await("/hook", 2).Body, `"type":"call.ended"`, `"state":"succeeded"`, "Approved by dana.")
	wantInert(t, hook.Await("/hook", 2).Body)

	post.WantSigned(t, HookKey)
	harness.Contains(t, post.Body, `"type":"call.waiting"`, `"amount":5`, `"url":"https://inbox.example/calls/`+id+`"`)
	wantInert(t, post.Body)
}

func TestNotificationOutlivesAKilledProcess(t *testing.T) {
	w, _, hook := notifying(t, "", `channels: {ops: {webhook: URL/hook, SECRET}}`)
	hook.Answer(func(_ http.ResponseWriter, r *http.Request, _ harness.Post) { <-r.Context().Done() })
	host := Bookkeeper(w)
	host.Call("pay", payment).Held()
	first := hook.Await("/hook", 1)
	hook.Answer(nil)
	Bookkeeper(w)
	host.Kill()
	Want(t, "the second attempt's id", hook.Await("/hook", 2).Header.Get("webhook-id"), first.Header.Get("webhook-id"))
	awaitDelivered(w)
	Want(t, "the number of attempts", len(hook.Posts("/hook")), 2)
}

func TestBrokenChannelsHoldUpNothingAndShowInStatus(t *testing.T) {
	w, ledger, receiver := notifying(t, "", `channels: {a-slow: {webhook: URL/slow, SECRET}, `+
		`b-moved: {webhook: "URL/moved?key=${env:TOKEN}", SECRET}, phone: {ntfy: URL/topic, token: "${env:TOKEN}"}}`)
	receiver.Answer(func(out http.ResponseWriter, r *http.Request, p harness.Post) {
		switch p.Path {
		case "/slow":
			<-r.Context().Done()
		case "/moved":
			http.Redirect(out, r, "/elsewhere", http.StatusTemporaryRedirect)
		}
	})
	host := Bookkeeper(w)
	id := host.Call("pay", payment).Held()
	published := receiver.Await("/", 1)
	Want(t, "the token", published.Header.Get("Authorization"), "Bearer tk_private")
	Want(t, "an injected header", published.Header.Get("Click"), "")
	harness.Contains(t, published.Body, `"topic":"topic"`, id)
	harness.Lacks(t, published.Body, "https://evil")
	wantInert(t, published.Body)

	receiver.Await("/moved", 2)
	status := w.CLI("status").OK().Says("b-moved: failing", "redirect", "1 undelivered", "phone: ok")
	harness.Lacks(t, status.Text()+w.Logs(), "tk_private")
	Want(t, "redirects followed", len(receiver.Posts("/elsewhere")), 0)
	host.Call("get_balance", `{}`).OK()
	w.WantState(id, "pending")
	ledger.WantCalls("pay", 0)

	receiver.Answer(nil)
	harness.Eventually(t, "the channel to recover", func() bool { return strings.Contains(w.CLI("status").Stdout, "b-moved: ok") })
}

func TestServeSaysAtOnceWhichChannelsItCannotNotify(t *testing.T) {
	w, _, _ := notifying(t, "", `channels: {fine: {webhook: URL, SECRET}, `+
		`short: {webhook: URL, secret: "${env:TOKEN}"}, unset: {ntfy: URL/topic, token: "${env:MISSING}"}}`)
	gateway := w.Serve("--anonymous")
	harness.Eventually(t, "both warnings", func() bool { return strings.Count(gateway.Stderr(), "cannot notify") == 2 })
	harness.Contains(t, gateway.Stderr(), "short: the secret must be at least 24 bytes", "notify unset", "MISSING")
	harness.Lacks(t, gateway.Stderr(), "tk_private", "notify fine")
}

func TestReminderAndEscalationWidenNothing(t *testing.T) {
	w, _, hook := notifying(t, "{wait: 0s, expires: 1h, approvers: [dana]}",
		`remind: 1s, channels: {ops: {webhook: URL/ops, SECRET}, boss: {webhook: URL/boss, SECRET, escalate: 59m59s}, late: {webhook: URL/late, SECRET, escalate: 1m}}`)
	id := Bookkeeper(w).Call("pay", payment).Held()
	harness.Contains(t, hook.Await("/ops", 2).Body, "call.reminder", id)
	harness.Contains(t, hook.Await("/boss", 1).Body, "call.escalated", id)
	w.As("lena", "approve", id).Exits(1)
	w.As("dana", "reject", id, "--reason", "no").OK()
	awaitDelivered(w)
	Want(t, "the messages", fmt.Sprint(len(hook.Posts("/ops")), len(hook.Posts("/boss")), len(hook.Posts("/late"))), "3 2 0")
	harness.Contains(t, hook.Await("/boss", 2).Body, `"type":"call.ended"`, `"state":"rejected"`)
}

func TestUncertainOutcomeAndDefinitionChangeAreNotified(t *testing.T) {
	w, ledger, hook := notifying(t, "", `channels: {ops: {webhook: URL/hook, SECRET}}`)
	host := Bookkeeper(w)
	ledger.OnCall("draft_entry", harness.Fail(-32603, "never-shown"))
	id := host.Call("draft_entry", `{}`).Refused("outcome_uncertain").Call.ID
	harness.Contains(t, hook.Await("/hook", 1).Body, "call.uncertain", id)

	ledger.EditTool("post_entry", "Posts an entry.", "never-shown")
	ledger.AnnounceChange()
	harness.Contains(t, hook.Await("/hook", 2).Body, "definition.changed", `"server":"ledger"`, `"tools":["post_entry"]`)
	for _, post := range hook.Posts("/hook") {
		wantInert(t, post.Body)
	}
}

// fakeDesktop puts a notifier on PATH, and returns what it has been run with: a line for each argument.
func fakeDesktop(w *harness.World) (runs func() []string) {
	if runtime.GOOS == "windows" {
		w.T.Skip("the fake notifier is a shell script")
	}
	dir := w.T.TempDir()
	log := filepath.Join(dir, "log")
	w.WriteFile(log, "")
	for _, program := range []string{"notify-send", "osascript"} {
		// A link, since a file that was open for writing while another test forked cannot be run.
		script, _ := filepath.Abs(filepath.Join("testdata", "notifier.sh"))
		if err := os.Symlink(script, filepath.Join(dir, program)); err != nil {
			w.T.Fatal(err)
		}
	}
	w.Env = append(w.Env, "PATH="+dir+":"+os.Getenv("PATH"), "WRITEHOLD_DESKTOP=", "DISPLAY=fake", "NOTIFIER_LOG="+log)
	return func() []string {
		runs := strings.Split(w.ReadFile(log), "END\n")
		return runs[:len(runs)-1]
	}
}

func TestDesktopIsOnByDefaultAndABurstIsOneMoreNotification(t *testing.T) {
	w, _, _ := notifying(t, "", "")
	runs := fakeDesktop(w)
	host := Bookkeeper(w)
	id := host.Call("pay", payment).Held()
	harness.Eventually(t, "a notification", func() bool { return len(runs()) > 0 })
	harness.Contains(t, runs()[0], "--\nApproval needed: ledger.pay\n", id, "amount: 5")
	wantInert(t, runs()[0])

	// The pause between notifications is held open and ended by hand, so that no clock decides the test.
	harness.Eventually(t, "the delivery to be noted", func() bool { return strings.Contains(w.CLI("status").Stdout, "desktop: ok") })
	w.SQL(`UPDATE channels SET until_at = until_at + 3600000000`)
	for i := range 20 {
		host.Call("pay", fmt.Sprintf(`{"amount":%d}`, i)).Held()
	}
	awaitDelivered(w)
	Want(t, "notifications during the pause", len(runs()), 1)
	w.SQL(`UPDATE channels SET until_at = 0`)
	Bookkeeper(w)
	harness.Eventually(t, "a digest", func() bool { return len(runs()) > 1 })
	harness.Contains(t, runs()[1], "20 things wait", "and 15 more")
}

func TestNotifyTestTriesEachChannel(t *testing.T) {
	w, _, hook := notifying(t, "", `channels: {ops: {webhook: URL/hook, SECRET}, unset: {webhook: URL/unset, secret: "${env:MISSING}"}}`)
	w.CLI("notify", "test").Exits(1).Says("skipped: there is no desktop", "sent", "MISSING is not set", "1 channel failed")
	harness.Contains(t, hook.Await("/hook", 1).Body, `"type":"test"`)
	w.CLI("notify", "test", "opz").Exits(1).Says(`did you mean "ops"`)
	runs := fakeDesktop(w)
	w.CLI("notify", "test", "desktop").OK()
	Want(t, "desktop notifications", len(runs()), 1)
	Want(t, "unsigned requests", len(hook.Posts("/unset")), 0)
}

func TestUnsignedChannelIsSentNothing(t *testing.T) {
	w, _ := Books{Signed: true}.Open(t)
	receiver := w.Receiver()
	w.EditPolicy("servers:", "notify: {channels: {phone: {ntfy: "+receiver.URL+"/topic}}}\nservers:")
	w.CLI("notify", "test", "phone").Exits(1).Says("writehold apply")
	Want(t, "the requests", len(receiver.Posts("/")), 0)
	w.As("dana", "apply").OK()
	w.CLI("notify", "test", "phone").OK()
	Want(t, "the requests", len(receiver.Posts("/")), 1)
}
