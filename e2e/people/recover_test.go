package people

import (
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func recoverPia(w *harness.World, code string) harness.Output {
	const next = "a brand new passphrase"
	return w.Terminal("recover", "pia").Answer("code.*: ", code).Answer("passphrase.*: ", next).Answer(": ", next).Finish()
}

func TestRecoveryKeepsTheRestOfAnEntryInAFileWithAnError(t *testing.T) {
	w, _, code := withPassphrase(t)
	w.EditPolicy("pia: {", "pia: {groups: [finance], ")
	w.EditPolicy("{wait: 0s}", "{wait: 0s, approvers: [nobody]}")
	recoverPia(w, code).OK()
	harness.Contains(t, w.ReadFile(w.Config), "groups: [finance]")
}

func TestRecoveryDoesNotPutBackAnApproverWhomTheFileDropped(t *testing.T) {
	w, _, code := withPassphrase(t)
	w.WritePolicy(People)
	before := w.ReadFile(w.Config)
	recoverPia(w, code).OK().Says("has a new key", "does not list them")
	Want(t, "the file", w.ReadFile(w.Config), before)
}
