package record

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/store/statekey"
)

// keep saves what a command printed in the working directory, and returns the file.
func keep(w *harness.World, name string, out harness.Output) string {
	w.T.Helper()
	path := filepath.Join(w.Dir, name)
	w.WriteFile(path, out.OK().Stdout)
	return path
}

// copyStore returns what puts the store back as it is now.
func copyStore(w *harness.World) (putBack func()) {
	if w.Postgres != nil {
		w.Postgres.SQL(`CREATE DATABASE earlier TEMPLATE postgres`)
		return func() {
			w.Env = append(w.Env, "WRITEHOLD_STORE="+strings.Replace(w.Postgres.URL, "/postgres?", "/earlier?", 1))
		}
	}
	earlier := filepath.Join(w.Home, "earlier")
	if err := os.CopyFS(earlier, os.DirFS(w.State)); err != nil {
		w.T.Fatal(err)
	}
	return func() { w.State = earlier }
}

func TestAuditorChecksReceiptsAndArchivesInACleanFolder(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	host := Bookkeeper(w)
	host.Call("get_balance", `{}`).OK()
	id := host.Call("post_draft", Draft).Held()
	w.As("dana", "approve", id).OK()
	host.Wait(id).OK()
	grant := GrantEntries(w, host)
	granted := host.Call("post_entry", Amount(400)).OK().Call.ID
	host.Close()
	ledger.WantCalls("post_draft", 1)

	read := harness.Get(strings.Split(w.CLI("audit", "export", "--tool", "*.get_balance", "--since", "1d").OK().Stdout, "\n")[0], "call_id")
	archive := filepath.Join(w.Dir, "old.jsonl")
	w.As("dana", "audit", "archive", archive, "--before", "0s").OK().Says("signed by dana")
	w.CLI("trace", strings.Trim(read, `"`)).Exits(1).Says("old.jsonl")
	w.CLI("audit", "verify", "--checkpoint", archive).OK().Says("agrees with 1 checkpoint", "old.jsonl")
	w.CLI("audit", "report").OK().Says("| dana | ledger.post_draft | 1 |", "| archived |")
	receipt := keep(w, "receipt.json", w.CLI("audit", "receipt", id, "--view"))
	byGrant := keep(w, "granted.json", w.CLI("audit", "receipt", granted))
	rest := keep(w, "rest.jsonl", w.CLI("audit", "export"))
	key := harness.TextAt(w.ReadFile(receipt), "public_key")

	auditor := harness.New(t)
	auditor.CLI("audit", "verify", receipt, "--key", key).OK().Says("ledger.post_draft", "succeeded", "dana: approve", Draft, "Northwind", "disclosed")
	auditor.CLI("audit", "verify", byGrant, "--key", key).OK().Says("dana: grant " + grant)
	auditor.CLI("audit", "verify", archive, rest, "--key", key).OK()
	auditor.CLIWithInput(strings.Replace(w.ReadFile(receipt), "Northwind", "Southwind", 1), "audit", "verify", "-", "--key", key).Exits(1).Says("altered")

	t.Log("After a rotation, what only the earlier secret signed is refused under the new key.")
	keyFile := filepath.Join(w.State, "key")
	w.WriteFile(keyFile, w.ReadFile(keyFile)+statekey.NewSecret())
	w.CLI("key", "rotate").OK()
	renewed := keep(w, "renewed.jsonl", w.CLI("audit", "export"))
	later := harness.TextAt(w.CLI("status", "--json").OK().Stdout, "key_in_force")
	auditor.CLI("audit", "verify", archive, renewed, "--key", later, "--checkpoint", rest).OK()
	auditor.CLI("audit", "verify", rest, "--key", later).Exits(1).Says("has no signature of " + later)
	w.CLI("audit", "verify", receipt).Exits(1).Says("before the key was rotated", "--key "+key)
	for _, made := range []string{auditor.State, auditor.Config} {
		if _, err := os.Stat(made); err == nil {
			t.Errorf("verifying made %s", made)
		}
	}
}

func TestEvidenceOutlivesARestartAndShowsAStoreThatWasPutBack(t *testing.T) {
	const secret = "0123456789abcdef0123456789abcdef"
	var receiver *harness.Receiver
	w, _ := Books{
		Top: `evidence: {checkpoints: {webhook: "${env:TO}/checkpoints", secret: "${env:S}", interval: 1h}, stream: {webhook: "${env:TO}/stream", secret: "${env:S}", interval: 100ms}}`,
		Prepare: func(w *harness.World, _ *harness.Ledger) {
			receiver = w.Receiver()
			w.Env = append(w.Env, "TO="+receiver.URL, "S="+base64.StdEncoding.EncodeToString([]byte(secret)))
		},
	}.Open(t)
	receiver.Answer(func(out http.ResponseWriter, _ *http.Request, _ harness.Post) { out.WriteHeader(http.StatusBadGateway) })
	host := Bookkeeper(w)
	first := host.Call("draft_entry", `{}`).OK().Call.ID
	harness.Eventually(t, "status to show the failure", func() bool { return strings.Contains(w.CLI("status").OK().Stdout, "502") })
	host.Close()
	w.CLI("doctor", "--no-start").Exits(1).Says("502", "audit send")
	putBack := copyStore(w)

	refused := len(receiver.Posts("/stream"))
	receiver.Answer(nil)
	host = Bookkeeper(w)
	second := host.Call("draft_entry", `{"n":2}`).OK().Call.ID
	harness.Eventually(t, "the stream to catch up", func() bool {
		var arrived string
		for _, post := range receiver.Posts("/stream")[refused:] {
			arrived += post.Body
		}
		return strings.HasPrefix(arrived, `{"seq":1,`) && strings.Count(arrived, `"call_id":"`+first) >= 2 && strings.Count(arrived, `"call_id":"`+second) >= 2
	})
	host.Close()
	w.CLI("audit", "send").OK() // a gateway sends at its exit too, but gives that only a moment

	var messages string
	for _, post := range receiver.Posts("/checkpoints") {
		if post.Body != "" { // unless its sender exited halfway
			post.WantSigned(t, secret)
		}
		messages += post.Body
	}
	w.CLIWithInput(messages, "audit", "verify", "--checkpoint", "-").OK().Says("kept elsewhere")
	putBack()
	w.CLI("audit", "verify").OK()
	w.CLIWithInput(messages, "audit", "verify", "--checkpoint", "-").Exits(1).Says("a checkpoint shows that the log went on")
}
