// Package grant lets people approve calls like one that they have seen, within
// bounds, a number of times, for a while.
//
// A grant has force only through its signatures, which are checked against the
// approvers of the day. Its uses and its revocation are records in the log, so
// there is no count that could be set back without breaking the chain.
package grant

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/store/statekey"
)

// Terms are what the signers of a grant agree to.
type Terms struct {
	ID             string `json:"id"`
	From           string `json:"from_call"`       // the call that they were shown
	Renews         string `json:"renews,omitzero"` // the grant that it carries into a new revision
	call.Requester `json:",embed"`
	Server         string    `json:"server"`
	Instance       string    `json:"instance"`
	Tool           string    `json:"tool"`
	ToolDigest     string    `json:"tool_digest"`
	Revision       string    `json:"policy_revision"`
	RevisionNumber int64     `json:"revision_number"`
	Answers        []string  `json:"answers"` // the ask rules that held that call or "default", and perhaps "untrusted_input"
	Bounds         Bounds    `json:"bounds"`
	OnPreview      bool      `json:"on_preview,omitzero"` // a call acts on what its preview shows, such as a draft
	Uses           int       `json:"uses"`
	MadeAt         time.Time `json:"made_at"`
	ExpiresAt      time.Time `json:"expires_at"`

	Risks     []reading.Kind `json:"risks,omitempty"` // those of that call. It covers no call that has another
	Exception *Exception     `json:"exception,omitzero"`
}

// A Grant is terms, and the signatures that they have so far.
type Grant struct {
	Terms      `json:",embed"`
	Signatures []signature.Signature `json:"signatures"`
}

// statement returns the text that each approver signs. It goes on the record,
// so the values of its bounds are in it only as salted digests.
func (t Terms) statement(key *statekey.Key) string {
	t.Bounds = t.Bounds.digested(func(value []byte) string { return key.Digest(t.ID, value) })
	return string(encode(struct {
		Event string `json:"event"`
		Store string `json:"store"`
		Terms `json:",embed"`
	}{"grant", key.Public(), t}))
}

func encode(value any) []byte {
	// Only strings, numbers, times, and JSON that has been parsed.
	text, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
	return text
}

func decode(stored []byte) (*Grant, error) {
	g := new(Grant)
	if err := json.Unmarshal(stored, g, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("a grant cannot be read; a newer writehold may have written it: %w", err)
	}
	return g, nil
}

// signers returns those whose signature is good under the keys of snapshot.
func (g *Grant) signers(key *statekey.Key, snapshot *authority.Snapshot) (names []string) {
	statement := g.statement(key)
	for _, signed := range g.Signatures {
		if snapshot.Verify(signed, statement) == nil {
			names = append(names, signed.Approver)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// demands returns what a policy demands of the asks that t answers, and nil if
// it no longer has one of them.
func (t Terms) demands(file *config.File) (demands []config.Demand) {
	if t.Exception != nil {
		return t.Exception.Demands
	}
	for _, cause := range t.asks() {
		var own config.Approval
		if i := slices.IndexFunc(file.Rules, func(r config.Rule) bool { return r.Name == cause && r.Verdict == call.Ask }); i >= 0 {
			own = file.Rules[i].Approval
		} else if cause != call.ByDefault {
			return nil
		}
		demands = append(demands, file.ApprovalFor(t.Server, own).Demand)
	}
	return demands
}

// A history is what the log says of a grant.
type history struct {
	used    int
	revoked bool
}

func (t Terms) open(h history, now time.Time) bool {
	return !h.revoked && (h.used < t.Uses || t.Exception != nil) && now.Before(t.ExpiresAt)
}

func (t Terms) history(r store.Reader) (history, error) {
	latest, err := r.LatestRecord(t.ID)
	if err != nil {
		return history{}, err
	}
	if latest == nil {
		return history{revoked: true}, nil // what is not on the record has no force
	}
	return history{latest.Used, latest.Event == audit.GrantRevoked}, nil
}

// record begins one of the grant's own records, which are filed under its id.
func (t Terms) record(event string, used int) *audit.Record {
	record := &audit.Record{Event: event, Used: used, Call: *t.calls()}
	record.ID, record.Grant, record.Revision, record.ExpiresAt = t.ID, t.ID, t.Revision, t.ExpiresAt
	return record
}

// calls returns what all the calls that t is for have in common.
func (t Terms) calls() *call.Call {
	return &call.Call{
		Origin: call.Origin{Requester: t.Requester}, Server: t.Server, Instance: t.Instance,
		Tool: t.Tool, ToolDigest: t.ToolDigest,
	}
}

// termsFrom begins the terms of a grant for calls like k, which lasts from now.
func termsFrom(k *approval.Case, lasts time.Duration) Terms {
	c, now := k.Call, call.Now()
	return Terms{
		ID: call.NewID(), From: c.ID, Requester: c.Requester, Server: c.Server, Instance: c.Instance, Tool: c.Tool, ToolDigest: c.ToolDigest,
		Revision: k.Snapshot.Revision, RevisionNumber: k.Snapshot.RevisionNumber(), MadeAt: now, ExpiresAt: now.Add(lasts),
	}
}

// asks returns the rules that the grant answers, or the default if it has none.
// Untrusted input brings no approvers of its own.
func (t Terms) asks() []string {
	asks := slices.DeleteFunc(slices.Clone(t.Answers), func(cause string) bool { return cause == call.ByUntrusted })
	if len(asks) == 0 {
		return []string{call.ByDefault}
	}
	return asks
}
