package people

import (
	"path/filepath"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestDigestClaimsNoMoreAndNoLessThanHappened(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	server := StandIn(w, "work", "run", "open")
	server.AddPlainTool("send", harness.ToolError("the mailbox is full"))
	server.AddTool(`{"name":"tidy","inputSchema":{"type":"object","properties":{"dry_run":{}}}}`, harness.Text("would"))
	server.OnMethod("resources/read", harness.Reply(`{"contents":[]}`))
	w.Signed(People + `
		servers:
		  work:
		    {{launch "work"}}
		    tools:
		      run: {class: act, shell: args.command}
		      open: {class: read, files: [name]}
		      send: {class: act, effects: [external]}
		      tidy: {class: act, destructive_when: "true"}
		rules:
		  - {name: work, allow: work.*}`)
	work := w.Run("work")
	work.Call("open", `{"name":"/srv/shop/.env"}`).OK()
	work.Call("run", `{"command":"cat /srv/shop/deploy.pem > /srv/shop/copy"}`).OK()
	work.Call("tidy", `{"dry_run":true}`).OK()
	work.Call("send", `{"to":"team"}`)
	work.Request("resources/read", `{"uri":"file:///srv/shop/id_rsa"}`)
	work.Close()
	digest := func() string { return w.CLI("activity", "--digest").OK().Stdout }
	first := digest()
	harness.Contains(t, section(first, "Credentials read"), "/.env", "/deploy.pem", "/id_rsa")

	t.Run("a dry run is no change", func(t *testing.T) {
		harness.Lacks(t, first, "tidy")
	})
	t.Run("a failed write says so wherever it is listed", func(t *testing.T) {
		harness.Contains(t, section(first, "Left the machine"), `to "team" (in a call that failed)`)
	})
	t.Run("a later policy does not rewrite the past", func(t *testing.T) {
		w.Signed(People + `
			servers: {other: {intents: true}}`)
		Want(t, "the credentials", section(digest(), "Credentials read"), section(first, "Credentials read"))
		Want(t, "the files", section(digest(), "Files changed"), section(first, "Files changed"))
	})
	t.Run("a backup has the notes", func(t *testing.T) {
		backup := filepath.Join(w.Dir, "backup")
		w.CLI("backup", backup).OK()
		restored := harness.New(t)
		restored.Flags = append(restored.Flags, "--state-key", filepath.Join(w.State, "key"))
		restored.CLI("restore", backup).OK()
		restored.CLI("activity").OK().Says("/.env", "/id_rsa")
	})
	t.Run("a method whose note has gone is counted", func(t *testing.T) {
		w.SQL(`UPDATE read_notes SET sealed = ''`)
		harness.Contains(t, digest(), "No details are kept of 2 calls")
	})
	t.Run("an archive takes the notes, and is spoken of", func(t *testing.T) {
		w.As("dana", "audit", "archive", filepath.Join(w.Dir, "old.jsonl"), "--before", "0s").OK()
		var left int
		Want(t, "the query's error", w.DB().QueryRow(`SELECT count(*) FROM read_notes`).Scan(&left), nil)
		Want(t, "the notes that are left", left, 0)
		harness.Contains(t, digest(), "may have been archived")
		harness.Contains(t, w.CLI("activity", "--agent", "nobody").OK().Stdout, "may have been archived")
		harness.Contains(t, w.CLI("activity", "--json").OK().Stderr, "may have been archived")
	})
}
