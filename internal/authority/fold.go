package authority

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/audit"
)

// A Shortfall is a statement that too few admins have signed.
type Shortfall struct {
	Signed, Unsigned []string
	Quorum           int
}

func (s *Shortfall) Error() string {
	if len(s.Signed)+len(s.Unsigned) == 0 {
		return "the policy names no admin; add one with `writehold approver add NAME`"
	}
	return fmt.Sprintf("it has %d of the %d admins' signatures that it needs; who may sign: %s", len(s.Signed), s.Quorum, strings.Join(s.Unsigned, ", "))
}

// positioned returns st with the store, revision and position that the next statement must name.
func (s *Snapshot) positioned(st statement) statement {
	st.Store, st.Restore, st.Under, st.Position = s.store, s.restore, s.Revision, s.Epoch+1
	if st.isPolicy() {
		st.Position = s.revisions + 1
	}
	return st
}

// after returns the snapshot that follows from e, or why e has no force. Both
// reading the store and writing to it go through here.
func (s *Snapshot) after(e *entry) (*Snapshot, error) {
	st, err := e.parse()
	if err != nil {
		return nil, fmt.Errorf("a newer writehold may have written it: %w", err)
	}
	if due := s.positioned(st); st.Store != due.Store || st.Restore != due.Restore || st.Under != due.Under || st.Position != due.Position {
		return nil, errors.New("it was signed for another store, or another place in this one")
	}
	next := *s
	next.Epoch++
	next.restore = cmp.Or(st.Restores, s.restore)
	switch {
	case st.isPolicy():
		err = next.changePolicy(st, e)
		next.passkeys = next.Passkeys() // those that lapse do not come back with the old key
	case s.revisions == 0:
		err = ErrNoPolicy
	case st.Event == audit.Frozen, st.Event == audit.Unfrozen:
		err = next.changeFreezes(st, e)
	case st.Event == audit.Archived && st.Archive != nil:
		err = next.addArchive(*st.Archive, e)
	case st.Event == secretsChanged && s.TrustConfig: // nobody signs there
	case st.Event == secretsChanged:
		err = next.checkAdmin(e)
	case st.Event == audit.FleetJoined, st.Event == audit.FleetOrders, st.Event == audit.FleetLeft:
		err = next.changeFleet(st, e)
	case st.Passkey != nil:
		err = next.changePasskeys(st, e)
	default:
		err = next.changeServer(st, e)
	}
	// Taking trust back can only stop calls, so it counts wherever it was signed.
	if s.exposed && !st.isPolicy() && st.Event != audit.TrustRevoked && slices.ContainsFunc(e.Signatures, Attested) {
		next.servers, next.freezes = s.servers, s.freezes
	}
	next.issued = s.issued.after(st, s, &next)
	return &next, err
}

func (s *Snapshot) changePolicy(st statement, e *entry) error {
	if config.Revision([]byte(e.Policy)) != st.Revision {
		return errors.New("its policy is not the one that was signed")
	}
	file, err := config.Decode([]byte(e.Policy))
	if err != nil {
		return err
	}
	first := s.revisions == 0
	switch {
	case !first && st.TrustConfig != s.TrustConfig:
		err = kindError(s.TrustConfig)
	case st.TrustConfig:
	case st.Event == audit.KeyRecovered:
		err = s.checkRecovery(st.Approver, file, e)
	case first:
		// Whoever writes the first policy could as well have named only themselves.
		err = checkAdmins(file, file.AdminDemand().Approvers, 1, e)
	default:
		quorum := s.File.AdminDemand().Quorum
		err = checkAdmins(s.File, s.actingAdmins(quorum), quorum, e)
	}
	s.TrustConfig, s.Anchor, s.Revision = st.TrustConfig, cmp.Or(s.Anchor, st.Revision), st.Revision
	s.removals = s.removalsAfter(file, st.Revision)
	s.File, s.Policy = file, nil
	s.revisions, s.applied = s.revisions+1, e.Statement
	s.remember()
	return cmp.Or(err, s.acceptServers(st))
}

func kindError(trustConfig bool) error {
	if trustConfig {
		return errors.New("this store was made with --trust-config, so its file is the authority: pass that flag, or use another --state")
	}
	return errors.New("this store's policy is signed, and --trust-config would go round that: drop the flag, or use another --state")
}

func checkAdmins(file *config.File, admins []string, quorum int, e *entry) error {
	if tally := tallyAdmins(file, admins, quorum, e); !tally.Met() {
		return tally
	}
	return nil
}

// Met reports whether enough have signed after all.
func (s *Shortfall) Met() bool { return len(s.Signed) >= max(1, s.Quorum) }

func tallyAdmins(file *config.File, admins []string, quorum int, e *entry) *Shortfall {
	tally := Shortfall{Quorum: quorum}
	for _, admin := range admins {
		if e.signedBy(admin, file.Approvers[admin].Key) {
			tally.Signed = append(tally.Signed, admin)
		} else {
			tally.Unsigned = append(tally.Unsigned, admin)
		}
	}
	return &tally
}

func (e *entry) signedBy(approver, publicKey string) bool {
	return slices.ContainsFunc(e.Signatures, func(signed signature.Signature) bool {
		return signed.Approver == approver && signed.Verify(publicKey, e.Statement) == nil
	})
}

func (s *Snapshot) changeServer(st statement, e *entry) error {
	if byPolicy := st.Event == audit.PinsAccepted && (s.TrustConfig || s.Follows(st.Server)); !byPolicy || len(e.Signatures) > 0 {
		if err := s.checkAdmin(e); err != nil {
			return err
		}
	}
	server := s.servers[st.Server]
	switch st.Event {
	case audit.ServerTrusted:
		if e.Shape == nil || e.Shape.Fingerprint() != st.Fingerprint {
			return errors.New("its launch is not the one that was signed")
		}
		server.trusts = withTrust(server.trusts, Trust{*e.Shape, st.Fingerprint, st.Folder})
	case audit.TrustRevoked:
		server.trusts = slices.DeleteFunc(slices.Clone(server.trusts), func(t Trust) bool { return st.Fingerprint == "" || t.Fingerprint == st.Fingerprint })
	case audit.PinsAccepted, audit.PinsRevoked:
	default:
		return fmt.Errorf("a newer writehold may have written it: %q is unknown", st.Event)
	}
	if st.Locked {
		server.pins = nil
	}
	server.pins, server.surveyed = withPins(server.pins, st.Pins), server.surveyed || st.Surveyed
	s.servers = maps.Clone(s.servers)
	s.servers[st.Server] = server
	return nil
}

func withTrust(before []Trust, added Trust) []Trust {
	same := func(t Trust) bool { return t.Fingerprint == added.Fingerprint && t.Folder == added.Folder }
	return append(slices.DeleteFunc(slices.Clone(before), same), added)
}

func withPins(before map[string][]string, pins []Pin) map[string][]string {
	after := make(map[string][]string, len(before)+len(pins))
	maps.Copy(after, before)
	for _, p := range pins {
		if p.Digest == "" {
			after[p.Name] = nil
		} else if !slices.Contains(after[p.Name], p.Digest) {
			after[p.Name] = append(slices.Clip(after[p.Name]), p.Digest)
		}
	}
	return after
}

// checkAdmin requires one admin's signature, by their key, a passkey or a sign-in.
func (s *Snapshot) checkAdmin(e *entry) error {
	for _, signed := range e.Signatures {
		if m, err := s.signatory(signed, e.Statement); err == nil && m.Admin && s.LockedOut(m) == nil {
			return nil
		}
	}
	return &Shortfall{Unsigned: s.actingAdmins(1), Quorum: 1}
}
