package notify

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/store"
)

// The vector is the one that the Standard Webhooks libraries test with.
func TestSignature(t *testing.T) {
	key, _ := base64.StdEncoding.DecodeString("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
	if got := sign(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`)); got != "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=" {
		t.Error(got)
	}
}

func TestPlainValueIsInertAndMeansTheSame(t *testing.T) {
	pieces := []string{"<", ">", "!channel", "&", "lt;", "#60;", ":", "/", "www.", `\`, `"`, "\u202e", "\x1b", "\n", "\U000e0041", "é"}
	for seed := range 2000 {
		value := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Example(seed), "")
		encoded, _ := json.Marshal(value)
		shown := plain(string(encoded))
		var back string
		if err := json.Unmarshal([]byte(shown), &back); err != nil || back != value {
			t.Fatalf("%q is shown as %s", value, shown)
		}
		if strings.ContainsAny(shown, "<>") || strings.Contains(shown, "://") || strings.Contains(shown, "&lt;") || strings.ContainsFunc(shown, escape.Hidden) {
			t.Fatalf("%s is not inert", shown)
		}
	}
}

func TestCutSaysSoAndSplitsNoCharacter(t *testing.T) {
	for limit := 40; limit < 44; limit++ {
		if got := cut(strings.Repeat("€", 50), limit); len(got) > limit || !utf8.ValidString(got) || !strings.HasSuffix(got, "(cut short)") {
			t.Errorf("limit %d: %q", limit, got)
		}
	}
}

func TestDesktopTextIsNeverScriptOrOption(t *testing.T) {
	const title, body = `-e "; evil()`, `$(evil) <i>\074`
	for system, want := range map[string][]string{
		"linux":   {title, `$(evil) &lt;i&gt;\\074`},
		"darwin":  {title, body},
		"windows": {"WRITEHOLD_TITLE=" + title, "WRITEHOLD_BODY=" + body},
	} {
		script, text := (&desktop{system: system}).invocation(title, body)
		if end := slices.Index(script, "--"); end >= 0 {
			script, text = script[:end], script[end+1:]
		}
		if !slices.Equal(text, want) || strings.Contains(strings.Join(script, " "), "evil") {
			t.Errorf("%s runs %q with %q", system, script, text)
		}
	}
}

func TestPlan(t *testing.T) {
	now := time.Now()
	channels := map[string]config.Channel{"a": {}, "boss": {Escalate: config.Duration(10 * time.Minute)}}
	for _, c := range []struct {
		settings config.Notify
		event    string
		life     time.Duration
		served   bool
		want     string
	}{
		{config.Notify{}, store.NoticeWaiting, time.Hour, false, "desktop call.reminder 30m0s, desktop call.waiting 0s"},
		{config.Notify{}, store.NoticeWaiting, time.Hour, true, ""},
		{config.Notify{Desktop: new(false)}, store.NoticeWaiting, time.Hour, false, ""},
		{config.Notify{Desktop: new(true), Remind: new(config.Duration(0))}, store.NoticeWaiting, time.Hour, true, "desktop call.waiting 0s"},
		{config.Notify{Channels: channels}, store.NoticeWaiting, time.Hour, true, "a call.reminder 30m0s, a call.waiting 0s, boss call.escalated 50m0s"},
		{config.Notify{Channels: channels, Remind: new(config.Duration(time.Hour))}, store.NoticeWaiting, time.Minute, true, "a call.waiting 0s, boss call.escalated 0s"},
		{config.Notify{Channels: channels}, store.NoticeUncertain, 0, true, "a call.uncertain 0s"},
	} {
		var got []string
		notice := store.Notice{Event: c.event, Due: now, Expires: now.Add(store.NoticeLife)}
		for _, n := range plan(c.settings, notice, &call.Call{Served: c.served, ExpiresAt: now.Add(c.life)}) {
			got = append(got, fmt.Sprintf("%s %s %s", n.Channel, n.Event, n.Due.Sub(now)))
		}
		slices.Sort(got)
		if strings.Join(got, ", ") != c.want {
			t.Errorf("got %q, want %s", got, c.want)
		}
	}
}

func TestNtfyTokenIsNotSentInTheClear(t *testing.T) {
	t.Setenv("TOKEN", "tk_x")
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // so that nothing leaves even if the guard is broken
	_, err := ntfy{Ntfy: "http://ntfy.invalid/topic", Token: "${env:TOKEN}"}.send(ctx, testMessage(""))
	if err == nil || !strings.Contains(err.Error(), "in the clear") {
		t.Error(err)
	}
}
