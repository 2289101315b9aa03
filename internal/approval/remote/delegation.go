package remote

import (
	"context"
	"errors"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
)

// A DelegationDraft is what an approver's machine lacks to draw up a delegation.
type DelegationDraft struct {
	Store string `json:"store"`
	From  string `json:"from"`
	To    string `json:"to"`
}

// A DelegationWish names a delegate, and how long for.
type DelegationWish struct {
	To    string          `json:"to"`
	Lasts config.Duration `json:"lasts"`
}

// A SignedDelegation is the statement of a delegation, and its giver's signature.
type SignedDelegation struct {
	Statement string              `json:"statement"`
	Signature signature.Signature `json:"signature"`
}

// A Revocation names a delegation by the start of its id.
type Revocation struct {
	ID     string `json:"id"`
	OSUser string `json:"os_user,omitzero"` // stands on the record if no key has said who asks
}

// The operations on delegations.
var (
	DraftDelegation = Operation[DelegationWish, DelegationDraft]{Name: "draft-delegation", For: Approvers, Run: draft}

	Delegate = Operation[SignedDelegation, *approval.Delegation]{Name: "delegate", For: Approvers,
		Run: func(_ context.Context, a Asker, d SignedDelegation) (*approval.Delegation, error) {
			if authority.Attested(d.Signature) {
				return nil, errors.New("that is not signed by an approver's key")
			}
			return a.Service.Delegate(d.Statement, d.Signature)
		}}

	Delegations = Operation[struct{}, []*approval.Delegation]{Name: "delegations", For: Members,
		Run: func(_ context.Context, a Asker, _ struct{}) ([]*approval.Delegation, error) { return a.Delegations() }}

	RevokeDelegation = Operation[Revocation, *approval.Delegation]{Name: "revoke-delegation", For: Members,
		Run: func(_ context.Context, a Asker, r Revocation) (*approval.Delegation, error) {
			if a.Local() {
				return a.RevokeDelegation(r.ID, r.OSUser)
			}
			return a.RevokeDelegation(r.ID, a.Name)
		}}
)

// draft refuses a wish before anybody is asked to sign it.
func draft(_ context.Context, a Asker, wish DelegationWish) (DelegationDraft, error) {
	d := DelegationDraft{a.Service.Store.Key.Public(), a.Name, approval.DelegateName(a.Snapshot.File, wish.To)}
	return d, approval.NewDelegation(d.From, d.To, time.Duration(wish.Lasts)).Check(a.Snapshot.File)
}
