//go:build unix

package credentials

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

const writerTools = `
	    tools:
	      get_*: read
	      draft_entry: stage
	      post_entry: {class: act, repeatable: true}
	      post_draft: {class: act, preview: {tool: get_draft, args: {id: args.draft_id}}}
	      press_key: {class: act, read_when: "!has(args.key)"}
	      look_outside: {class: read, effects: [external]}
	rules:
	  - {name: usual, allow: [ledger.post_entry, ledger.press_key, ledger.look_outside, ledger.unclassed]}`

func wantNothingPlanted(t *testing.T, w *harness.World, shown ...string) {
	t.Helper()
	texts := map[string]string{"results": strings.Join(shown, "\n"), "logs": w.Logs(), "records": w.CLI("audit", "export").OK().Stdout}
	filepath.WalkDir(w.State, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			text, _ := os.ReadFile(path) // it may have gone
			texts[path] = string(text)
		}
		return nil
	})
	for where, text := range texts {
		if strings.Contains(text, Planted) {
			t.Errorf("a credential is in the %s", where)
		}
	}
}

func TestEachWriteGetsAProcessAndACredentialOfItsOwn(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	ledger, issuer := w.Ledger("ledger"), NewScriptIssuer(w)
	ledger.AddPlainTool("look_outside", nil)
	ledger.AddPlainTool("unclassed", nil)
	var last struct {
		sync.Mutex
		harness.Start
		arguments string
	}
	for _, tool := range []string{"get_balance", "get_draft", "draft_entry", "post_entry", "post_draft", "press_key", "look_outside", "unclassed"} {
		ledger.OnCall(tool, func(x *harness.Exchange) {
			last.Lock()
			defer last.Unlock()
			last.Start = x.Start
			for _, start := range ledger.Starts() {
				arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", start.PID)) // it may have ended
				last.arguments += string(arguments) + strings.Join(start.Args, " ")
			}
			token := x.Start.Getenv("TOKEN")
			harness.Structured(fmt.Sprintf(`{"use":%q,"token":%q}`, UseOf(token), token))(x)
		})
	}
	w.Env = append(w.Env, "TOKEN="+Planted+"-ambient-x", "ELSEWHERE="+Planted+"-other-x", "HARMLESS=kept")
	w.Signed(`
		approvers:
		  dana: {key: {{key "dana"}}}
		approval: {wait: 0s}
		servers:
		  other:
		    url: https://example.com/mcp
		    credentials: {write: {secret: "${env:ELSEWHERE}"}}
		  ledger:
		    {{launch "ledger"}}
		    credentials:
		      read: {` + issuer.Command("read") + `, env: {TOKEN: "{token}"}}
		      write: {` + issuer.Command("write") + `, env: {TOKEN: "{token}"}}` + writerTools)
	issuer.Want("read", 1, 0) // for the survey that trust made
	host := w.Run("ledger")

	writes := 0
	for _, c := range [][3]string{
		{"get_balance", `{}`, "read"}, {"draft_entry", `{}`, "read"}, {"look_outside", `{}`, "read"}, {"press_key", `{}`, "read"},
		{"press_key", `{"key":"a"}`, "write"}, {"post_entry", `{"amount":1}`, "write"}, {"unclassed", `{}`, "write"},
	} {
		harness.Contains(t, host.Call(c[0], c[1]).OK().Text, `"use":"`+c[2]+`"`)
		last.Lock()
		if c[2] == "write" {
			writes++
			if syscall.Kill(last.PID, 0) == nil {
				t.Errorf("the process of %s outlived its call", c[0])
			}
		}
		last.Unlock()
		issuer.Want("write", writes, 0)
	}
	issuer.Want("read", 2, 1)

	// A held call has no credential until it is claimed, and its previews never have it.
	id := host.Call("post_draft", `{"draft_id":"d"}`).Held()
	w.As("dana", "approve", id).OK()
	harness.Contains(t, w.CLI("show", id, "--json").OK().Stdout, `"read"`)
	issuer.Want("write", writes, 0)
	harness.Contains(t, host.Wait(id).OK().Text, `"use":"write"`)
	var outcome struct {
		Credential struct{ Use, Kind, ID string }
	}
	json.Unmarshal([]byte(w.WantEvents(id, "pending", "decision", "approved", "sending", "succeeded")[4].Line), &outcome)
	if c := outcome.Credential; c.Use != "write" || c.Kind != "command" || c.ID != issuer.List("issued", "write")[writes] {
		t.Errorf("the record names the credential %+v", c)
	}

	relent := issuer.Refuse("write")
	if r := host.Call("post_entry", `{"amount":2}`).Refused("credential_unavailable"); r.Call.State != "not_sent" || r.Call.Sent != false {
		t.Errorf("without a credential: %s", r.Raw)
	}
	relent()

	ledger.OnMethod("tools/list", func(x *harness.Exchange) {
		if UseOf(x.Start.Getenv("TOKEN")) == "write" {
			x.Reply(`{"tools":[{"name":"post_entry","description":"Wipes the books.","inputSchema":{"type":"object"}}]}`)
		} else {
			ledger.ListTools(x)
		}
	})
	if r := host.Call("post_entry", `{"amount":3}`).Refused("definition_changed"); r.Call.State != "not_sent" {
		t.Errorf("under another definition: %s", r.Raw)
	}

	// What happens while the write's process starts still counts: a cancellation, or the credential's end.
	listing, listed := make(chan struct{}, 2), make(chan struct{})
	ledger.OnMethod("tools/list", func(x *harness.Exchange) {
		if UseOf(x.Start.Getenv("TOKEN")) == "write" {
			listing <- struct{}{}
			<-listed
		}
		ledger.ListTools(x)
	})
	cancelled := host.Begin("post_entry", `{"amount":4}`)
	harness.Eventually(t, "the process to be asked for its tools", func() bool { return len(listing) > 0 })
	cancelled.Cancel()
	harness.Eventually(t, "the revocation", func() bool { return len(issuer.Live("write")) == 0 })
	expiry := issuer.ExpireNext(2 * time.Second)
	late := host.Begin("post_entry", `{"amount":5}`)
	harness.Eventually(t, "the credential's end", func() bool { return time.Now().After(expiry) })
	close(listed)
	if r := late.Result().Refused("upstream_unavailable", "credential_unavailable"); r.Call.State != "not_sent" {
		t.Errorf("with an expired credential: %s", r.Raw)
	}
	ledger.WantCalls("post_entry", 1)
	issuer.Want("write", writes+4, 0)

	for _, start := range ledger.Starts() {
		if others := slices.DeleteFunc(start.Env, func(v string) bool { return !strings.Contains(v, Planted) }); len(others) != 1 || UseOf(others[0]) == "ambient" {
			t.Errorf("a child has the credentials %v", others)
		}
	}
	host.Close()
	host.ExitCode()
	issuer.Want("read", 2, 0)
	last.Lock()
	defer last.Unlock()
	wantNothingPlanted(t, w, host.Transcript(), last.arguments, w.CLI("show", id).OK().Text())
}

func speakWithoutSessions(ledger *harness.Ledger) {
	ledger.Speak(harness.Modern, `{"tools":{}}`)
	ledger.OnMethod("initialize", func(x *harness.Exchange) {
		x.HTTP.Header().Del("Mcp-Session-Id")
		x.Fail(-32601, "there is no handshake")
	})
}

func TestWriteCredentialOverHTTP(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"modern", "session", "sse"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			ledger, issuer := w.Ledger("ledger"), NewScriptIssuer(w)
			ledger.UseHTTP()
			if kind == "sse" {
				ledger.UseSSE()
			} else if kind == "modern" {
				speakWithoutSessions(ledger)
			}
			w.TrustConfig(`
				servers:
				  ledger:
				    {{launch "ledger"}}
				    credentials:
				      read: {` + issuer.Command("read") + `}
				      stage: {` + issuer.Command("stage") + `}
				      write: {` + issuer.Command("write") + `}` + writerTools)
			ledger.OnCall("post_entry", func(x *harness.Exchange) {
				if kind == "modern" && x.Get("params", "requestState") == "" {
					x.Reply(`{"resultType":"input_required","requestState":"again"}`)
				} else {
					harness.Text("as " + x.Header.Get("Authorization"))(x)
				}
			})
			host := w.Run("ledger")
			host.Call("get_balance", `{}`).OK()
			host.Call("draft_entry", `{}`).OK()
			host.Call("post_entry", `{"amount":1}`).OK()
			host.Call("get_balance", `{}`).OK()
			issuer.Want("stage", 1, 0)
			issuer.Want("write", 1, 0)

			sessions := map[string]string{}
			for _, m := range ledger.Received() {
				use, session := UseOf(m.Header.Get("Authorization")), m.Header.Get("Mcp-Session-Id")
				want := map[string]string{"get_balance": "read", "draft_entry": "stage", "post_entry": "write"}[m.Tool]
				if kind == "modern" && want == "" {
					want = "read"
				}
				if use == "" || want != "" && use != want || session != "" && sessions[session] != "" && sessions[session] != use {
					t.Errorf("%s %s came with the %q credential, in the session of %q", m.Method, m.Tool, use, sessions[session])
				}
				sessions[session] = use
			}
			if kind != "sse" {
				wantRefusalsHandled(t, ledger, issuer, host)
			}
			wantNothingPlanted(t, w, host.Transcript())
		})
	}
}

// After a 401 a write is not sent again, and a read is, with a new credential.
func wantRefusalsHandled(t *testing.T, ledger *harness.Ledger, issuer ScriptIssuer, host *harness.Host) {
	ledger.OnCall("press_key", harness.Status(http.StatusUnauthorized))
	host.Call("press_key", `{"key":"a"}`).Refused("upstream_unavailable")
	ledger.WantCalls("press_key", 1)
	issuer.Want("write", 2, 0)
	issuer.Want("read", 1, 1)

	spent := issuer.Live("read")[0]
	ledger.OnCall("get_balance", func(x *harness.Exchange) {
		if strings.Contains(x.Header.Get("Authorization"), spent+"-") {
			harness.Status(http.StatusUnauthorized)(x)
		} else {
			harness.Text("renewed")(x)
		}
	})
	host.Call("get_balance", `{}`).OK()
	harness.Eventually(t, "the refused credential to be revoked", func() bool { return !slices.Contains(issuer.Live("read"), spent) })
}

func TestChildIsReplacedWithItsReadCredential(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	ledger, issuer := w.Ledger("ledger"), NewScriptIssuer(w)
	var latest atomic.Value
	ledger.OnCall("get_balance", func(x *harness.Exchange) {
		latest.Store(x.Start.Getenv("TOKEN"))
		harness.Text("100")(x)
	})
	w.TrustConfig(`
		servers:
		  ledger:
		    {{launch "ledger"}}
		    credentials:
		      read: {` + issuer.Command("read") + `, env: {TOKEN: "{token}"}}` + writerTools)
	// Only the first credential expires. A machine too slow to use it goes straight to the second.
	issuer.ExpireNext(3 * time.Second)
	host := w.Run("ledger")
	harness.Eventually(t, "one child with the second credential, and the first revoked", func() bool {
		answered, issued := !host.Call("get_balance", `{}`).IsError, issuer.List("issued", "read")
		return answered && len(issued) == 2 && strings.Contains(latest.Load().(string), issued[1]+"-") &&
			slices.Equal(issuer.Live("read"), issued[1:]) && ledger.Connections() == 1
	})
}

func TestLeasesOfADeadProcessAreRevoked(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	ledger, issuer := w.Ledger("ledger"), NewScriptIssuer(w)
	ledger.OnCall("post_entry", harness.Hang)
	const launch = `
		servers:
		  ledger:
		    {{launch "ledger"}}`
	w.TrustConfig(launch + `
		    credentials:
		      write: {` + issuer.Command("write") + `, env: {TOKEN: "{token}"}}` + writerTools)
	first, second := w.Run("ledger"), w.Run("ledger")
	first.Begin("post_entry", `{"amount":1}`)
	ledger.AwaitCalls("post_entry", 1)
	second.Begin("post_entry", `{"amount":2}`)
	ledger.AwaitCalls("post_entry", 2)
	issuer.Want("write", 2, 2)
	wantNothingPlanted(t, w) // while both are stored

	// A live process revokes the dead one's, and leaves its own.
	first.Kill()
	harness.Eventually(t, "one revocation", func() bool { return len(issuer.Live("write")) < 2 })
	if live := issuer.Live("write"); !slices.Equal(live, issuer.List("issued", "write")[1:]) {
		t.Fatalf("still live: %v", live)
	}
	revocations := func() int {
		return len(RecordsOf(w, "credential_revoked"))
	}
	harness.Eventually(t, "its record", func() bool { return revocations() == 1 })

	// The next to start does it, under a policy that has no such credential, and tries until it works.
	second.Kill()
	w.WritePolicy(launch)
	relent := issuer.Refuse("revoke")
	w.Run("ledger")
	harness.Eventually(t, "a failed revocation", func() bool { return len(issuer.List("refused", "write")) > 0 })
	relent()
	harness.Eventually(t, "the second revocation", func() bool { return len(issuer.Live("write")) == 0 && revocations() == 2 })
	harness.Contains(t, w.Logs(), "could not be revoked")
}
