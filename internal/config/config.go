// Package config loads and checks writehold.yaml.
package config

import (
	"cmp"
	"time"

	"github.com/writehold/writehold/internal/call"
)

// A File is the meaning of a writehold.yaml: no comments, order or spelling.
//
// Its JSON form is what admins sign and the store keeps, so a field's JSON name
// and meaning never change, and a new field is left out when it is empty.
type File struct {
	Approvers map[string]Approver `json:"approvers,omitempty"`
	Admins    Demand              `json:"admins,omitzero"` // as written; see AdminDemand
	Agents    map[string]Agent    `json:"agents,omitempty"`
	Removed   []string            `json:"removed,omitempty"` // sorted, in lower case; see IsRemoved
	Approval  Approval            `json:"approval,omitzero"`
	Retention Retention           `json:"retention,omitzero"`
	Servers   map[string]Server   `json:"servers,omitempty"`
	Rules     []Rule              `json:"rules,omitempty"`    // sorted by name
	Limits    []Limit             `json:"limits,omitempty"`   // sorted by name
	Autonomy  Autonomy            `json:"autonomy,omitempty"` // of an agent that sets none, or is not listed
	Notify    Notify              `json:"notify,omitzero"`

	Guardrails Guardrails `json:"guardrails,omitzero"`
	Exec       Exec       `json:"exec,omitzero"`
	Observe    Observe    `json:"observe,omitzero"` // see ObservedUntil

	Store    string   `json:"-"` // where the policy is kept, and so no part of it
	Issuers  []Issuer `json:"issuers,omitempty"`
	SSO      *SSO     `json:"sso,omitzero"`
	Evidence Evidence `json:"evidence,omitzero"`
	Fleet    Fleet    `json:"fleet,omitzero"` // for laptops, and not for this gateway's own calls

	Auditors map[string]Auditor `json:"auditors,omitempty"`
}

// An Approver is a person who may sign.
type Approver struct {
	Key      string   `json:"key,omitempty"`      // "type base64", an OpenSSH public key without its comment
	Recovery string   `json:"recovery,omitempty"` // the public key that their recovery code stands for
	Groups   []string `json:"groups,omitempty"`
	Slack    string   `json:"slack,omitempty"` // their member id in the workspace of Notify.Slack
	OIDC     []string `json:"oidc,omitempty"`  // what issuers call them, in lower case; see File.Person
}

// Operator, in a list of approvers, is the person for whom the agent acts.
const Operator = "operator"

// A Demand is met by Quorum different people out of Approvers.
type Demand struct {
	Approvers []string `json:"approvers,omitempty"` // names, groups and Operator; empty means any approver
	Quorum    int      `json:"quorum,omitzero"`     // 0 inherits, and in the end is 1

	Escalate call.Escalation `json:"escalate,omitzero"`
}

// An Agent is a program that calls tools.
type Agent struct {
	For   string `json:"for,omitempty"`   // the person it acts for; empty means the OS user
	Token string `json:"token,omitempty"` // "sha256:HEX" of its bearer token, or a secret reference to the token

	Autonomy Autonomy `json:"autonomy,omitempty"` // see File.AutonomyOf
}

// Approval says who answers a held call, and how long everybody waits. An
// empty field inherits: rule, then server, then file, then the default.
type Approval struct {
	Demand
	Wait    *Duration `json:"wait,omitzero"`    // how long a held call stays open; 0s answers at once
	Expires Duration  `json:"expires,omitzero"` // how long approvers have
	Collect Duration  `json:"collect,omitzero"` // how long after approval the call may still be sent
	Send    *bool     `json:"send,omitzero"`    // an approved call is sent without waiting for its requester
}

// Retention says how long, and how many, payloads are kept.
type Retention struct {
	Details Duration `json:"details,omitzero"`
	MiB     int      `json:"mib_per_requester,omitzero"`
}

// DefaultRetainedMiB is Retention.MiB where the file is silent.
const DefaultRetainedMiB = 1024

// Usual returns how long the payloads of a tool without a retain of its own are kept.
func (r Retention) Usual() time.Duration { return cmp.Or(time.Duration(r.Details), DefaultRetention) }

// Bytes returns how much is kept of a requester's held calls, and again of the allowed and of the approved ones.
func (r Retention) Bytes() int64 { return int64(cmp.Or(r.MiB, DefaultRetainedMiB)) << 20 }

// A Launch is how to reach a server, as a person wrote it: references such as
// ${env:X} are not expanded.
type Launch struct {
	Command   []string          `json:"command,omitempty"`
	URL       string            `json:"url,omitempty"`
	Transport string            `json:"transport,omitempty"` // "sse" for HTTP+SSE; empty finds out
	Env       map[string]string `json:"env,omitempty"`
	Headers   map[string]string `json:"headers,omitempty"`
	Cwd       string            `json:"cwd,omitempty"`
	Sandbox   *Sandbox          `json:"sandbox,omitzero"`
}

// A Server is one MCP server, or a site. Its Launch may be empty when hosts give it on
// the command line.
type Server struct {
	Launch
	Site
	Timeout  Duration        `json:"timeout,omitzero"`
	Approval Approval        `json:"approval,omitzero"`
	Tools    map[string]Tool `json:"tools,omitempty"`   // by name or glob
	Pins     string          `json:"pins,omitempty"`    // PinsFollow, or empty
	Shared   bool            `json:"shared,omitzero"`   // under serve, one connection for all requesters
	Bridge   bool            `json:"bridge,omitzero"`   // offer hosts the modern revision even if the server lacks it
	Methods  []string        `json:"methods,omitempty"` // globs of methods outside MCP that may pass
	OAuth    *OAuth          `json:"oauth,omitzero"`
	Observe  Observe         `json:"observe,omitzero"` // in place of the file's
	Gateway  bool            `json:"gateway,omitzero"` // it is a writehold, and is believed when it says that it sent nothing

	AllowHTTP        bool `json:"allow_http,omitzero"`        // its credentials may cross the network unencrypted
	AllowUnsandboxed bool `json:"allow_unsandboxed,omitzero"` // its program may read the key that vouches for Slack users and sign-ins

	Resources Resources `json:"resources,omitzero"`

	Credentials Credentials `json:"credentials,omitzero"`
	Intents     bool        `json:"intents,omitzero"` // its writes are made elsewhere, and only announced here
}

// PinsFollow accepts and records every change of a server's definitions.
const PinsFollow = "follow"

// OAuth is what writehold cannot discover about signing in to a server.
type OAuth struct {
	Account           string   `json:"account,omitempty"` // whose login `serve` uses; see ForAll
	Grant             string   `json:"grant,omitempty"`   // "client_credentials"; empty means `writehold login`
	ClientID          string   `json:"client_id,omitempty"`
	ClientSecret      string   `json:"client_secret,omitempty"`       // a secret reference
	PrivateKey        string   `json:"private_key,omitempty"`         // a secret reference to a PEM key, for private_key_jwt
	ClientMetadataURL string   `json:"client_metadata_url,omitempty"` // a client ID metadata document
	Issuer            string   `json:"issuer,omitempty"`              // the only issuer that the client's secret may go to
	RedirectURI       string   `json:"redirect_uri,omitempty"`        // empty is http://127.0.0.1/callback
	RedirectPort      int      `json:"redirect_port,omitzero"`        // 0 picks a free one
	Scopes            []string `json:"scopes,omitempty"`
}

// A Tool is what the policy says of one tool, or of a glob of them.
type Tool struct {
	Class      call.Class   `json:"class,omitempty"`
	Effects    call.Effects `json:"effects,omitempty"`
	ReadWhen   string       `json:"read_when,omitempty"` // CEL over args
	Purpose    string       `json:"purpose,omitempty"`
	Show       []string     `json:"show,omitempty"`  // fields that are safe in records
	Scope      []string     `json:"scope,omitempty"` // the arguments that say where a call reaches
	Preview    *Preview     `json:"preview,omitzero"`
	Stage      bool         `json:"stage,omitzero"` // agents also get stage_<tool>
	AlwaysAsk  bool         `json:"always_ask,omitzero"`
	Repeatable bool         `json:"repeatable,omitzero"`
	Retain     Duration     `json:"retain,omitzero"`
	Ignore     []string     `json:"ignore,omitempty"` // definition fields that may change freely

	Reading

	Counterparty string   `json:"counterparty,omitempty"` // CEL: whom a call deals with
	OncePer      []string `json:"once_per,omitempty"`     // CEL: the parts of a key that may be acted on once
	OnceWith     string   `json:"once_with,omitempty"`    // server.tool, whose keys it shares
	Errors       string   `json:"errors,omitempty"`       // ErrorsUncertain, or empty

	Returns []call.Label `json:"returns,omitempty"` // the labels that a run gets by calling it
	Redact  []string     `json:"redact,omitempty"`  // RedactCredentials, and regular expressions

	CallID    string     `json:"call_id,omitempty"` // the argument that receives the call's id
	Reconcile *Reconcile `json:"reconcile,omitzero"`
	Undo      *Undo      `json:"undo,omitzero"`
}

// A Preview is a read whose result shows what a call would change.
type Preview struct {
	Tool string            `json:"tool"`
	Args map[string]string `json:"args,omitempty"` // CEL over args

	Creates string   `json:"creates,omitempty"` // CEL over args: there is nothing to read yet
	Pick    Pick     `json:"pick,omitzero"`
	Missing string   `json:"missing,omitempty"` // CEL over args, result and error
	Take    string   `json:"take,omitempty"`    // CEL over args and result: the part of it that is the preview
	Ignore  []string `json:"ignore,omitempty"`  // fields that are dropped from the preview

	// What the diff compares, each CEL over args and preview.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	Edits  string `json:"edits,omitempty"`
}

// A Pick takes one item out of a list in a preview tool's result.
type Pick struct {
	From  string `json:"from,omitempty"` // the list's field; empty if the result is the list
	Where string `json:"where"`          // CEL over args and item
}

// A Reconcile is a read, the probe, that tells whether an uncertain call happened.
type Reconcile struct {
	Tool string            `json:"tool"`
	Args map[string]string `json:"args,omitempty"` // CEL over args and call_id
	When string            `json:"when"`           // CEL over args, call_id, result and error
}

// A Rule gives a verdict for the calls that it matches.
type Rule struct {
	Name    string       `json:"name"`
	Verdict call.Verdict `json:"verdict"`
	Tools   []string     `json:"tools"` // globs of server.tool
	When    string       `json:"when,omitempty"`
	Reason  string       `json:"reason,omitempty"`
	Approval

	Despite    []call.Label `json:"despite,omitempty"`   // an allow holds although the run has this label
	Exceptions bool         `json:"exceptions,omitzero"` // people can lift a deny to an ask
}

// ErrorsUncertain marks a tool whose error answer may hide a write.
const ErrorsUncertain = "uncertain"

// Autonomy is the most that an agent may do, whatever the rules allow.
type Autonomy string

// The levels, from least to most.
const (
	ReadOnly   Autonomy = "read_only"
	StageOnly  Autonomy = "stage_only"
	Supervised Autonomy = "supervised" // every act asks
	Bounded    Autonomy = "bounded"    // rules decide
)

// Meaning says for a person what the level does.
func (a Autonomy) Meaning() string {
	switch a {
	case ReadOnly:
		return "this agent may only read"
	case StageOnly:
		return "this agent may only read and stage"
	case Supervised:
		return "each act of this agent needs approval, even if a rule allows it"
	}
	return "the rules decide what this agent may do"
}

// AutonomyOf returns an agent's autonomy, whether or not the file lists it.
func (f *File) AutonomyOf(agent string) Autonomy {
	return cmp.Or(f.Agents[agent].Autonomy, f.Autonomy, Bounded)
}
