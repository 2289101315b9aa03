package policy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestEditedFileIsNotInForceUntilAnAdminAppliesIt(t *testing.T) {
	w, ledger := Books{Signed: true, Rules: []string{AskForEntries}}.Open(t)
	host := Bookkeeper(w)
	w.EditPolicy("ask:", "allow:")
	w.CLI("apply", "--yes").Exits(1)
	w.As("stranger", "apply").Exits(1)
	host.Call("post_entry", `{"amount":1}`).Held()
	Bookkeeper(w).Call("post_entry", `{"amount":2}`).Held()
	ledger.WantCalls("post_entry", 0)

	w.As("dana", "apply").OK()
	host.Call("post_entry", `{"amount":3}`).OK()
	ledger.WantCalls("post_entry", 1)
}

func TestApproverAddedToTheFileCannotSignItselfIn(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.CLI("approver", "add", "stranger", "--group", "finance", "--public-key", w.Key("stranger")+".pub").OK()
	w.As("stranger", "apply").Exits(1)
	w.As("stranger", "approve", id).Exits(1)
	host.Wait(id).Held()
	ledger.WantCalls("post_entry", 0)

	w.As("dana", "apply").OK()
	w.As("stranger", "approve", id).OK()
	host.Wait(id).OK()
	ledger.WantCalls("post_entry", 1)
}

func TestApplyWarnsBeforeATeamsPolicyReplacesTheMachinesOwn(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Signed(`{approvers: {dana: {key: {{key "dana"}}}}, servers: {editor: {intents: true}}}`)
	team := filepath.Join(t.TempDir(), "team.yaml")
	w.WriteFile(team, "servers:\n  shop: {command: [shop]}\n")
	w.CLI("approver", "add", "kim", "--public-key", w.Key("kim")+".pub", "--config", team).OK().
		Says("If it is a team's policy, run `writehold apply --gateway URL`")
	w.CLI("apply", "--config", team).Exits(1).Says("replaces this machine's own policy", "none of the servers",
		"cuts off the hooks of editor", "add --gateway URL", `the key of the approver "dana"`)

	w.EditPolicy("intents: true", "intents: true, timeout: 1m")
	harness.Lacks(t, w.As("dana", "apply").OK().Text(), "Warning")
}

func TestOneApproverOfTwoCannotRemoveAQuorum(t *testing.T) {
	w, ledger := Books{Signed: true, Rules: []string{AskForEntries}}.Open(t)
	w.EditPolicy("ask: ledger.post_entry", "ask: ledger.post_entry, quorum: 2")
	w.As("dana", "apply").OK()

	w.EditPolicy("ask: ledger.post_entry, quorum: 2", "allow: ledger.post_entry")
	w.As("dana", "apply").OK()
	w.As("dana", "apply")
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id).OK()
	host.Wait(id).Held()
	ledger.WantCalls("post_entry", 0)

	w.As("lena", "apply").OK()
	host.Call("post_entry", `{"amount":1}`).OK()
	ledger.WantCalls("post_entry", 1)
}

func TestSignaturesOnDifferentEditsDoNotAddUp(t *testing.T) {
	w, ledger := Books{Signed: true, Top: "admins: {quorum: 1}", Rules: []string{AskForEntries}}.Open(t)
	w.EditPolicy("quorum: 1", "quorum: 2")
	w.As("dana", "apply").OK()
	w.EditPolicy("name: entries", "name: renamed")
	w.As("dana", "apply").OK()
	w.EditPolicy("ask:", "allow:")
	w.As("lena", "apply").OK()
	Bookkeeper(w).Call("post_entry", Entry).Held()
	ledger.WantCalls("post_entry", 0)
}

func TestOnlyNamedAdminsMayApply(t *testing.T) {
	w, ledger := Books{Signed: true, Top: "admins: {approvers: [dana]}", Rules: []string{AskForEntries}}.Open(t)
	w.EditPolicy("ask:", "allow:")
	w.EditPolicy("approvers: [dana]", "approvers: [lena]")
	w.As("lena", "apply").Exits(1)
	Bookkeeper(w).Call("post_entry", Entry).Held()
	ledger.WantCalls("post_entry", 0)
}

// revision returns the digest of the policy that was last put in force.
func revision(w *harness.World) string {
	w.T.Helper()
	records := w.RecordsWhere(func(r harness.Record) bool { return r.PolicyRevision != "" })
	if len(records) == 0 {
		w.T.Fatal("no record names a policy revision")
	}
	return records[len(records)-1].PolicyRevision
}

func TestCommentsAndLineEndsAreNoNewRevision(t *testing.T) {
	w, _ := Books{Signed: true}.Open(t)
	first := revision(w)
	w.WriteFile(w.Config, "\ufeff# reviewed\r\n"+strings.ReplaceAll(w.ReadFile(w.Config), "\n", "\r\n"))
	w.As("dana", "apply").OK()
	Want(t, "the revision", revision(w), first)
}

func TestAnchorMakesAMovedStateFolderNoFreshStart(t *testing.T) {
	w, ledger := Books{Signed: true, Rules: []string{AskForEntries}}.Open(t)
	w.NeedsSQLite()
	anchor := []string{"--anchor", revision(w)}
	w.EditPolicy("name: entries", "name: renamed")
	w.As("dana", "apply").OK()
	w.Flags = anchor
	host := Bookkeeper(w)
	host.Call("get_balance", `{}`).OK() // later revisions keep the anchor
	host.Close()
	w.CLI("audit", "verify").OK()

	if err := os.Rename(w.State, w.State+".moved"); err != nil {
		t.Fatal(err)
	}
	Bookkeeper(w).Call("post_entry", Entry).Refused("server_untrusted")

	w.Flags = nil
	w.EditPolicy("ask:", "allow:")
	w.As("dana", "apply").OK()
	w.As("dana", "trust", "ledger").OK()
	w.Flags = anchor
	harness.Contains(t, Bookkeeper(w).Call("post_entry", Entry).Refused("server_untrusted").Text, "state folder")
	ledger.WantCalls("post_entry", 0)
	for _, command := range [][]string{{"pending"}, {"log"}, {"audit", "verify"}, {"audit", "export"}} {
		w.CLI(command...).Exits(1).Says("state folder")
	}
}

func TestSignedStoreRefusesTrustConfig(t *testing.T) {
	w, ledger := Books{Signed: true, Rules: []string{AskForEntries}}.Open(t)
	w.EditPolicy("ask:", "allow:")
	w.Flags = []string{"--trust-config"}
	starts := len(ledger.Starts())
	w.CLI("run", "ledger").Exits(1).Says("signed", "--trust-config")
	Want(t, "the number of starts", len(ledger.Starts()), starts)
}

func TestTrustConfigStoreNeverBecomesASignedOne(t *testing.T) {
	w, ledger := Books{Rules: []string{AllowEverything}}.Open(t)
	Bookkeeper(w).Close()
	w.Flags = nil
	w.As("dana", "apply").Exits(1).Says("--trust-config")
	w.CLI("run", "ledger").Exits(1).Says("--trust-config")
	Want(t, "the number of starts", len(ledger.Starts()), 1)
}

func TestTrustConfigReloadsAndKeepsTheLastGoodFile(t *testing.T) {
	w, ledger := Books{Rules: []string{`{name: balance, allow: ledger.get_balance}`}}.Open(t)
	host := Bookkeeper(w)
	denied := func() bool { return host.Call("get_balance", `{}`).Call.Code == "policy_denied" }
	Want(t, "denied at first", denied(), false)
	w.EditPolicy("allow:", "deny:")
	harness.Eventually(t, "the edit to be in force", denied)
	reads := len(ledger.Calls("get_balance"))

	w.EditPolicy("deny:", "alow:")
	harness.Eventually(t, "a complaint", func() bool { return strings.Contains(host.Stderr(), "alow") })
	Want(t, "denied under a broken file", denied(), true)
	host.Call("draft_entry", `{}`).OK()
	ledger.WantCalls("get_balance", reads)

	w.EditPolicy("alow:", "allow:")
	harness.Eventually(t, "the repair to be in force", func() bool { return !denied() })
}

func TestPolicyInTheWorkingDirectoryIsIgnored(t *testing.T) {
	w, ledger := Books{Rules: []string{AllowEverything}}.Open(t)
	w.WriteFile(filepath.Join(w.Dir, "writehold.yaml"), w.ReadFile(w.Config))
	gateway := w.Spawn(harness.Binary(t), "--state", w.State, "--trust-config", "run", "ledger")
	Want(t, "the exit code", gateway.ExitCode(), 1)
	harness.Contains(t, gateway.Stderr(), w.Home)
	Want(t, "the number of starts", len(ledger.Starts()), 0)
}
