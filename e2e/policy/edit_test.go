package policy

import (
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestEditingAFileWithAnUnrelatedErrorLosesNothing(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.WritePolicy(`
		approvers:
		  dana: {key: {{key "dana"}}, groups: [finance]}
		agents:
		  intern: {for: omar, autonomy: read_only, token: "${env:INTERN}"}
		approval: {approvers: [nobody]}`)
	before := w.ReadFile(w.Config)
	w.CLI("policy", "check").Exits(1).Says("nobody")

	w.CLI("agent", "add", "intern").Exits(1).Says("already has a token")
	w.CLI("approver", "add", "dana", "--public-key", w.Key("stranger")+".pub").Exits(1).Says("already an approver")
	Want(t, "the file", w.ReadFile(w.Config), before)

	w.CLI("agent", "add", "intern", "--replace").OK()
	harness.Contains(t, w.ReadFile(w.Config), "for: omar", "autonomy: read_only", "sha256:")

	// The entry that is added may be the very thing that the file lacks.
	w.CLI("approver", "add", "nobody", "--public-key", w.Key("stranger")+".pub").OK()
	w.CLI("policy", "check").OK()
}

func TestFileWithAnUnreadableValueIsNotEdited(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.WritePolicy(`agents: {intern: {for: omar, autonomy: readonly}}`)
	before := w.ReadFile(w.Config)
	w.CLI("agent", "add", "intern").Exits(1).Says("read_only")
	// It is refused before anybody types a passphrase for nothing.
	w.CLI("approver", "add", "pia").Exits(1).Says("read_only")
	Want(t, "the file", w.ReadFile(w.Config), before)
}
