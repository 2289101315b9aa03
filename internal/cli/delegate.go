package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
)

func (a *app) delegateCommand(command *cobra.Command) runFunc {
	source := a.callSource(command)
	lasts := command.Flags().String("for", "", "the `time` that it lasts, such as 12h or 7d; at most 30d")
	return func(ctx context.Context, args []string) error {
		wish := remote.DelegationWish{To: args[0]}
		if wish.Lasts.UnmarshalText([]byte(*lasts)) != nil {
			return usageError("say how long it lasts with --for, such as --for 12h or --for 7d")
		}
		draft, err := ask(ctx, source, remote.DraftDelegation, wish)
		if err != nil {
			return err
		}
		question := fmt.Sprintf("Let %s decide on calls for you, for %s?", escape.Line(draft.To), wish.Lasts)
		signer, err := source.signAsDelegator(question, draft)
		if err != nil {
			return err
		}
		terms := approval.NewDelegation(signer.Approver, draft.To, time.Duration(wish.Lasts))
		signed := remote.SignedDelegation{Statement: terms.Statement(draft.Store)}
		signed.Signature, err = signer.Sign(signed.Statement)
		if err == nil {
			_, err = ask(ctx, source, remote.Delegate, signed)
		}
		if err == nil {
			a.say("Delegation %s: %s.", terms.ID, escape.Line(terms.String()))
			revoke := "writehold delegate revoke " + terms.ID
			if source.gateway != "" {
				revoke += " --gateway " + source.client.Address()
			}
			a.say("To end it sooner: %s", revoke)
		}
		return err
	}
}

func (s *callSource) signAsDelegator(question string, draft remote.DelegationDraft) (signature.Signer, error) {
	if s.gateway != "" {
		return signature.Signer{Approver: draft.From, Key: s.client.Key}, s.confirm(question)
	}
	snapshot, err := s.app.authority.Current()
	if err != nil {
		return signature.Signer{}, err
	}
	return s.sign(question, snapshot.File, snapshot.File.Eligible(nil, draft.To))
}

func (a *app) listDelegationsCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	source := a.readOnlySource(command)
	return func(ctx context.Context, _ []string) error {
		open, err := ask(ctx, source, remote.Delegations, struct{}{})
		if err != nil {
			return err
		}
		headings := []string{"ID", "FROM", "TO", "UNTIL", "STATE"}
		return printList(a, open, "There is no delegation.", headings, func(t table, d *approval.Delegation) {
			state := "in force"
			if d.Idle != "" {
				state = "does not count: " + d.Idle
			}
			t.row(d.ID, d.From, d.To, phrase.Time(d.Until), state)
		})
	}
}

func (a *app) revokeDelegationCommand(command *cobra.Command) runFunc {
	source := a.readOnlySource(command)
	return func(ctx context.Context, args []string) error {
		d, err := ask(ctx, source, remote.RevokeDelegation, remote.Revocation{ID: args[0], OSUser: agents.OSUser()})
		if err == nil {
			a.say("%s", escape.Line(d.AfterRevoking()))
		}
		return err
	}
}
