//go:build compat

package compat

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/compat/realhost"
	"github.com/writehold/writehold/e2e/harness"
)

const defaultWait = 45 * time.Second

var longWait = flag.Duration("wait", defaultWait, "the approval.wait of the long hold, up to 170s")

func TestMain(m *testing.M) {
	realhost.Isolate(append(realhost.All, realhost.Copilot)...)
	harness.Main(m)
}

// quirks are the ways in which hosts differ, as docs/reference/hosts.md states them.
var quirks = map[*realhost.Host]struct {
	ids      map[string]string // that reach trace, by command
	unlisted string            // what becomes of writehold_wait when no rule allows it
}{
	realhost.ClaudeCode: {map[string]string{"run": "conversation, call", "serve": "call"}, "refused"},
	realhost.Codex:      {map[string]string{"run": "conversation, call", "serve": "conversation, call"}, "runs"},
	realhost.GeminiCLI:  {map[string]string{"run": "none", "serve": "none"}, "hidden"},
	realhost.Opencode:   {map[string]string{"run": "none", "serve": "none"}, "host exits"},
}

func TestHosts(t *testing.T) {
	var results table
	t.Cleanup(func() { fmt.Print(&results) })
	for _, host := range realhost.All {
		for _, command := range []string{"run", "serve"} {
			row := results.add(host, command)
			check := func(name string, script func(*testing.T, *result)) {
				t.Run(host.Name+"/"+command+"/"+name, func(t *testing.T) {
					t.Parallel()
					script(t, row)
				})
			}
			check("long hold", longHold)
			check("approve and reject", approveAndReject)
			check("merged", merged)
			check("wait unlisted", waitUnlisted)
		}
	}
}

func approveAndReject(t *testing.T, r *result) {
	b := r.open(t, setup{wait: shortWait})

	b.read()
	r.read = passed(t)

	id, modelID := b.hold(entry)
	harness.Contains(t, b.wait(id).Text, "approval_pending") // too early
	b.ledger.WantCalls("post_entry", 0)
	r.held = passed(t)

	b.approveAndCollect(id)
	r.collected = passed(t)

	const reason = "That invoice was paid in March"
	second, _ := b.hold(`{"amount":9000}`)
	b.As("dana", "reject", second, "--reason", reason).OK()
	harness.Contains(t, b.wait(second).Text, "rejected", reason)
	b.model.Finish()
	b.ledger.WantCalls("post_entry", 1)
	b.ledger.WantCalls(waitTool, 0)
	b.CLI("audit", "verify").OK()
	r.rejected = passed(t)

	r.ids = tracedIDs(b, id, modelID)
	if want := quirks[r.host].ids[r.command]; r.ids != want {
		t.Errorf("trace has the ids %q, want %q", r.ids, want)
	}
}

// tracedIDs names the host's ids that trace shows for a call.
func tracedIDs(b books, id, modelID string) string {
	var records []struct {
		Host struct {
			Conversation string `json:"conversation_id"`
			Call         string `json:"call_id"`
		}
	}
	b.CLI("trace", id, "--json").JSON(&records)
	host := records[0].Host
	b.CLI("trace", id).OK().Says(host.Conversation, host.Call)
	var ids []string
	if host.Conversation != "" {
		ids = append(ids, "conversation")
	}
	if host.Call == modelID {
		ids = append(ids, "call")
	}
	if ids == nil {
		return "none"
	}
	return strings.Join(ids, ", ")
}

func longHold(t *testing.T, r *result) {
	var s setup
	if *longWait != defaultWait {
		s.wait = fmt.Sprintf("approval: {wait: %v}", *longWait)
	}
	b := r.open(t, s)
	began := time.Now()
	id, _ := b.hold(entry)
	if held := time.Since(began); held < *longWait {
		t.Errorf("the call was held for %v only", held)
	}
	b.approveAndCollect(id)
	b.model.Finish()
	r.longHold = passed(t)
}

// merged uses the endpoint for all servers. There writehold is itself the server,
// and a host may speak its newest revision although the ledger does not.
func merged(t *testing.T, r *result) {
	b := r.open(t, setup{wait: shortWait, merged: true})
	b.read()
	id, _ := b.hold(entry)
	b.approveAndCollect(id)
	b.model.Finish()
	r.merged = passed(t)
}

// waitUnlisted gives the host rules for the server's tools and none for writehold's.
func waitUnlisted(t *testing.T, r *result) {
	b := r.open(t, setup{wait: shortWait, waitUnlisted: true})
	id, _ := b.hold(entry)
	b.As("dana", "approve", id).OK()
	sent := 0
	r.unlisted = "hidden"
	if b.model.Offers("ledger", waitTool) {
		switch result := b.wait(id); {
		case result.Exited:
			r.unlisted = "host exits"
		case strings.Contains(result.Text, "posted 1"):
			r.unlisted, sent = "runs", 1
		case strings.Contains(result.Text, "permission"):
			r.unlisted = "refused"
		default:
			r.unlisted = result.Text
		}
	}
	b.ledger.WantCalls("post_entry", sent)
	if want := quirks[r.host].unlisted; r.unlisted != want {
		t.Errorf("%s is %q, want %q", waitTool, r.unlisted, want)
	}
}
