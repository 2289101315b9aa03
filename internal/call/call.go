// Package call holds the Call and its state machine. It does no I/O.
package call

import (
	"cmp"
	"crypto/rand"
	"encoding/base32"
	"encoding/binary"
	"hash/maphash"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
)

// A Call is everything known about one call except its payloads. Its JSON form
// is the body of each of its records, so a field here must be safe to log.
type Call struct {
	ID     string `json:"call_id,omitzero"`
	Origin `json:",embed"`

	Server      string  `json:"server,omitzero"`
	Fingerprint string  `json:"server_fingerprint,omitzero"` // of the launch as it was trusted
	Instance    string  `json:"instance,omitzero"`           // of the launch as it really runs
	Tool        string  `json:"tool,omitzero"`
	Method      string  `json:"method,omitzero"`      // of a request that is not a tool call; Tool is then the same, or empty
	ToolDigest  string  `json:"tool_digest,omitzero"` // the pin that it was judged under
	Schema      Fit     `json:"schema,omitzero"`      // empty unless its arguments are not known to fit that
	Class       Class   `json:"class,omitzero"`
	Effects     Effects `json:"effects,omitempty"`
	Risky       bool    `json:"risky,omitzero"` // it was held, denied or observed, and has risks, which are payload
	Mode        string  `json:"mode,omitzero"`
	ModeCause   Cause   `json:"mode_cause,omitzero"` // why it is advisory
	Sandbox     Sandbox `json:"sandbox,omitzero"`    // of its requester
	Served      bool    `json:"served,omitzero"`     // it was held by serve, and not by run
	Intent      bool    `json:"intent,omitzero"`     // its requester makes it, and writehold sends nothing
	PreviewOf   string  `json:"preview_of,omitzero"` // the call whose preview this read fetched
	ProbeOf     string  `json:"probe_of,omitzero"`   // the call whose write this read looked for
	Undoes      string  `json:"undoes,omitzero"`     // the call that it takes back
	Undoable    bool    `json:"undoable,omitzero"`   // when it was judged; why not is payload

	UndoAskedBy string `json:"undo_asked_by,omitzero"` // who, in words; an undo's Requester is its original's

	ArgumentsDigest string     `json:"arguments_digest,omitzero"`
	PreviewDigest   string     `json:"preview_digest,omitzero"` // empty if the tool has no preview
	Shown           wire.Value `json:"shown,omitzero"`          // the fields that the policy names
	Scope           wire.Value `json:"scope,omitzero"`          // the arguments that the policy names as its scope

	Revision  string       `json:"policy_revision,omitzero"`
	Rules     []RuleResult `json:"rules,omitempty"`
	Verdict   Verdict      `json:"verdict,omitzero"`
	By        []string     `json:"by,omitempty"`      // the rules, or the built-in causes, behind the verdict
	Demands   []Demand     `json:"demands,omitempty"` // what was asked for when the call was held
	Approvers []string     `json:"approvers,omitempty"`
	Grant     string       `json:"grant,omitzero"`  // that allowed it; Approvers are then its signers
	Staged    string       `json:"staged,omitzero"` // the staged change that it submits

	DecidedFor DecidedFor `json:"decided_for,omitempty"` // for those of the Approvers who signed as delegates

	ObservedUntil time.Time `json:"observed_until,omitzero"` // when the observe that allowed it was to end

	OverLimits []string `json:"over_limits,omitempty"` // the limits that it did not fit
	Repeats    string   `json:"repeats,omitzero"`      // the earlier call that has its once_per key
	Reserves   bool     `json:"reserves,omitzero"`     // it took a Reservation, which its later states keep or give back

	Labels     Labels   `json:"labels,omitempty"`     // of its run, when it was judged
	Exceptions []string `json:"exceptions,omitempty"` // the grants that lifted a deny for it

	Credential Credential `json:"credential,omitzero"` // that was obtained for it alone

	State  State  `json:"state,omitzero"`
	Code   Code   `json:"code,omitzero"`
	Reason string `json:"reason,omitzero"` // from the policy, an approver or writehold; never from a model or server

	Behind    string  `json:"behind,omitzero"`     // its id at its server, if that is a gateway which held or refused it
	SettledBy Witness `json:"settled_by,omitzero"` // if it was uncertain
	Disproved bool    `json:"disproved,omitzero"`  // it is not_happened by a person's word, and has since been shown to have happened

	RequestedAt time.Time `json:"requested_at,omitzero"`
	DecidedAt   time.Time `json:"decided_at,omitzero"` // by people; a rule decides as the call is requested
	ExpiresAt   time.Time `json:"expires_at,omitzero"` // the approvers' deadline
	CollectBy   time.Time `json:"collect_by,omitzero"` // the deadline for sending, once approved
	ReportBy    time.Time `json:"report_by,omitzero"`  // the deadline for an intent's or forwarded call's outcome

	Tracking `json:"-"`
}

// A Fit says why a call's arguments are not known to fit its tool's schema.
type Fit string

// The fits.
const (
	SchemaMissed   Fit = "missed"
	SchemaUnusable Fit = "unusable"
)

// Text puts f into words.
func (f Fit) Text() string {
	switch f {
	case SchemaMissed:
		return "its arguments do not match the tool's schema"
	case SchemaUnusable:
		return "its arguments could not be checked, because the tool's schema is faulty"
	}
	return ""
}

// Tracking is what the store keeps beside a call's records, to coordinate processes.
type Tracking struct {
	Seq, LastSeq int64     // its first record, and the one of its present state
	ChangedAt    time.Time // when it entered that state
	Twin         string    // a keyed digest of requester, tool and argument values; twins also share their Instance
	Owner        string    // the process that is sending it, or handing over its outcome
	ReceivedAt   time.Time // when its outcome was handed to the requester; zero if it may have been missed
	WaitingUntil time.Time // how long its requester has said it will stay
	SendNow      bool      // an approver or the policy has it sent without its requester

	Reservation   *Reservation // what it takes if this process holds or claims it; never read back
	SealedRequest []byte       // if a list has read it along with the call, which spares a query
}

// An Origin is where a call came from.
type Origin struct {
	Requester `json:",embed"`
	Groups    []string `json:"acting_groups,omitempty"` // the person's, by the requester's token
	RunID     string   `json:"run_id,omitzero"`
	Pipeline  Pipeline `json:"pipeline,omitzero"`
	Host      Host     `json:"host,omitzero"`
}

// A Pipeline is what the jobs of one workflow on one branch have in common, by their CI's token.
type Pipeline struct {
	Repository string `json:"repository_id,omitzero"` // which outlasts its name
	Ref        string `json:"ref,omitzero"`
	Workflow   string `json:"workflow,omitzero"`

	Environment string `json:"environment,omitzero"`
	// Occasion is the event and who caused it, if that may be an outsider whose job still names the branch.
	Occasion string `json:"occasion,omitzero"`
}

// String describes the pipeline for a person, and is empty if there is none.
func (p Pipeline) String() string {
	text := p.Workflow
	if !strings.HasSuffix(text, "@"+p.Ref) {
		text = strings.TrimPrefix(strings.TrimSuffix(text+" on "+p.Ref, " on "), " on ")
	}
	if p.Environment != "" {
		text += ", in the environment " + p.Environment
	}
	if p.Occasion != "" {
		text += ", for " + p.Occasion
	}
	return text
}

// InPipeline reports whether a CI job made the call.
func (o Origin) InPipeline() bool { return o.Pipeline != Pipeline{} }

// MayCollect reports whether a request from o may come back to a call that was made from earlier.
// A pipeline's calls belong to all of its jobs, whoever started them, and to no other.
func (o Origin) MayCollect(earlier Origin) bool {
	if earlier.InPipeline() {
		return o.Agent == earlier.Agent && o.Pipeline == earlier.Pipeline
	}
	return o.Requester == earlier.Requester
}

// Host is what a host says of itself. Nothing is decided on it.
type Host struct {
	Name           string `json:"name,omitzero"`
	Version        string `json:"version,omitzero"`
	Conversation   string `json:"conversation_id,omitzero"`
	Call           string `json:"call_id,omitzero"`
	ParentRun      string `json:"parent_run,omitzero"`
	PermissionMode string `json:"permission_mode,omitzero"`
	// SelfDeclared is always true in a record, to warn whoever reads it.
	SelfDeclared bool `json:"self_declared,omitzero"`
}

// A Credential is what the record says of one: never its value.
type Credential struct {
	Use       string    `json:"use"`  // read, stage or write
	Kind      string    `json:"kind"` // its provider
	ID        string    `json:"id,omitzero"`
	IssuedAt  time.Time `json:"issued_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"` // zero if it does not end by itself
}

// String describes the credential for a person, and is empty if there is none.
func (c Credential) String() string {
	text := strings.TrimSpace(c.Kind + " " + c.ID)
	if !c.ExpiresAt.IsZero() {
		text += ", issued for " + c.ExpiresAt.Sub(c.IssuedAt).Round(time.Second).String()
	}
	return text
}

// A Demand is met by Quorum different people out of Approvers.
type Demand struct {
	Approvers []string `json:"approvers,omitempty"`
	Quorum    int      `json:"quorum"`

	Escalate Escalation `json:"escalate,omitzero"`
}

// PreviewFailed stands in place of the digest of a preview that could not be had.
const PreviewFailed = "failed"

// Name returns the tool or the method.
func (c *Call) Name() string { return cmp.Or(c.Tool, c.Method) }

// Governed reports whether the call is anything but a plain read, and so must be on disk before it leaves.
func (c *Call) Governed() bool { return c.Class != Read || c.Effects.Has(External) }

// Own reports whether the call is a read of the policy's own, whose result no agent sees.
func (c *Call) Own() bool { return c.PreviewOf != "" || c.ProbeOf != "" }

// Deadline returns when a waiting call expires or a claimed intent is given up on, and zero for any other.
func (c *Call) Deadline() time.Time {
	switch c.State {
	case Pending:
		return c.ExpiresAt
	case Approved:
		return c.CollectBy
	case Sending, Forwarded:
		return c.ReportBy
	}
	return time.Time{}
}

// Overdue reports whether the call is still waiting or forwarded, or an intent unreported, past its deadline.
func (c *Call) Overdue(now time.Time) bool {
	return (c.State.Waiting() || c.State == Forwarded || c.Intent && c.State == Sending) && !now.Before(c.Deadline())
}

// Crockford's alphabet: it sorts as its bytes do, and has no look-alikes.
var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

var idSeed = maphash.MakeSeed()

// NewID returns an id with 64 random bits, a few characters of which tell calls
// apart. Ids made within an eighth of a second begin alike, so that a busy
// commit writes one page of the record's index and not one for each call.
func NewID() string {
	var id [10]byte
	binary.BigEndian.PutUint16(id[:], uint16(maphash.Comparable(idSeed, time.Now().UnixMilli()>>7)))
	rand.Read(id[2:])
	return idEncoding.EncodeToString(id[:])
}

// IsID reports whether text could be a call's id, and so is safe on the record.
func IsID(text string) bool {
	id, err := idEncoding.DecodeString(text)
	return err == nil && (len(id) == 10 || len(id) == 15) && idEncoding.EncodeToString(id) == text
}

// NewReadID returns an id that sorts by time. Nobody types the id of a read
// that passed, and ascending ids keep the record's index cheap to extend.
func NewReadID(now time.Time) string {
	var id [15]byte
	binary.BigEndian.PutUint64(id[:], uint64(now.UnixMicro())<<8)
	rand.Read(id[7:])
	return idEncoding.EncodeToString(id[:])
}
