package grant

import (
	"errors"
	"slices"
	"sync"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// An Ask is a call that the rules would hold.
type Ask struct {
	Call     *call.Call
	Tool     *policy.Tool
	Facts    policy.Facts
	Decision policy.Decision
}

func askOf(k *approval.Case) Ask { return Ask{k.Call, k.Tool, k.Facts, k.Decision.Decision} }

// grantable returns why no grant may answer the ask, if none may.
func (a Ask) grantable() error {
	switch {
	case a.Decision.Verdict != call.Ask:
		return errors.New("no rule in force asks about this call, and a grant answers only that")
	case slices.Contains(a.Decision.By, call.ByGuardrail), a.Decision.Excepted != nil:
		return errors.New("a guardrail or an exception held this call, so it needs an approval of its own")
	case a.Tool.AlwaysAsk:
		return errors.New("this tool is always_ask, so each call needs an approval of its own")
	case a.Call.Undoes != "":
		return errors.New("this call is an undo, and a grant answers only an agent's own calls")
	case slices.ContainsFunc(a.Decision.By, call.IsFleetCause):
		return errors.New("the company's baseline asks about this call, so it needs an approval of its own")
	case slices.Contains(a.Decision.By, call.BySchema):
		return errors.New("its arguments could not be checked, so this call needs an approval of its own")
	case a.Decision.InPerson:
		return errors.New("the agent is supervised or the call's once_per key is not known, so it needs an approval of its own")
	case a.Facts.PreviewFailed && !a.Facts.PreviewOptional:
		return errors.New("this call's preview could not be fetched, and such a call always asks")
	case slices.ContainsFunc(a.Decision.Rules, func(r call.RuleResult) bool { return r.Result == call.RuleError }):
		return errors.New("a rule could not be evaluated for this call, and such a call always asks")
	}
	return nil
}

// A Valid grant is one whose signatures have been verified under one snapshot.
type Valid struct {
	Terms
	Approvers []string
	stands    bool // no change of policy has ended it
}

// A Finder finds the grants that answer an ask. The zero Finder is ready.
type Finder struct {
	mu       sync.Mutex
	snapshot *authority.Snapshot
	verified map[string]*Valid // by stored form, under that snapshot
}

// maxVerified bounds the cache in a process that lives long under one snapshot.
const maxVerified = 1024

// Find returns the grants that cover an ask. Whether one has a use left is for
// Usable to say, inside the transaction that claims the call.
func (f *Finder) Find(r store.Reader, snapshot *authority.Snapshot, ask Ask) (found []*Valid, err error) {
	if ask.grantable() != nil {
		return nil, nil
	}
	open, err := f.openFor(r, snapshot, ask.Call)
	for _, g := range open {
		if g.answers(snapshot, ask) {
			found = append(found, g)
		}
	}
	return found, err
}

func (f *Finder) verify(r store.Reader, snapshot *authority.Snapshot, stored []byte) (*Valid, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.snapshot != snapshot || len(f.verified) >= maxVerified {
		f.snapshot, f.verified = snapshot, map[string]*Valid{}
	}
	if valid := f.verified[string(stored)]; valid != nil {
		return valid, nil
	}
	g, err := decode(stored)
	if err != nil {
		return nil, err
	}
	valid := &Valid{g.Terms, g.signers(r.Key, snapshot), g.stands(snapshot)}
	f.verified[string(stored)] = valid
	return valid, nil
}

// answers reports whether g was made for this ask, by the people who would have to approve it.
func (g *Valid) answers(snapshot *authority.Snapshot, ask Ask) bool {
	return g.stands && approval.TallyOf(snapshot.File, ask.Decision.Demands, g.For, g.Approvers).Met() && g.covers(ask)
}

// covers reports whether an ask is within t, whoever has signed.
func (t Terms) covers(ask Ask) bool {
	unseen := func(risk reading.Kind) bool { return !slices.Contains(t.Risks, risk) }
	return t.Exception == nil && t.isFor(ask.Call) && t.answersAll(ask.Decision.By) &&
		!slices.ContainsFunc(risksOf(ask.Tool, ask.Facts), unseen) && t.Bounds.cover(ask.Facts)
}

func (t Terms) answersAll(causes []string) bool {
	return !slices.ContainsFunc(causes, func(cause string) bool { return !slices.Contains(t.Answers, cause) })
}

// risksOf returns the kinds of risk that a call has, the gravest first.
func risksOf(tool *policy.Tool, facts policy.Facts) []reading.Kind {
	r := tool.Read(facts)
	return slices.DeleteFunc(slices.Clone(reading.Kinds), func(kind reading.Kind) bool { return !r.Has(kind) })
}

func (t Terms) isFor(c *call.Call) bool {
	return t.Requester == c.Requester && t.Instance == c.Instance && t.Server == c.Server &&
		t.Tool == c.Tool && t.ToolDigest == c.ToolDigest
}

// A Use is the next use of a grant. It is good only in the transaction that found it.
type Use struct {
	*Valid
	number int
}

// Usable returns the next use of the first grant that has one, or nil.
func Usable(tx *store.Tx, grants []*Valid) (*Use, error) {
	for _, g := range grants {
		h, err := g.history(tx.Reader)
		if err != nil {
			return nil, err
		}
		if g.open(h, tx.Now) {
			return &Use{g, h.used + 1}, nil
		}
	}
	return nil, nil
}

// Spend counts the use against the grant, for a call that tx has claimed.
func (u *Use) Spend(tx *store.Tx, c *call.Call) error {
	record := u.record(audit.GrantUsed, u.number)
	record.ForCall, record.Approvers = c.ID, u.Approvers
	if err := tx.Record(record); err != nil || u.number < u.Uses {
		return err
	}
	return tx.DropGrant(u.ID)
}

// openFor returns the unexpired grants for c's agent, instance and tool, with the signers who count today.
func (f *Finder) openFor(r store.Reader, snapshot *authority.Snapshot, c *call.Call) ([]*Valid, error) {
	stored, err := r.OpenGrantsFor(c, call.Now())
	if err != nil {
		return nil, err
	}
	open := make([]*Valid, len(stored))
	for i, text := range stored {
		open[i], err = f.verify(r, snapshot, text)
		if err != nil {
			return nil, err
		}
	}
	return open, nil
}
