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
	Seat    `json:",embed"`
}

// A Seat says for whom a delegate answers. It is zero for somebody who answers in their own right.
type Seat struct {
	For        string `json:"for,omitzero"`
	Delegation string `json:"delegation,omitzero"`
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

// Errors of verified.
var (
	errNoDelegation = errors.New("the delegation has ended, or does not cover this call")
	errUnread       = errors.New("a delegation cannot be read")
)

// verified returns a stored decision's statement and the vote that it is, if it is
// about this very call and today's policy takes the signature for its signer's.
func (k *Case) verified(d store.Decision) (s statement, v vote, err error) {
	if json.Unmarshal([]byte(d.Statement), &s) != nil || d.Statement != k.statement(d.Approver, s.Answer, s.SignedAt) {
		return s, v, errors.New("the call is not the one that was shown")
	}
	v.signer, err = k.Snapshot.Signatory(d.Signature, d.Statement)
	if errors.Is(err, authority.ErrFrozen) {
		return s, v, err
	}
	if err != nil {
		return s, v, fmt.Errorf("the key is not %s's in the policy in force: %w", d.Approver, err)
	}
	// A clock that is ahead does not bring an escalation forward.
	v.at = slices.MinFunc([]time.Time{s.SignedAt, call.Now()}, time.Time.Compare)
	if s.Seat != (Seat{}) {
		v.by, err = LoadDelegation(k.reader, k.Snapshot, s.Delegation)
		if err != nil {
			return s, v, fmt.Errorf("%w: %w", errUnread, err)
		}
		if v.by != nil && v.by.frozen != nil {
			return s, v, v.by.frozen
		}
		if v.by == nil || v.by.From != s.For || !k.panel().takes(v) {
			return s, v, errNoDelegation
		}
	}
	judges := k.panel().takes(v)
	if authority.Attested(d.Signature) && v.signer.Login == nil {
		return s, v, k.permitsAttested(v.signer.Name, s.Verdict, judges)
	}
	return s, v, k.permits(v.signer, s.Verdict, judges)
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
	return k.permitsAttested(approver, verdict, k.Judges(k.Snapshot.File.Listed(approver)))
}

func (k *Case) permitsAttested(approver string, verdict Verdict, judges bool) error {
	soleOperator := k.Snapshot.File.SoleApprover() &&
		slices.ContainsFunc(k.demands(), func(d call.Demand) bool { return slices.Contains(d.Approvers, config.Operator) })
	if soleOperator || k.Snapshot.File.Same(approver, k.Call.For) {
		return fmt.Errorf("%s may not decide this call from Slack: the agent acts for them", approver)
	}
	if err := k.permits(k.Snapshot.File.Listed(approver), verdict, judges); err != nil {
		return err
	}
	return k.Attestable(verdict)
}
