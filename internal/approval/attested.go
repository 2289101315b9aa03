package approval

import (
	"errors"
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
)

var errNotServed = errors.New("this call came through `writehold run`, where the agent can read the key that vouches for Slack users and sign-ins")

// Shown returns the fields that today's policy lets a message show, taken from the checked payload.
func (k *Case) Shown() wire.Object { return k.Tool.Shown(k.Facts) }

// Attestable returns why the gateway's word that somebody pressed a button
// cannot give the verdict on this call, if it cannot.
func (k *Case) Attestable(verdict Verdict) error {
	switch shown := k.Shown(); {
	case !k.Call.Served:
		return errNotServed
	case verdict != Approve:
		return nil
	case len(shown) == 0:
		return errors.New("this call has no `show` fields, and nobody should approve blind")
	case k.Facts.PreviewFailed || slices.ContainsFunc(shown, func(m wire.Member) bool { return policy.LeftOut(m.Value) }):
		return errors.New("not all of this call's `show` fields can be shown, and nobody should approve blind")
	}
	return nil
}

// PermitsAttested returns why approver may not give the verdict by a button, if they may not.
func (k *Case) PermitsAttested(approver string, verdict Verdict) error {
	soleOperator := k.Snapshot.File.SoleApprover() &&
		slices.ContainsFunc(k.demands(), func(d call.Demand) bool { return slices.Contains(d.Approvers, config.Operator) })
	if soleOperator || k.Snapshot.File.Same(approver, k.Call.For) {
		return fmt.Errorf("%s may not decide this call from Slack: the agent acts for them", approver)
	}
	if err := k.Permits(k.Snapshot.File.Listed(approver), verdict); err != nil {
		return err
	}
	return k.Attestable(verdict)
}
