package people

import (
	"path/filepath"
	"regexp"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

const confirm = `\[y/n\]`

var recoveryCode = regexp.MustCompile(`(?i)\b[a-z0-9]{4,}(-[a-z0-9]{4,}){4,}\b`)

// withPassphrase sets up a signed store whose one approver, pia, has a key from
// `approver add`. It returns her recovery code too.
func withPassphrase(t *testing.T) (*harness.World, *harness.Ledger, string) {
	t.Parallel()
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	w.WritePolicy(`
		agents:
		  bookkeeper: {for: omar}
		approval: {wait: 0s}
		servers:
		  ledger:
		    {{launch "ledger"}}
		    tools: {post_entry: act}`)
	added := w.Terminal("approver", "add", "pia").Answer("passphrase.*: ", Passphrase).Answer(": ", Passphrase).Finish().OK()
	code := recoveryCode.FindString(added.Stdout)
	if code == "" {
		t.Fatalf("no recovery code in:\n%s", added.Stdout)
	}
	sign(w, Passphrase, "apply").OK()
	sign(w, Passphrase, "trust", "ledger").OK()
	return w, ledger, code
}

// sign runs a signing command at a terminal and types a passphrase.
func sign(w *harness.World, typed string, args ...string) harness.Output {
	w.T.Helper()
	return w.Terminal(append(args, "--yes")...).Answer("passphrase.*: ", typed).Finish()
}

// guess types a wrong passphrase at each of a signing command's three tries.
func guess(w *harness.World, typed string, args ...string) {
	w.T.Helper()
	w.Terminal(append(args, "--yes")...).Answer("passphrase.*: ", typed).Answer(tryAgain, typed).Answer(tryAgain, typed).
		Finish().Exits(1).Says("wrong passphrase")
}

const tryAgain = `try again\.\s+passphrase.*: `

func TestShellWithoutThePassphraseCanSignNothing(t *testing.T) {
	w, ledger, code := withPassphrase(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	keyFile := filepath.Join(filepath.Dir(w.Config), "keys", "pia")
	harness.Lacks(t, w.ReadFile(w.Config)+w.ReadFile(keyFile), Passphrase, code)

	w.EditPolicy("post_entry: act", "post_entry: read")
	for _, args := range [][]string{
		{"approve", id, "--yes"},
		{"approve", id, "--yes", "--key", keyFile},
		{"apply", "--yes"},
		{"approver", "add", "stranger"},
	} {
		// Even the right passphrase counts only when it is typed at a terminal.
		w.CLIWithInput(Passphrase+"\n"+Passphrase+"\n", args...).Exits(1)
	}
	guess(w, "a guess", "approve", id)
	guess(w, "", "apply")
	host.Wait(id).Held()
	Bookkeeper(w).Call("post_entry", `{"amount":1}`).Held()
	ledger.WantCalls("post_entry", 0)

	w.Terminal("approve", id, "--yes").Answer("passphrase.*: ", "a slip").Answer(tryAgain, Passphrase).Finish().OK().Says("post_entry", "rent")
	host.Wait(id).OK()
	ledger.WantCalls("post_entry", 1)
}

func TestRecoveryCodeReplacesItsOwnersKeyOnce(t *testing.T) {
	const next = "a brand new passphrase"
	w, ledger, code := withPassphrase(t)
	w.EditPolicy("post_entry: act", "post_entry: read") // must not ride along
	w.Terminal("recover", "pia").Answer("code.*: ", code).Answer("passphrase.*: ", next).Answer(": ", next).Finish().OK()

	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	guess(w, Passphrase, "approve", id)
	w.Terminal("recover", "pia").Answer("code.*: ", code).Finish().Exits(1)
	ledger.WantCalls("post_entry", 0)

	sign(w, next, "approve", id).OK()
	host.Wait(id).OK()
	ledger.WantCalls("post_entry", 1)
	w.CLI("audit", "verify").OK()
}

func TestApproverWhoAnswersNoSignsNothing(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.CLIWithInput("y\n", "approve", id, "--key", w.Key("dana")).Exits(1)
	w.Terminal("approve", id, "--key", w.Key("dana")).Answer(confirm, "n").Finish().Exits(1)
	host.Wait(id).Held()
	ledger.WantCalls("post_entry", 0)

	w.Terminal("approve", id, "--key", w.Key("dana")).Answer(confirm, "y").Finish().OK()
	host.Wait(id).OK()
	ledger.WantCalls("post_entry", 1)
}
