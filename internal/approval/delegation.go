package approval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// MaxDelegation is the longest that one lasts. For longer, admins change the policy.
const MaxDelegation = 30 * 24 * time.Hour

// DelegationTerms are what an approver signs to let another decide on calls for them.
type DelegationTerms struct {
	ID       string    `json:"id"`
	From     string    `json:"from"`
	To       string    `json:"to"`
	SignedAt time.Time `json:"signed_at"`
	Until    time.Time `json:"until"`
}

// NewDelegation returns the terms of one that begins now.
func NewDelegation(from, to string, lasts time.Duration) DelegationTerms {
	now := call.Now()
	return DelegationTerms{call.NewID(), from, to, now, now.Add(lasts)}
}

// Statement returns the text to sign, for the store with that public key.
func (t DelegationTerms) Statement(store string) string {
	text, _ := json.Marshal(struct { // only strings and times
		Event           string `json:"event"`
		Store           string `json:"store"`
		DelegationTerms `json:",embed"`
	}{audit.Delegated, store, t}, jsontext.AllowInvalidUTF8(true))
	return string(text)
}

// String says what it lets happen: "kim may decide for dana until …".
func (t DelegationTerms) String() string {
	return fmt.Sprintf("%s may decide for %s until %s", t.To, t.From, phrase.Time(t.Until))
}

// Check returns why the policy does not take these terms, if it does not.
func (t DelegationTerms) Check(file *config.File) error {
	_, listed := file.Approvers[t.To]
	// Somebody who is an approver by their group alone has no entry, and is known once they sign in.
	maySignIn := len(file.EligibleGroups(nil)) > 0 && config.SoundIdentity(t.To) && strings.Contains(t.To, "@")
	switch lasts := t.Until.Sub(t.SignedAt); {
	case lasts <= 0 || lasts > MaxDelegation:
		return fmt.Errorf("a delegation lasts for up to %s; for longer, change the policy", config.Duration(MaxDelegation))
	case file.Same(t.From, t.To):
		return errors.New("nobody can delegate to themselves; name a colleague")
	case !listed && !maySignIn, file.IsRemoved(t.To):
		return fmt.Errorf("%q is not an approver in the policy in force; %s", t.To,
			config.DidYouMean(t.To, file.Eligible(nil, ""), "an admin adds them with `writehold approver add`"))
	}
	return nil
}

// DelegateName returns the one name of somebody who is given by a name or an identity.
func DelegateName(file *config.File, given string) string {
	given = strings.TrimSpace(given)
	if _, listed := file.Approvers[given]; listed {
		return given
	}
	return file.Person(given)
}

// A Delegation is one that has been signed, as today's policy takes it.
type Delegation struct {
	DelegationTerms `json:",embed"`
	Idle            string `json:"idle,omitzero"` // why it counts for nothing now; "" if it counts

	giver  config.Member
	frozen error // set while its giver is, which may pass
}

// AfterRevoking says what follows from its end.
func (d *Delegation) AfterRevoking() string {
	return fmt.Sprintf("Revoked: %s no longer decides for %s. "+
		"Calls that have not been sent lose the approvals given under it.", d.To, d.From)
}

// verifyDelegation returns the delegation that a statement makes, which is idle unless its signature holds today.
func verifyDelegation(
	snapshot *authority.Snapshot, store, statement string, signed signature.Signature,
) (*Delegation, error) {
	d := new(Delegation)
	err := json.Unmarshal([]byte(statement), &d.DelegationTerms)
	if err != nil || statement != d.Statement(store) || d.From != signed.Approver {
		return nil, errors.New("that is not a delegation of its signer's for this store")
	}
	d.giver, err = snapshot.Signatory(signed, statement)
	switch {
	case errors.Is(err, authority.ErrFrozen):
		d.Idle, d.frozen = err.Error(), err
	case err != nil:
		d.Idle = fmt.Sprintf("the policy in force does not take %s's signature: %v", d.From, err)
	case !d.giver.Approver:
		d.Idle = d.From + " is not an approver in the policy in force"
	default:
		if err := d.Check(snapshot.File); err != nil {
			d.Idle = err.Error()
		}
	}
	return d, nil
}

// LoadDelegation returns the one with that id, or nil if the log has none or says that it was revoked.
func LoadDelegation(r store.Reader, snapshot *authority.Snapshot, id string) (*Delegation, error) {
	if !call.IsID(id) {
		return nil, nil
	}
	lines, err := r.Trace(id)
	revokes := func(line []byte) bool { return string(audit.EventOf(line)) == audit.DelegationRevoked }
	if err != nil || len(lines) == 0 || slices.ContainsFunc(lines, revokes) {
		return nil, err
	}
	e, err := audit.ParseEntry(lines[0])
	if err != nil || e.Event != audit.Delegated || len(e.Signatures) != 1 {
		return nil, nil
	}
	d, err := verifyDelegation(snapshot, r.Key.Public(), e.Statement, e.Signatures[0])
	if err != nil || d.ID != id {
		return nil, nil
	}
	return d, nil
}

// openDelegations returns those that have not ended: all of them, or unless to is "" that person's.
func openDelegations(r store.Reader, snapshot *authority.Snapshot, to string) (open []*Delegation, err error) {
	rows, err := r.OpenDelegations(call.Now())
	for _, row := range rows {
		if to != "" && to != row.Delegate {
			continue
		}
		d, err := LoadDelegation(r, snapshot, row.ID)
		if err != nil {
			return nil, err
		}
		if d != nil {
			open = append(open, d)
		}
	}
	return open, err
}

// Delegations returns those that have not ended, those that end soonest first.
func (s Service) Delegations() ([]*Delegation, error) {
	snapshot, err := s.Authority.Refresh()
	if err != nil {
		return nil, err
	}
	return openDelegations(s.Store.Reader, snapshot, "")
}

// Delegate puts in force a delegation that has just been signed, here or elsewhere.
func (s Service) Delegate(statement string, signed signature.Signature) (*Delegation, error) {
	snapshot, err := s.Authority.Refresh()
	if err != nil {
		return nil, err
	}
	d, err := verifyDelegation(snapshot, s.Store.Key.Public(), statement, signed)
	switch {
	case err != nil:
		return nil, err
	case d.Idle != "":
		return nil, errors.New(d.Idle)
	case call.Now().Sub(d.SignedAt).Abs() > MaxSkew:
		return nil, errSkewed
	case !call.IsID(d.ID):
		return nil, errors.New("that is not the id of a delegation")
	}
	record := &audit.Record{Event: audit.Delegated, Delegate: d.To, Statement: statement}
	record.ID, record.For, record.Revision, record.ExpiresAt = d.ID, d.From, snapshot.Revision, d.Until
	record.Approvers, record.Signatures = []string{d.From}, []signature.Signature{signed}
	return d, s.Store.Update(func(tx *store.Tx) error {
		if earlier, err := tx.LatestRecord(d.ID); err != nil || earlier != nil {
			return cmp.Or(err, errors.New("that delegation has been made before; sign a new one"))
		}
		return tx.Delegate(record)
	})
}

// EndDelegationsOf revokes all that a person has given or been given. Is says whether a name is theirs.
func (s Service) EndDelegationsOf(is func(name string) bool, reason string) ([]*Delegation, error) {
	open, err := s.Delegations()
	open = slices.DeleteFunc(open, func(d *Delegation) bool { return !is(d.From) && !is(d.To) })
	if err != nil || len(open) == 0 {
		return nil, err
	}
	return open, s.revoke(reason, open...)
}

func (s Service) revoke(reason string, all ...*Delegation) error {
	return s.Store.Update(func(tx *store.Tx) (err error) {
		for _, d := range all {
			err = errors.Join(err, tx.RevokeDelegation(d.ID, reason))
		}
		return err
	})
}

// MayRevoke reports whether they are one of a delegation's two people, or an admin.
func (a Access) MayRevoke(d *Delegation) bool {
	return a.Admin || a.Snapshot.File.Same(a.Name, d.From) || a.Snapshot.File.Same(a.Name, d.To)
}

// Delegations returns those that have not ended and that they may see.
func (a Access) Delegations() ([]*Delegation, error) {
	open, err := openDelegations(a.service.Store.Reader, a.Snapshot, "")
	return slices.DeleteFunc(open, func(d *Delegation) bool { return !a.Auditor && !a.MayRevoke(d) }), err
}

// RevokeDelegation ends the one whose id begins with prefix. By names them on the record. It only takes
// a right away, so it needs no signature.
func (a Access) RevokeDelegation(prefix, by string) (*Delegation, error) {
	prefix = strings.ToLower(strings.TrimSpace(prefix))
	open, err := a.Delegations()
	open = slices.DeleteFunc(open, func(d *Delegation) bool {
		return prefix == "" || !strings.HasPrefix(d.ID, prefix) || !a.MayRevoke(d)
	})
	switch {
	case err != nil:
		return nil, err
	case len(open) != 1:
		return nil, errors.New("that is not the id of exactly one delegation that you may revoke; " +
			"see `writehold delegate list`")
	}
	return open[0], a.service.revoke("revoked by "+by, open[0])
}
