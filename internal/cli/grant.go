package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
)

func (a *app) draftGrant(k *approval.Case, flags *grantFlags) (*grant.View, error) {
	request, err := a.grants().Propose(k)
	if err == nil {
		request, err = flags.over(request)
	}
	if err != nil {
		return nil, err
	}
	return a.grants().Draft(k, request)
}

func (a *app) grantCommand(command *cobra.Command) runFunc {
	signing, flags := a.signing(command), addGrantFlags(command)
	return func(ctx context.Context, args []string) error {
		view, err := a.viewCall(ctx, args[0])
		if err != nil {
			return err
		}
		if view.Case == nil {
			return errors.New("a grant is made from a call that was held and whose arguments are still kept; see `writehold pending`")
		}
		draft, err := a.draftGrant(view.Case, flags)
		if err != nil {
			return err
		}
		if err := a.signGrant(draft, "Sign this grant?", signing); err != nil || !view.State.Waiting() {
			return err
		}
		a.say("Call %s itself is still %s.", view.ID, view.State)
		return nil
	}
}

// signGrant shows a grant and signs just what it showed.
func (a *app) signGrant(v *grant.View, question string, signing *signing) error {
	snapshot, err := a.authority.Current()
	if err != nil {
		return err
	}
	a.printGrant(v)
	signer, err := signing.sign(question, snapshot.File, v.Awaited())
	if err == nil {
		v, err = a.grants().Sign(v, signer)
	}
	if err == nil {
		a.saySigned(v)
	}
	return err
}

// grantAndApprove does the signing of `approve --grant`.
func (a *app) grantAndApprove(draft *grant.View, signer signature.Signer, k *approval.Case, send bool) error {
	signed, err := a.grants().SignAndApprove(draft, signer, k, send)
	if err == nil {
		a.saySigned(signed)
	}
	return err
}

func (a *app) saySigned(v *grant.View) {
	next := "To sign it: writehold grant sign"
	if v.State == grant.Live {
		next = "To end it: writehold grant revoke"
	}
	a.say("%s %s %s", escape.Line(v.AfterSigning()), next, v.ID)
}

func (a *app) printGrant(v *grant.View) {
	a.say("Grant %s", v.ID)
	t := a.table()
	for _, row := range v.Describe() {
		t.row("  "+row.Name, row.Value)
	}
	for _, need := range v.Needs {
		t.field("Needs", need.String())
	}
	t.end()
	a.say("")
	a.printAnswered(v)
}

// printAnswered lists the waiting calls that a grant will let through.
func (a *app) printAnswered(v *grant.View) {
	waiting, err := a.grants().Waiting(v)
	if err != nil {
		a.say("It also answers the waiting calls that it covers, which cannot be listed: %v\n", err)
	}
	if waiting.Answered == nil {
		return
	}
	a.say("%s:", waiting.Heading())
	t := a.table()
	for _, row := range waiting.Rows() {
		t.row("  "+row.ID, escape.Summary(row.AboutWithRisk()))
	}
	t.end()
	a.say("")
}

// tellOfUnsignedGrants uses standard error, so that a list of calls stays just that.
func (a *app) tellOfUnsignedGrants() {
	views, _ := a.grants().List() // `grant list` reports a failure
	for _, v := range views {
		if v.State == grant.Unsigned {
			a.warn(fmt.Sprintf("Grant %s waits for %s: writehold grant sign %[1]s", v.ID, strings.Join(v.Awaited(), " or ")))
		}
	}
}

// hintAtGrant tells whoever has approved a call how to be asked less.
func (a *app) hintAtGrant(k *approval.Case) {
	request, err := a.grants().Propose(k)
	if err != nil || request.Within == "" && len(request.Max) == 0 {
		return // with every argument fixed, a grant would spare nobody anything
	}
	if draft, err := a.grants().Draft(k, request); err == nil {
		a.say("\nTo allow %d calls like it for %s (%s):\n  writehold grant %s",
			request.Uses, config.Duration(request.For), escape.Line(draft.Bounds.Brief()), k.Call.ID)
	}
}

func (a *app) listGrantsCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	return a.withPolicy(func(context.Context, *authority.Snapshot, []string) error {
		views, err := a.grants().List()
		if err != nil {
			return err
		}
		headings := []string{"ID", "STATE", "CALLS", "AGENT", "USED", "EXPIRES IN", "SIGNED BY", "BOUNDS"}
		return printList(a, views, "There is no grant.", headings, func(t table, v *grant.View) {
			t.row(v.ID, string(v.State), v.Server+"."+v.Tool, v.Agent, v.Extent(), until(v.ExpiresAt),
				join(v.Approvers), v.Brief())
		})
	})
}

func (a *app) signGrantCommand(command *cobra.Command) runFunc {
	signing := a.signing(command)
	return a.withPolicy(func(_ context.Context, _ *authority.Snapshot, args []string) error {
		v, err := a.grants().Find(args[0])
		if err != nil {
			return err
		}
		if v.State != grant.Unsigned {
			return fmt.Errorf("grant %s waits for no signature: it is %s", v.ID, v.State)
		}
		return a.signGrant(v, "Sign this grant?", signing)
	})
}

func (a *app) renewGrantsCommand(command *cobra.Command) runFunc {
	signing := a.signing(command)
	return a.withPolicy(func(_ context.Context, _ *authority.Snapshot, args []string) error {
		v, err := a.grants().Find(args[0])
		if err == nil {
			v, err = a.grants().Renewal(v)
		}
		if err != nil {
			return err
		}
		return a.signGrant(v, "Renew this grant?", signing)
	})
}

func (a *app) revokeGrantCommand(command *cobra.Command) runFunc {
	all := command.Flags().Bool("all", false, "revoke every grant")
	return func(ctx context.Context, args []string) error {
		if *all == (len(args) == 1) {
			return usageError("give a grant's id, or --all")
		}
		if _, err := a.inForce(ctx); err != nil {
			return err
		}
		views, err := a.grants().List()
		if err == nil && !*all {
			views = make([]*grant.View, 1)
			views[0], err = a.grants().Find(args[0])
		}
		if err != nil {
			return err
		}
		for _, v := range views {
			if err := a.grants().Revoke(v.ID, "the OS user "+agents.OSUser()); err != nil && !errors.Is(err, grant.ErrEnded) {
				return err
			}
		}
		if *all {
			a.say("Revoked %s.", phrase.Count(len(views), "grant"))
		} else {
			a.say("Revoked 1 grant. %s", escape.Line(a.grants().AfterRevoking(views[0])))
		}
		return nil
	}
}

func (a *app) exceptionCommand(command *cobra.Command) runFunc {
	signing := a.signing(command)
	reason := command.Flags().String("reason", "", "your reason; this `text` is signed and recorded")
	period := command.Flags().String("for", "1h", "the `time` that the exception lasts, at most 24h")
	return func(ctx context.Context, args []string) error {
		var lasts config.Duration
		if err := lasts.UnmarshalText([]byte(*period)); err != nil {
			return usageError("--for is " + err.Error())
		}
		view, err := a.viewCall(ctx, args[0])
		if err != nil {
			return err
		}
		if view.Case == nil {
			return errors.New("an exception is made from a tool call that a rule denied and whose arguments are still kept; see `writehold log`")
		}
		draft, err := a.grants().DraftException(view.Case, *reason, time.Duration(lasts))
		if err == nil {
			err = a.printView(view, false)
		}
		if err != nil {
			return err
		}
		a.say("")
		return a.signGrant(draft, "Sign this exception?", signing)
	}
}
