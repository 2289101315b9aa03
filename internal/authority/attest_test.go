package authority

import (
	"testing"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/store/statekey"
)

func TestAttestationOnlyApprovesOrRejectsForTheMappedApprover(t *testing.T) {
	a, first := twoAdmins(t)
	file, _ := config.Decode(first.File.Canonical())
	mapped := file.Approvers["a"]
	mapped.Slack = "U1"
	file.Approvers["a"], file.Notify.Slack.Workspace = mapped, "T1"
	a.Apply(first, file, signer("a"))
	if err := a.Apply(first, file, signer("b")); err != nil {
		t.Fatal(err)
	}
	snapshot, key := current(t, a), a.store.Key
	otherKey, _ := statekey.New(make([]byte, statekey.Size))

	const approve = `{"event":"decision","verdict":"approve"}`
	sound := SlackAttester{key, "T1", "U1"}
	for _, c := range []struct {
		approver  string
		attester  SlackAttester
		statement string
		counts    bool
	}{
		{"a", sound, approve, true},
		{"a", sound, `{"event":"decision","verdict":"reject"}`, true},
		{"a", sound, `{"event":"decision","verdict":"happened"}`, false},
		{"a", sound, `{"event":"granted","verdict":"approve"}`, false},
		{"b", sound, approve, false},
		{"b", SlackAttester{key, "T1", ""}, approve, false},
		{"a", SlackAttester{key, "T2", "U1"}, approve, false},
		{"a", SlackAttester{otherKey, "T1", "U1"}, approve, false},
	} {
		signed, _ := signature.Signer{Approver: c.approver, Key: c.attester}.Sign(c.statement)
		if err := snapshot.Verify(signed, c.statement); (err == nil) != c.counts {
			t.Errorf("%s as %v on %s: %v", c.approver, c.attester, c.statement, err)
		}
		if snapshot.Verify(signed, c.statement+" ") == nil {
			t.Error("an attestation counted for another statement")
		}
	}

	admin := signature.Signer{Approver: "a", Key: sound}
	if a.Trust(admin, "s", launch.Shape{URL: "u"}, "", nil) == nil {
		t.Error("an attestation trusted a server")
	}
	a.Apply(snapshot, loosened(file), admin)
	a.Apply(snapshot, loosened(file), signer("b"))
	if current(t, a).Revision != snapshot.Revision {
		t.Error("an attestation counted towards a revision")
	}
}
