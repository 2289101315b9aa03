package approval

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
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

// Known reports whether v is one of the verdicts.
func (v Verdict) Known() bool {
	return v == Approve || v == Reject || v == Happened || v == NotHappened
}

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
	if err != nil {
		return s, m, fmt.Errorf("the key is not %s's in the policy in force: %w", d.Approver, err)
	}
	if authority.Attested(d.Signature) && m.Login == nil {
		return s, m, k.PermitsAttested(m.Name, s.Verdict)
	}
	return s, m, k.Permits(m, s.Verdict)
}
