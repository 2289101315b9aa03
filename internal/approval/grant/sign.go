package grant

import (
	"errors"
	"slices"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// Sign signs the grant that the signer was shown, and returns it as it then stands.
func (s Service) Sign(shown *View, signer signature.Signer) (*View, error) {
	return s.sign(shown, signer, nil, false)
}

// SignAndApprove is Sign, and in the same step approves a call, so that the grant is there for the
// agent's very next one. Send is that of the approval.
func (s Service) SignAndApprove(shown *View, signer signature.Signer, k *approval.Case, send bool) (*View, error) {
	return s.sign(shown, signer, []*approval.Case{k}, send)
}

func (s Service) sign(shown *View, signer signature.Signer, approving []*approval.Case, send bool) (*View, error) {
	if err := shown.permits(signer.Approver); err != nil {
		return nil, err
	}
	signing := &signing{service: s, shown: shown}
	answer := approval.Answer{Verdict: approval.Approve, Send: send}
	if err := approval.Service(s).DecideAll(approving, signer, answer, signing); err != nil {
		return nil, err
	}
	return signing.after, nil
}

// A signing adds one signature to a grant. It is an approval.Companion.
type signing struct {
	service Service
	shown   *View

	snapshot *authority.Snapshot
	signed   signature.Signature
	waiting  Waiting
	grant    *Grant
	history  history
	after    *View
}

func (s *signing) Statement() string { return s.shown.statement(s.service.Store.Key) }

func (s *signing) Verify(snapshot *authority.Snapshot, signed signature.Signature) (err error) {
	if !s.shown.stands(snapshot) {
		return errors.New("the policy has changed since this grant was drawn up; make it again")
	}
	if err := snapshot.Verify(signed, s.Statement()); err != nil {
		return err
	}
	s.snapshot, s.signed = snapshot, signed
	s.waiting, err = s.service.waiting(snapshot, s.shown)
	return err
}

func (s *signing) Check(tx *store.Tx) (err error) {
	terms := s.shown.Terms
	s.grant, s.history, err = load(tx.Reader, terms.ID)
	switch {
	case !tx.Now.Before(terms.ExpiresAt):
		return errors.New("this grant has expired")
	case errors.Is(err, errUnknown):
		s.grant = &Grant{Terms: terms}
		return checkRenewed(tx, terms)
	case err == nil && (s.history.revoked || s.grant.statement(tx.Key) != s.Statement()):
		return ErrEnded
	}
	return err
}

// checkRenewed makes sure that the grant which terms renew still has the uses that they carry over.
func checkRenewed(tx *store.Tx, terms Terms) error {
	if terms.Renews == "" {
		return nil
	}
	old, h, err := load(tx.Reader, terms.Renews)
	if err == nil && (h.revoked || old.Uses-h.used != terms.Uses) {
		return errors.New("the grant to be renewed has been used or revoked meanwhile; see `writehold grant list`")
	}
	return err
}

func (s *signing) Store(tx *store.Tx) (err error) {
	g := s.grant
	if g.Renews != "" && g.Signatures == nil { // so that the old one's uses are not had twice
		old, h, err := load(tx.Reader, g.Renews)
		if err != nil {
			return err
		}
		if err := revoke(tx, old, h, "it was renewed as "+g.ID); err != nil {
			return err
		}
	}
	replaced := func(earlier signature.Signature) bool { return earlier.Approver == s.signed.Approver }
	g.Signatures = append(slices.DeleteFunc(g.Signatures, replaced), s.signed)
	s.after = g.view(s.snapshot, g.signers(tx.Key, s.snapshot), s.history)

	record := g.record(audit.GrantSigned, s.history.used)
	if s.after.State == Live {
		record.Event = audit.Granted
	}
	record.ForCall, record.Approvers = g.From, s.after.Approvers
	record.Statement, record.Signatures = s.Statement(), g.Signatures
	if g.Exception != nil {
		record.RunID, record.By, record.Reason = g.Exception.Run, g.Exception.Rules, g.Exception.Reason
	}
	if err := errors.Join(tx.PutGrant(&record.Call, encode(g)), tx.Record(record)); err != nil {
		return err
	}
	if s.after.State != Live {
		return tx.NoticeUnsignedGrant(g.ID)
	}
	s.after.Answered, err = s.waiting.answer(tx, s.after)
	return err
}
