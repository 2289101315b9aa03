package approval

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// A View is all that an approver is shown of a call. Title, Arguments, Preview,
// Reply and Evidence are a server's or a model's text: whatever displays them must make them inert.
type View struct {
	Summary `json:",embed"`

	Standing  Standing       `json:"standing,omitzero"`
	Deeds     Deeds          `json:"decisions,omitempty"`
	Obstacles []Obstacle     `json:"obstacles,omitempty"`
	WayBack   *WayBack       `json:"undo,omitzero"`
	Drift     *change.Change `json:"drift,omitzero"` // what changed after it was held, if that ended it

	Sends         bool     `json:"sends_on_approval,omitzero"` // it will not wait for its agent
	PolicySends   bool     `json:"policy_sends,omitzero"`      // the policy has send: true for it, perhaps in vain
	SendBy        []string `json:"send_asked_by,omitempty"`    // of those whose approvals count
	NeedsAgent    bool     `json:"needs_agent,omitzero"`       // no gateway could send it by itself
	WhyNeedsAgent string   `json:"needs_agent_because,omitzero"`

	Launch    string         `json:"launch,omitzero"`
	Title     string         `json:"title,omitzero"`
	Purpose   string         `json:"purpose,omitzero"`
	Needs     []Need         `json:"needs,omitempty"`
	Limits    []LimitUse     `json:"limits,omitempty"`
	Cautions  []string       `json:"cautions,omitempty"`
	Change    *change.Change `json:"change,omitzero"` // nil if the call had no preview
	Arguments wire.Value     `json:"arguments,omitzero"`
	Cut       string         `json:"cut_arguments,omitzero"` // as JSON, in the place of Arguments; see CutError
	Preview   wire.Value     `json:"preview,omitzero"`
	Reply     wire.Value     `json:"reply,omitzero"`
	Evidence  *call.Evidence `json:"evidence,omitzero"` // of its latest probe
	Salt      string         `json:"salt,omitzero"`     // disclosed only on request

	Case *Case `json:"-"` // nil if the payloads were never kept, or have been erased
}

// View returns the view of the call whose id begins with prefix.
func (s Service) View(prefix string) (*View, error) {
	id, err := s.Store.FindID(prefix)
	if err != nil {
		return nil, err
	}
	c, err := s.Store.Call(id)
	if errors.Is(err, store.ErrUnknownCall) {
		return s.viewOfRecord(id)
	}
	if err != nil {
		return nil, err
	}
	v := &View{Summary: s.summarizeNow(c)}
	v.Deeds, err = s.Deeds(c)
	if err == nil {
		err = s.addPayloads(v)
	}
	if err == nil {
		v.WayBack, err = s.wayBack(v)
	}
	if err != nil {
		return nil, err
	}
	v.Standing = v.standing()
	return v, nil
}

// addPayloads adds what is not on the record, unless that has been erased.
func (s Service) addPayloads(v *View) error {
	snapshot, err := s.Authority.Refresh()
	if err != nil {
		return err
	}
	v.Purpose = snapshot.Policy.For(v.Call).Purpose
	if definition, err := catalog.Stored(s.Store, v.ToolDigest); err == nil {
		v.Title = definition.Title()
	}
	k, err := Open(s.Store.Reader, snapshot, v.Call)
	if cut, ok := errors.AsType[*CutError](err); ok {
		v.Cut, v.Cautions = string(cut.Kept.Arguments()), []string{phrase.Sentence(cut.Error())}
	}
	if errors.Is(err, ErrErased) {
		return nil
	} else if err != nil {
		return err
	}
	v.Case, v.Launch, v.Arguments, v.Preview = k, k.Payload.Launch, k.Payload.Arguments(), k.Payload.Preview
	v.Description, v.Cautions, v.DryRun = k.Description(), k.Cautions(), k.DryRun
	if v.PreviewDigest != "" && v.Arguments != nil {
		v.Change = change.Of(k.Tool, v.Arguments, k.Preview)
	}
	if v.DryRun && v.Change != nil && v.Change.Differs() {
		v.Change.Summary = "Dry run. A real run: " + v.Change.Summary
	}
	if v.State.Waiting() {
		return s.addProspects(v)
	}
	return s.addResults(v)
}

// addProspects adds what bears on whether a waiting call will be sent.
func (s Service) addProspects(v *View) error {
	var limitsErr, obstaclesErr error
	v.Limits, limitsErr = v.Case.limitUses(s.Store.Reader)
	v.Obstacles, obstaclesErr = s.Obstacles(v.Case)
	tally, err := v.Case.Tally(s.Store.Reader)
	v.Needs, v.Case.UntoldOfSend = v.Case.withDelegates(tally.Needs), !tally.Send
	v.addSending(v.Case, tally)
	if v.Undoes != "" && v.Verdict == call.Allow {
		v.Needs = nil // it waits only for its turn, or for the yes of whoever asked for it
	}
	if v.Case.allowedSinceHeld() {
		v.Cautions = append(v.Cautions, allowedSinceCaution)
	}
	if v.DryRun {
		v.Cautions = append(v.Cautions, dryRunCaution)
	}
	v.Cautions = append(v.Cautions, linkCautions(v.Arguments)...)
	return errors.Join(limitsErr, obstaclesErr, err)
}

const allowedSinceCaution = "The policy has changed since this call was held, and now allows such calls. " +
	"This one still needs an answer."

// allowedSinceHeld reports whether the reason on a pending call's record is that of an earlier policy.
func (k *Case) allowedSinceHeld() bool {
	return k.Call.State == call.Pending && k.Decision.Verdict == call.Allow && k.Call.Revision != k.Snapshot.Revision
}

// addResults adds what came of a call that no longer waits.
func (s Service) addResults(v *View) error {
	evidence, err := s.Store.Evidence(v.Call)
	if evidence != nil && err == nil {
		err = json.Unmarshal(evidence, &v.Evidence)
	}
	reply, replyErr := s.Store.Reply(v.Call)
	if object, parseErr := wire.ParseObject(reply); parseErr == nil {
		v.Reply = object.Without("jsonrpc", "id").Value()
	}
	drift, driftErr := s.Store.Drift(v.Call)
	if last, parseErr := call.DecodePayload(drift); drift != nil && parseErr == nil {
		v.Drift = change.Drift(v.Case.Tool, v.Case.Facts.Args, v.Case.Preview, preview.Stored(last))
	}
	return errors.Join(err, replyErr, driftErr)
}

// NeedsSecondStep reports whether approving takes more than a yes, since the call has risks.
func (v *View) NeedsSecondStep() bool { return v.State == call.Pending && len(v.Risks) > 0 }

// linkCautions names the paths that lead elsewhere, since the diff of a link
// would pass for a change to the file that the agent named.
func linkCautions(arguments wire.Value) (lines []string) {
	members, _ := wire.ParseObject(arguments)
	for _, m := range members {
		path, _ := wire.Unquote(m.Value)
		if reached, differs := fspath.Elsewhere(path); differs {
			lines = append(lines, fmt.Sprintf("On this machine, %s leads through a link to %s.", m.Name, reached))
		}
	}
	return lines
}

func (s Service) viewOfRecord(id string) (*View, error) {
	lines, err := s.Store.Trace(id)
	if err != nil {
		return nil, err
	}
	entry, err := audit.ParseEntry(lines[len(lines)-1])
	if err != nil {
		return nil, err
	}
	v := &View{Summary: Summarize(&entry.Call), Standing: StandingOf(&entry.Call)}
	if entry.Event != audit.Read {
		return v, nil
	}
	v.Seq = entry.Seq
	snapshot, err := s.Authority.Current()
	if err != nil {
		return nil, err
	}
	noted, err := s.Store.Notes().Of(v.Call)
	v.Description = RowOfRead(snapshot, v.Call, noted).Description
	return v, err
}

// Cautions says in words what the guardrails found. They quote a model's keys
// and the external check: whatever displays them must make them inert.
func (k *Case) Cautions() (lines []string) {
	for _, found := range k.Decision.Credentials {
		lines = append(lines, fmt.Sprintf("%s holds what looks like %s.", found.Place, found.Kind))
	}
	allows := func(rule call.RuleResult) bool { return rule.Result == string(call.Allow) }
	onlyLabels := slices.Equal(k.Decision.By, []string{call.ByUntrusted})
	if i := slices.IndexFunc(k.Decision.Rules, allows); i >= 0 && onlyLabels {
		lines = append(lines, fmt.Sprintf("The rule %s allows this call, but not after untrusted content. "+
			"If its condition is narrow enough, give it `despite: [untrusted]`.", k.Decision.Rules[i].Name))
	}
	if check := k.Payload.Guards.Check; check.Verdict == call.Ask || check.Verdict == call.Deny {
		lines = append(lines, "The external check: "+cmp.Or(check.Reason, string(check.Verdict)))
	}
	return lines
}

// EvidenceJSON returns the whole of the evidence, or nil if there is none.
func (v *View) EvidenceJSON() wire.Value {
	if v.Evidence == nil {
		return nil
	}
	text, _ := json.Marshal(v.Evidence) // it was read from JSON
	return text
}

// A LimitUse is how a waiting call stands against one limit now. Its amounts are payloads.
type LimitUse struct {
	Name   string `json:"name"`
	Max    string `json:"max"`
	Per    string `json:"per"`
	Used   string `json:"used,omitzero"`   // by other calls, sent or waiting; empty if the key is not known
	Amount string `json:"amount,omitzero"` // of this call; empty if it is not known
	Over   bool   `json:"over"`
}

func (u LimitUse) String() string {
	if u.Used == "" {
		return fmt.Sprintf("%s: this call's key is not known, so it would not be counted in the %s per %s", u.Name, u.Max, u.Per)
	}
	used := fmt.Sprintf("%s: %s of %s per %s is used", u.Name, u.Used, u.Max, u.Per)
	switch {
	case u.Amount == "":
		return used + "; this call's amount is not known, so it would not be counted"
	case u.Over:
		return used + "; this call adds " + u.Amount + ", which goes over"
	}
	return used + "; this call adds " + u.Amount
}

// UseOf says how a charge stands beside what other calls have used of its budget.
func UseOf(charge policy.Charge, used *big.Rat) LimitUse {
	use := LimitUse{Name: charge.Limit.Name, Max: charge.Limit.Max, Per: charge.Limit.Per.String(), Over: !charge.Fits(used)}
	if charge.Amount != nil {
		use.Amount = call.Decimal(charge.Amount)
	}
	if charge.Budget != "" {
		use.Used = call.Decimal(used)
	}
	return use
}

func (k *Case) limitUses(r store.Reader) (uses []LimitUse, err error) {
	for _, charge := range k.Tool.Charges(k.Facts) {
		used := new(big.Rat)
		if charge.Budget != "" {
			used, _, err = r.Used(r.BudgetID(charge.Budget), k.Call.ID)
			if err != nil {
				return nil, err
			}
		}
		uses = append(uses, UseOf(charge, used))
	}
	return uses, nil
}
