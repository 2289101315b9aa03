package check

import (
	"math/big"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A Case is all that the checks know of one call.
type Case struct {
	Call     *call.Call // with the class and effects that Tool gives it, and the instance and definition that it would reach now
	Tool     *policy.Tool
	Facts    policy.Facts
	Snapshot *authority.Snapshot

	// Earlier is the call as it was staged or stored, and nil for a new one.
	Earlier        *call.Call
	Approval       *Approval // nil unless a call that people were asked about is being claimed
	PreviewChanged bool      // since Earlier
	PathsChanged   bool      // a path that a rule asked about leads elsewhere than it did
	LacksCallID    bool      // Tool names an argument for the call's id, and Earlier does not have it there

	UndoInDoubt  bool   // it is an undo, and nothing would show an earlier one that the store has forgotten
	ChangedSince string // it is an undo, and this is no longer as its original left it; a payload

	// Only Weigh reads these.
	Granted   bool // a grant that answers the Result of Judge has a use left
	Needs     Needs
	MayRepeat string // why the call may be an accidental double; empty if it is not

	rules policy.Decision // as Judge found it
}

// An Approval is the valid signatures on a call.
type Approval struct {
	Met        bool // they are enough for today's policy
	Suspended  bool // a frozen person has signed too, which may count again
	Approvers  []string
	DecidedFor call.DecidedFor
	Latest     time.Time // when the last was made
	Unattended bool      // the requester is not there, and neither they nor the policy have it sent all the same
}

// held reports whether the call is in the store already.
func (k *Case) held() bool { return k.Earlier != nil && k.Earlier.State != "" }

// Repeatable reports whether the same call again is simply a new call. For one that runs inside
// a sandbox it is, since the gate meets the twins of whatever it sends outside.
func (k *Case) Repeatable() bool { return k.Tool.Repeatable || k.Call.RunsInside() }

// reachesOutside leaves out a call that can do so only by further calls, about which the guardrails ask.
func (k *Case) reachesOutside() bool {
	return k.Call.Effects.Has(call.External) && !k.Call.RunsInside()
}

func (k *Case) approved() bool { return k.Approval != nil && k.Approval.Met }

// History is what other calls have left behind. A transaction of the store is one.
type History interface {
	IsSpent(callID string) (bool, error)
	LatestSentTwin(c *call.Call) (*call.Call, error)
	UndosOf(callID string) ([]*call.Call, error)
	Doubts(tool string) ([]*call.Call, error)
	KeyHolder(key string, c *call.Call) (*call.Call, error)
	Used(budget, callID string) (used *big.Rat, own *call.Charge, err error)
	PendingCount(agent string) (int, error)
	WaitingBytes(agent string) (int64, error)
	Rejections(c *call.Call, limit int) ([]*call.Call, error)
	Request(c *call.Call) (payload []byte, err error)
}

// NewFacts returns what rules may know of c at a given time. They see the labels that c carries
// and the roots in paths, where what they learn of the disk is noted too.
// P counts only if the tool can have a preview.
func NewFacts(c *call.Call, tool *policy.Tool, args map[string]any, p preview.Preview, paths *call.Paths, now time.Time) policy.Facts {
	facts := policy.Facts{
		Args: args, Requester: c.Requester, Groups: c.Groups, Run: c.RunID, Now: now,
		Confined: c.Confined(), Intent: c.Intent, Undoable: c.Undoable,
		PutsBack: c.Undoes != "" && p.Builtin.Kind == preview.KindFiles,
		Labels:   func() ([]call.Label, bool) { return c.Labels.Names(), true },
		Roots:    func() ([]string, bool) { return paths.Roots, paths.Roots != nil },
		Inside:   func(path, folder string) bool { return paths.Note(path, folder, fspath.Inside) },
		Place:    tool.PlaceOf(paths),
		Memo:     new(policy.Memo),
	}
	if paths.Home != "" { // otherwise the requester's files are on another machine
		facts.Reaches = func(file reading.File) []string {
			holds := func(root string) bool { return fspath.InsideAsWritten(file.Path, root) }
			if c.RunsInside() && !slices.ContainsFunc(paths.Roots, holds) {
				return nil // only in its project does the sandbox have the files that the gate sees
			}
			return noteReached(paths, file)
		}
	}
	if c.Undoes != "" { // its arguments may be its original's, so only its preview says what it does
		facts.Builtin = p.Builtin
	}
	if tool.Preview == nil && !tool.HasBuiltinPreviews() {
		return facts
	}
	facts.Preview, facts.PreviewMissing, facts.PreviewFailed = p.Value, p.Missing, p.Failed()
	facts.Builtin, facts.PreviewOptional = p.Builtin, !tool.NeedsPreview(c.Class)
	if tool.Preview == nil && p.Failed() && p.Failure == "" { // this call has none, which has(preview.count) can tell
		facts.Preview, facts.PreviewFailed = map[string]any{}, false
	}
	return facts
}

// Needs are what a call would use up. They are worked out before its
// transaction, so that no expression holds up the store's one writer.
type Needs struct {
	Charges        []policy.Charge
	OnceKey        string
	Counterparties []string
}

// Keys turns the names of budgets, once_per keys and counterparties, which are payloads, into those that a History has.
type Keys interface {
	BudgetID(budget string) string
	OnceKeyID(key string) string
	CounterpartyID(c *call.Call, name string) string
}

// FindNeeds sets Needs.
func (k *Case) FindNeeds(keys Keys) {
	k.findLaunch()
	k.Needs = Needs{Charges: k.Tool.Charges(k.Facts)}
	for i, charge := range k.Needs.Charges {
		if charge.Budget != "" {
			k.Needs.Charges[i].Budget = keys.BudgetID(charge.Budget)
		}
	}
	if key, _ := k.Tool.OnceKey(k.Facts); key != "" {
		k.Needs.OnceKey = keys.OnceKeyID(key)
	}
	if k.Call.Governed() {
		for _, name := range k.Tool.Counterparties(k.Facts) {
			k.Needs.Counterparties = append(k.Needs.Counterparties, keys.CounterpartyID(k.Call, name))
		}
	}
}

// Reservation returns what the call takes when it is held or claimed, or nil for nothing.
// Its part of a limit that it is over counts only once people let it through.
func (n Needs) Reservation(overLimits []string) *call.Reservation {
	if n.Charges == nil && n.OnceKey == "" && n.Counterparties == nil {
		return nil
	}
	r := &call.Reservation{OnceKey: n.OnceKey, Counterparties: n.Counterparties}
	for _, charge := range n.Charges {
		if charge.Known() {
			r.Charges = append(r.Charges, call.Charge{
				Budget: charge.Budget, Amount: charge.Amount, Max: charge.Max,
				Per: time.Duration(charge.Limit.Per), Deferred: slices.Contains(overLimits, charge.Limit.Name),
			})
		}
	}
	return r
}
