package authority

import (
	"testing"

	"github.com/writehold/writehold/internal/authority/passkey/passkeytest"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/mcp/launch"
)

func enrol(t *testing.T, a *Authority, name string) (signature.Signer, Passkey) {
	t.Helper()
	device := passkeytest.New("http://localhost:20001")
	p := Passkey{Credential: device.Credential, Approver: name}
	if err := a.AddPasskey(signer(name), p); err != nil {
		t.Fatal(err)
	}
	return signature.Signer{Approver: name, Key: device}, p
}

func counts(t *testing.T, a *Authority, s signature.Signer) bool {
	t.Helper()
	signed, _ := s.Sign("statement")
	return current(t, a).Verify(signed, "statement") == nil
}

func TestPasskeySignsTrustButNoPolicyOrEnrolment(t *testing.T) {
	a, first := twoAdmins(t)
	admin, _ := enrol(t, a, "a")
	other, _ := enrol(t, a, "c")
	if err := a.Trust(admin, "s", launch.Shape{URL: "u"}, "", nil); err != nil {
		t.Error(err)
	}
	second := Passkey{Credential: passkeytest.New("http://localhost:20001").Credential, Approver: "a"}
	for what, err := range map[string]error{
		"trust by one who is no admin": a.Trust(other, "s", launch.Shape{URL: "v"}, "", nil),
		"an enrolment by passkey":      a.AddPasskey(admin, second),
		"an enrolment for another":     a.AddPasskey(signer("b"), second),
	} {
		if err == nil {
			t.Errorf("%s took effect", what)
		}
	}
	a.Apply(first, loosened(first.File), admin)
	a.Apply(first, loosened(first.File), signer("b"))
	if current(t, a).Revision != first.Revision {
		t.Error("a passkey counted towards a revision")
	}
	if counts(t, a, signature.Signer{Approver: "b", Key: admin.Key}) {
		t.Error("one approver's passkey signed for another")
	}
}

func TestPasskeyEnds(t *testing.T) {
	a, first := twoAdmins(t)
	removed, p := enrol(t, a, "a")
	if a.RemovePasskey(signer("c"), p) == nil || !counts(t, a, removed) {
		t.Error("one who is neither its owner nor an admin removed it")
	}
	if err := a.RemovePasskey(signer("b"), p); err != nil || counts(t, a, removed) {
		t.Errorf("an admin could not remove it: %v", err)
	}

	lapsed, _ := enrol(t, a, "c")
	c := first.File.Approvers["c"]
	for _, key := range []string{signature.RecoveryKey("new key").Public(), c.Key} {
		if err := a.Recover("c", signature.RecoveryKey("code c"), key, c.Recovery); err != nil || counts(t, a, lapsed) {
			t.Errorf("it outlived the key that enrolled it: %v", err)
		}
	}
}
