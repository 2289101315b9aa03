package approval

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/store"
)

// A Verdict is what a person says of a call.
type Verdict string

// The verdicts.
const (
	Approve     Verdict = "approve"
	Reject      Verdict = "reject"
	Happened    Verdict = "happened"
	NotHappened Verdict = "not_happened"
)

// An Answer is a person's own part of a statement.
type Answer struct {
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason,omitzero"`
	Send    bool    `json:"send,omitzero"` // send it without waiting for its requester
}

// A statement is what a person signs: one answer to exactly one call.
type statement struct {
	Event           string    `json:"event"`
	Store           string    `json:"store"`
	CallID          string    `json:"call_id"`
	Agent           string    `json:"agent"`
	ActingFor       string    `json:"acting_for"`
	Server          string    `json:"server"`
	Instance        string    `json:"instance"`
	Tool            string    `json:"tool"`
	ToolDigest      string    `json:"tool_digest"`
	ArgumentsDigest string    `json:"arguments_digest"`
	PreviewDigest   string    `json:"preview_digest,omitzero"`
	Revision        string    `json:"policy_revision"`
	ExpiresAt       time.Time `json:"expires_at,omitzero"`
	Approver        string    `json:"approver"`
	Answer          `json:",embed"`
	SignedAt        time.Time `json:"signed_at"`
}

// Statement returns the text that approver signs to give an answer to c, a call of the store with that public key.
func Statement(store string, c *call.Call, approver string, answer Answer, at time.Time) string {
	text, _ := json.Marshal(statement{ // only strings and times
		"decision", store, c.ID, c.Agent, c.For, c.Server, c.Instance, c.Tool, c.ToolDigest,
		c.ArgumentsDigest, c.PreviewDigest, c.Revision, c.ExpiresAt, approver, answer, at,
	}, jsontext.AllowInvalidUTF8(true))
	return string(text)
}

func (k *Case) statement(approver string, answer Answer, at time.Time) string {
	return Statement(k.store, k.Call, approver, answer, at)
}

// Subject returns all that a statement says of the call, without anybody's answer.
func (k *Case) Subject() string { return k.statement("", Answer{}, time.Time{}) }

// verified returns a stored decision's statement and who signed it, if it is
// about this very call and today's policy takes the signature for theirs.
func (k *Case) verified(d store.Decision) (s statement, m config.Member, err error) {
	if json.Unmarshal([]byte(d.Statement), &s) != nil || d.Statement != k.statement(d.Approver, s.Answer, s.SignedAt) {
		return s, m, errors.New("the call is not the one that was shown")
	}
	m, err = k.Snapshot.Signatory(d.Signature, d.Statement)
	if errors.Is(err, authority.ErrFrozen) {
		return s, m, err
	}
	if err != nil {
		return s, m, fmt.Errorf("the key is not %s's in the policy in force: %w", d.Approver, err)
	}
	if authority.Attested(d.Signature) && m.Login == nil {
		return s, m, k.PermitsAttested(m.Name, s.Verdict)
	}
	return s, m, k.Permits(m, s.Verdict)
}

var errNotServed = errors.New("this call came through `writehold run`, where the agent can read the key that vouches for Slack users and sign-ins")

// Shown returns the fields that today's policy lets a message show, taken from the checked payload.
func (k *Case) Shown() wire.Object { return k.Tool.Shown(k.Facts) }

// Attestable returns why the gateway's word that somebody pressed a button
// cannot give the verdict on this call, if it cannot.
func (k *Case) Attestable(verdict Verdict) error {
	lacksPreview := k.Facts.PreviewFailed && (!k.Facts.PreviewOptional || k.Tool.KeysReadPreview())
	switch shown := k.Shown(); {
	case !k.Call.Served:
		return errNotServed
	case verdict != Approve:
		return nil
	case len(shown) == 0:
		return errors.New("this call has no `show` fields, and nobody should approve blind")
	case lacksPreview || slices.ContainsFunc(shown, func(m wire.Member) bool { return policy.LeftOut(m.Value) }):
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
