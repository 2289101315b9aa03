package gate

import (
	"context"
	"math"
	"time"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
)

// A Kind is all that the gate knows of a protocol. Each value serves one Request,
// so it may keep what one method learns for the next. The gate may start again
// from Route any number of times, but has Execute make the call at most once for each claim.
type Kind interface {
	// Route refuses a server that the policy does not give to this kind, and notes on c the Instance
	// that it would reach. It contacts nothing. Launch describes that place to approvers.
	// The call is advisory unless Route clears its ModeCause. Only a server whose launch
	// admins trust has a Fingerprint; for any other, its entry in the policy is the trust.
	// It may refuse with Superseded.
	Route(snapshot *authority.Snapshot, c *call.Call) (launch string, refusal *call.Refusal)
	// Admit refuses a call that its protocol finds malformed or cannot make now. It sends no write.
	// If admins pin its tools' definitions, it notes the pin's digest as the call's ToolDigest.
	Admit(context.Context, *Subject) *call.Refusal
	// Execute makes the call once, and starts nothing after Dispatch.SendBy. Its Answer has the
	// state NotSent only if nothing can have left, and Uncertain whenever it cannot tell.
	Execute(context.Context, *Dispatch) Answer
}

// Superseded is Route's answer to a snapshot that is no longer the latest. The gate asks again with a newer one.
var Superseded = call.Refuse(call.CodePolicyChanged, "the policy changed")

// A Reader is a Kind whose tools may have previews and probes.
type Reader interface {
	// Read returns the Kind for a read that the policy makes on this request's account.
	Read() Kind
}

// A Previewer is a Kind that looks for itself at what a call would change.
// It is asked about calls that are not reads, of tools whose entry has no preview.
type Previewer interface {
	// Preview returns nil if the call has no preview. It does no I/O, since it is asked about allowed calls too.
	// Look gives a preview.Builtin or a preview.Failure. It is called only if the preview is of use,
	// and then again before the call is sent, perhaps on the Kind of a later request.
	Preview(*Subject, policy.Facts) (look func(context.Context) preview.Preview)
}

// A Prober is a Kind that looks for itself whether an uncertain call happened, if the tool's entry has no probe.
type Prober interface {
	// Probe says what it finds, in words that follow the name of its read. Proved is true only if it also
	// saw, before the call was sent, that the write was not there. An error means that it could not look.
	Probe(context.Context, *Subject) (proved bool, e call.Evidence, err error)
}

// An Attended Kind can reach its requester while the request lasts.
type Attended interface {
	// Roots returns the folders that the requester works in, or nil if it was asked and did not say.
	Roots(context.Context) (folders []string, asked bool)
	// Progress is called now and then while the request waits for c.
	Progress(c *call.Call)
}

// A Dependent Kind may find that a call would not be the same without its requester.
type Dependent interface {
	// NeedsRequester follows Admit. It gives the reason, in words that follow "it needs its agent:", or "".
	NeedsRequester() string
}

// A Credentialed Kind sends some calls with a credential from a provider, which may be down.
type Credentialed interface {
	// Credential follows Admit for a held call. It returns nil if the call needs nothing of a provider.
	Credential(*Subject) Obtain
}

// Obtain gets the credential that Execute then uses. The gate calls release whether or not the call was claimed.
type Obtain func(context.Context) (release func(), refusal *call.Refusal)

// A Backend is the part of a kind of call that outlives requests.
type Backend interface {
	// Reach returns a way to send or probe c without its requester, or nil if this process has none.
	Reach(c *call.Call) (kind Kind, done func())
	// Tend is called after each change to the store, and every few seconds with due set.
	// Before is the snapshot of the last time, and nil at first.
	Tend(ctx context.Context, before, now *authority.Snapshot, due bool)
	// Disconnect ends every request that is still waiting for a server.
	Disconnect()
	// Close follows Disconnect, once every request has left its record.
	Close()
}

// PolicyWait is the Wait of a request that waits for as long as the policy says.
const PolicyWait = time.Duration(math.MaxInt64)

// A Request asks the gate to make a call, or comes back to one.
type Request struct {
	Kind Kind
	From call.Origin
	Wait time.Duration // the longest that it waits for people to decide

	// AskedAt is when the request arrived, if that was a moment ago and others may have overtaken it since.
	AskedAt time.Time

	// These describe a new call.
	Server, Tool string
	Params       wire.Object // what is stored and sent. The call's arguments are its member "arguments"
	Method       bool        // Tool names a method of the protocol, and not a tool
	Intent       bool        // the requester makes the call itself, and reports the outcome

	// OnlyRead, if set, is the refusal for anything but a plain read that is allowed.
	OnlyRead *call.Refusal
	// Unseen says that only the Kind reads the answer. No agent does, so no run is labelled.
	Unseen bool
	// NoClaim leaves a call that may be sent for a later request to claim.
	NoClaim bool

	// The gate's own requests have these.
	unattended         bool       // the requester is not there
	forPipeline        bool       // another job of the requester's pipeline has come for the call
	staging            bool       // it only prepares a change
	wantsPreview       bool       // an earlier attempt found a use for a preview that it had put off
	submits            *call.Call // the staged change
	previewOf, probeOf *call.Call
	roots              []string // so that the host is asked for them only once
	undo               *Undo
	undoneBy           string       // the person who asks for the undo
	blockedBy          string       // the call that last kept it from its turn
	changedSince       string       // what the last look at the undo found
	whyNoUndo          string       // as an earlier attempt found at its claim
	labels             []call.Label // that its arguments give the run; a stored twin does not record them
}

// A Subject is a call on its way through the gate.
type Subject struct {
	Call   call.Call
	Tool   *policy.Tool   // under today's policy
	Params wire.Object    // exactly what is stored and sent
	Args   map[string]any // decoded, as the server will read them
	Held   bool           // it comes from the store, where it has waited
	Undo   *Undo          // nil unless it is one

	// Misfit is set by Admit for arguments that do not fit their schema. The call is refused
	// with it, unless it is a plain read whose arguments no rule or check looks at.
	Misfit *call.Refusal
	// LeastClass is the lesser of its class today and when it was held. It says which credential is due.
	LeastClass call.Class
	// Labels returns what its run has read.
	Labels func() (labels []call.Label, known bool)

	attempt *attempt
}

// An Answer is what came of Execute.
type Answer struct {
	// Outcome is Succeeded, Failed, NotSent or Uncertain, or Sending if the call was handed to its requester.
	// It is Forwarded if the server is a gateway that holds the call. Execute is then called again, with a
	// Call that is Forwarded, and must only ask that gateway for the outcome.
	call.Outcome
	Reply []byte         // of a claimed call, to be kept for its twins; nil if there is none
	Read  preview.Answer // of a preview or a probe, or the result that its entry's undo sees
	// TurnedAway says that a stale connection was at fault. A plain read is then tried once more.
	TurnedAway bool
	// Release, if set, is called once the outcome is on the record.
	Release func()
}

// A Result is how a request ends.
type Result struct {
	Call *call.Call // as it now stands
	// Refusal is why this request was stopped, if the call's own state does not say.
	Refusal *call.Refusal
	Detail  string // more about the call's Code, for the requester alone

	Tool     *policy.Tool // says what to remove from the reply; nil if there is no reply
	Executed bool         // by this request, so its Kind has the reply
	Reply    []byte       // otherwise the Answer's, if it is still kept
	Replay   bool         // the outcome was known before this request came

	// Receipt, if set, must be called once, to say whether the requester got the outcome. Twins
	// wait until then. After true a twin is a new call, and after false it gets this outcome.
	Receipt func(received bool)

	read preview.Answer // of a preview or a probe
}
