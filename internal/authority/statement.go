// Package authority knows which policy, trust and pins are in force, and why.
//
// They are the sum of a list of statements. Each process checks every statement
// against the admins of the revision before it, back to the first, so a row in
// the database changes nothing by being there.
package authority

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/record/audit"
)

// A statement is one change, as it is signed and recorded.
type statement struct {
	Event string `json:"event"`
	Store string `json:"store"`
	// Position makes a signature good at one place only. For a policy it counts
	// revisions, so that other statements may land while admins are signing.
	// For the rest it counts statements.
	Position int64  `json:"position"`
	Under    string `json:"under,omitzero"` // the revision in force before it
	// Restore is the id of the latest restore before it, and Restores that of one which it marks.
	Restore  string `json:"restore,omitzero"`
	Restores string `json:"restores,omitzero"`

	Revision    string `json:"revision,omitzero"`
	TrustConfig bool   `json:"trust_config,omitzero"`
	Approver    string `json:"approver,omitzero"` // whose key is recovered

	Server      string `json:"server,omitzero"`
	Fingerprint string `json:"fingerprint,omitzero"`
	Folder      string `json:"folder,omitzero"`
	Pins        []Pin  `json:"pins,omitempty"`
	Surveyed    bool   `json:"surveyed,omitzero"` // Pins are all of the server's tools
	Locked      bool   `json:"locked,omitzero"`   // Pins come from writehold.lock, and replace all before them

	Servers []Acceptance `json:"servers,omitempty"` // that come into force with a policy

	Passkey *Passkey `json:"passkey,omitzero"`
	Freezes []Freeze `json:"freezes,omitempty"` // that begin or end
	Archive *Archive `json:"archive,omitzero"`

	Fleet  *Terms `json:"fleet,omitzero"`
	Orders string `json:"orders,omitzero"` // a digest

	Stored  []string `json:"stored,omitempty"` // the names of secrets
	Removed []string `json:"removed,omitempty"`
}

// A Pin accepts one definition of one tool.
type Pin struct {
	Name   string `json:"name"`
	Digest string `json:"digest,omitzero"` // empty in a revocation, which takes back all
}

// An entry is a stored statement, with what its digests stand for.
type entry struct {
	Statement  string                `json:"statement"`
	Signatures []signature.Signature `json:"signatures,omitempty"`
	Policy     string                `json:"policy,omitzero"` // canonical
	Shape      *launch.Shape         `json:"shape,omitzero"`
	Orders     Envelope              `json:"orders,omitzero"`

	secrets map[string]string // that are stored as it is, and are no part of it
}

func (s statement) isPolicy() bool {
	return s.Event == audit.PolicyApplied || s.Event == audit.KeyRecovered
}

func (s statement) text() string {
	text, _ := json.Marshal(s, jsontext.AllowInvalidUTF8(true)) // only strings and numbers
	return string(text)
}

func (e *entry) parse() (s statement, err error) {
	err = json.Unmarshal([]byte(e.Statement), &s, json.RejectUnknownMembers(true))
	return s, err
}

// approverKeys goes on the record, so that a receipt can show whose a key was without showing the policy.
func approverKeys(policy string) map[string]string {
	keys := map[string]string{}
	if file, err := config.Decode([]byte(policy)); err == nil {
		for name, approver := range file.Approvers {
			keys[name] = approver.Key
		}
	}
	return keys
}

func (e *entry) record(s statement) *audit.Record {
	r := &audit.Record{
		Event: s.Event, Statement: e.Statement, Signatures: e.Signatures,
		Call: call.Call{Server: s.Server, Fingerprint: s.Fingerprint, Revision: s.Under},
	}
	r.Reason = e.fleetReason(s)
	if s.isPolicy() {
		r.Revision, r.ApproverKeys = s.Revision, approverKeys(e.Policy)
	}
	if len(s.Freezes) == 1 {
		r.Agent, r.For, r.Server = s.Freezes[0].Agent, s.Freezes[0].Person, s.Freezes[0].Server
	}
	for _, signed := range e.Signatures {
		r.Approvers = append(r.Approvers, signed.Approver)
	}
	return r
}
