package authority

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

func signer(name string) signature.Signer {
	return signature.Signer{Approver: name, Key: signature.RecoveryKey(name)}
}

// twoAdmins returns an authority whose policy needs both a and b. C is an approver but no admin.
func twoAdmins(t *testing.T) (*Authority, *Snapshot) {
	t.Helper()
	s, err := store.OpenOrCreate(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	file := &config.File{Approvers: map[string]config.Approver{}, Admins: config.Demand{Approvers: []string{"a", "b"}, Quorum: 2}}
	for _, name := range []string{"a", "b", "c"} {
		file.Approvers[name] = config.Approver{Key: signature.RecoveryKey(name).Public(), Recovery: signature.RecoveryKey("code " + name).Public()}
	}
	a, err := Open(s, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if err := a.Apply(current(t, a), file, signer("a")); err != nil {
		t.Fatal(err)
	}
	return a, current(t, a)
}

func current(t *testing.T, a *Authority) *Snapshot {
	t.Helper()
	s, err := a.Refresh()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func loosened(file *config.File) *config.File {
	changed := *file
	changed.Admins.Quorum = 1
	return &changed
}

func TestRevisionNeedsTheQuorumOfTheOneBefore(t *testing.T) {
	a, first := twoAdmins(t)
	if err := a.Apply(first, loosened(first.File), signer("c")); err == nil || !strings.Contains(err.Error(), "c may not") {
		t.Errorf("an approver who is no admin: %v", err)
	}
	for range 2 {
		if _, short := errors.AsType[*Shortfall](a.Apply(first, loosened(first.File), signer("a"))); !short {
			t.Error("one admin was enough")
		}
	}
	// Other statements may land while a revision is being signed.
	if err := errors.Join(a.Trust(signer("a"), "s", launch.Shape{URL: "u"}, "", nil), a.Apply(first, loosened(first.File), signer("b"))); err != nil {
		t.Fatal(err)
	}
	if after := current(t, a); after.File.Admins.Quorum != 1 || after.Anchor != first.Revision {
		t.Errorf("in force: %+v", after)
	}
}

// These are written straight into the store, by someone who has its key but not enough admins' keys.
func TestStoredStatementHasNoForceByItself(t *testing.T) {
	policyEntry := func(st statement, file *config.File, signers ...signature.Signer) *entry {
		st.Revision = config.Revision(file.Canonical())
		e := &entry{Statement: st.text(), Policy: string(file.Canonical())}
		for _, by := range signers {
			signed, _ := by.Sign(e.Statement)
			e.Signatures = append(e.Signatures, signed)
		}
		return e
	}
	applied := statement{Event: audit.PolicyApplied}
	for name, forge := range map[string]func(s *Snapshot) *entry{
		"unsigned": func(s *Snapshot) *entry { return policyEntry(s.positioned(applied), loosened(s.File)) },
		"one admin twice": func(s *Snapshot) *entry {
			return policyEntry(s.positioned(applied), loosened(s.File), signer("a"), signer("a"))
		},
		"one key under two names": func(s *Snapshot) *entry {
			return policyEntry(s.positioned(applied), loosened(s.File), signer("a"), signature.Signer{Approver: "b", Key: signer("a").Key})
		},
		"as trust-config": func(s *Snapshot) *entry {
			return policyEntry(s.positioned(statement{Event: audit.PolicyApplied, TrustConfig: true}), loosened(s.File))
		},
		"signed for another place": func(s *Snapshot) *entry {
			st := s.positioned(applied)
			st.Position++
			return policyEntry(st, loosened(s.File), signer("a"), signer("b"))
		},
		"another policy than the signed one": func(s *Snapshot) *entry {
			e := policyEntry(s.positioned(applied), s.File, signer("a"), signer("b"))
			e.Policy = string(loosened(s.File).Canonical())
			return e
		},
		"a recovery that changes more": func(s *Snapshot) *entry {
			return policyEntry(s.positioned(statement{Event: audit.KeyRecovered, Approver: "a"}), loosened(s.File),
				signature.Signer{Approver: "a", Key: signature.RecoveryKey("code a")})
		},
		"a recovery of somebody else": func(s *Snapshot) *entry {
			file := *s.File
			file.Approvers = maps.Clone(file.Approvers)
			file.Approvers["b"] = config.Approver{Key: signature.RecoveryKey("new").Public()}
			return policyEntry(s.positioned(statement{Event: audit.KeyRecovered, Approver: "b"}), &file,
				signature.Signer{Approver: "b", Key: signature.RecoveryKey("code a")})
		},
		"unsigned pins": func(s *Snapshot) *entry {
			return &entry{Statement: s.positioned(statement{Event: audit.PinsAccepted, Server: "s", Pins: []Pin{{"t", "v1:0"}}}).text()}
		},
		"trust in another launch than the signed one": func(s *Snapshot) *entry {
			e, _ := signed(s.positioned(statement{Event: audit.ServerTrusted, Server: "s", Fingerprint: launch.Shape{URL: "good"}.Fingerprint()}), signer("a"))
			e.Shape = &launch.Shape{URL: "bad"}
			return e
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, s := twoAdmins(t)
			if err := a.store.Update(func(tx *store.Tx) error { return write(tx, s.Epoch+1, forge(s), nil) }); err != nil {
				t.Fatal(err)
			}
			if _, err := a.Current(); err == nil || !strings.Contains(err.Error(), "has no force") {
				t.Errorf("a running process got %v", err)
			}
			if _, err := Open(a.store, Options{}); err == nil {
				t.Error("a new process accepts it")
			}
		})
	}
}
