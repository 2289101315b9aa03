package approval

import (
	"errors"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// An Access is the service as far as one person may see it.
type Access struct {
	config.Member
	Snapshot *authority.Snapshot
	Via      string // how they proved who they are

	service   Service
	delegated []*Delegation // to them
}

// The ways in which somebody who opens a call is known.
const (
	ViaKey     = "key"
	ViaPasskey = "passkey"
	ViaSSO     = "sso"
	ViaOSUser  = "os_user" // only by the account that could read the store
)

// Access returns what a member may see under snapshot.
func (s Service) Access(snapshot *authority.Snapshot, m config.Member, via string) Access {
	a := Access{Member: m, Snapshot: snapshot, Via: via, service: s}
	if m.Approver {
		a.delegated, _ = openDelegations(s.Store.Reader, snapshot, m.Name) // without them they only see less
	}
	return a
}

// Owns reports whether the call's agent acts for them.
func (a Access) Owns(c *call.Call) bool { return a.Approver && a.Snapshot.File.Is(a.Member, c.For) }

// SeesAll is true of auditors, and of the one person who holds a store alone.
func (a Access) SeesAll() bool { return a.Auditor || a.holdsAlone() }

func (a Access) holdsAlone() bool {
	return a.Approver && a.Snapshot.File.SSO == nil && a.Snapshot.File.SoleApprover()
}

// MayUndo reports whether they may ask for a call's undo: they see it for another reason than being an auditor.
func (a Access) MayUndo(c *call.Call) bool {
	return a.holdsAlone() || a.among(c, a.demandsToday(c))
}

// SeesRecord reports whether a record is about a call of their own, or one that
// they were asked about or would have been. One about no call is for admins.
// It does not read the store.
func (a Access) SeesRecord(c *call.Call) bool {
	if c.ID == "" && c.For == "" {
		return a.SeesAll() || a.Admin
	}
	return a.SeesAll() || a.among(c, demandsOnRecord(a.Snapshot, c))
}

// SeesOfLaptop is SeesRecord for one about a laptop, whose calls nobody here would have been asked about.
func (a Access) SeesOfLaptop(r *audit.Record) bool {
	return a.SeesAll() || a.Owns(&r.Call) || a.Admin && r.Event != audit.LaptopRecord
}

// Sees is SeesRecord for a call as it stands. While one is open, today's policy says who judges it.
func (a Access) Sees(c *call.Call) bool { return a.SeesAll() || a.among(c, a.demandsToday(c)) }

// among reports whether they are the call's person, or may answer one of the demands on it. A delegate gets
// only the calls that could need an answer while the delegation lasts, and not all that its giver ever saw.
func (a Access) among(c *call.Call, demands []call.Demand) bool {
	p, now := panelOf(a.Snapshot.File, c, demands), call.Now()
	return a.Owns(c) || p.judges(a.Member, now) || slices.ContainsFunc(a.delegated, func(d *Delegation) bool {
		wasOpen := c.WasHeld() && (c.ExpiresAt.After(d.SignedAt) || c.CollectBy.After(d.SignedAt))
		return (wasOpen || c.NeedsResolving() || c.DecidedAt.After(d.SignedAt)) && p.lets(a.Member, d, now)
	})
}

func (a Access) demandsToday(c *call.Call) []call.Demand {
	if !c.State.Ended() && c.Revision != a.Snapshot.Revision {
		if k, err := Open(a.service.Store.Reader, a.Snapshot, c); err == nil {
			return k.demands()
		}
	}
	return demandsOnRecord(a.Snapshot, c)
}

// OpenCalls returns those that they may see, oldest first.
func (a Access) OpenCalls() ([]*call.Call, error) {
	open, err := a.service.Store.OpenCalls()
	return slices.DeleteFunc(open, func(c *call.Call) bool { return !a.Sees(c) }), err
}

// ServerItems is Service.ServerItems for admins, and nothing for anybody else.
func (a Access) ServerItems() ([]Item, error) {
	if !a.Admin {
		return nil, nil
	}
	return a.service.ServerItems()
}

// Queue is Service.Queue with only what they may see, in its total too.
func (a Access) Queue(x *Index, offset, limit int) (Queue, error) {
	items, err := a.ServerItems()
	if err != nil {
		return Queue{}, err
	}
	if a.SeesAll() {
		return a.service.queueAfter(items, offset, limit)
	}
	open, err := a.OpenSummaries(x)
	if err != nil {
		return Queue{}, err
	}
	q := pageOf(items, offset, limit)
	for _, state := range queueOrder {
		for _, g := range open {
			if g.State != state {
				continue
			}
			q.Total++
			if q.Total > offset && len(q.Items) < limit {
				c, err := a.service.Store.Call(g.ID)
				if err != nil {
					return Queue{}, err
				}
				q.Items = append(q.Items, Item{Key: c.ID, Call: new(Summarize(c))})
			}
		}
	}
	return q, nil
}

// ErrHidden does not say whether the call exists, or name others with the same prefix.
var ErrHidden = errors.New("that is not the id of exactly one call that you may see: one that you may decide, or that is made for you")

// View returns the view of a call that they may see, having recorded that they opened it.
func (a Access) View(prefix string) (*View, error) {
	id, err := a.service.Store.FindID(prefix)
	if err != nil {
		return nil, ErrHidden
	}
	v, err := a.service.View(id)
	if err != nil {
		return nil, err
	}
	if judges := v.Case != nil && v.Case.panel().judges(a.Member, call.Now()); !judges && !a.Sees(v.Call) {
		return nil, ErrHidden
	}
	if err := a.service.NoteOpened(v, audit.Viewer{Name: a.Name, Via: a.Via}); err != nil {
		return nil, err
	}
	return v, nil
}

// sitting is how long one record stands for somebody looking at a call.
const sitting = 30 * time.Minute

func (s Service) openedMark(id, name, via string) store.Mark {
	return s.Store.MarkOf("opened", id, name, via)
}

// NoteOpened records that somebody is shown a call's payloads, once in a sitting.
func (s Service) NoteOpened(v *View, viewer audit.Viewer) error {
	if v.Case == nil {
		return nil // all that there is to see is on the record
	}
	mark := s.openedMark(v.ID, viewer.Name, viewer.Via)
	if noted, err := s.Store.Marked(mark); noted || err != nil {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		c, err := tx.Call(v.ID)
		if err != nil {
			return err
		}
		if first, err := tx.SetMark(mark, sitting); !first {
			return err
		}
		return tx.Record(&audit.Record{Event: audit.Opened, Call: *c, Viewer: viewer})
	})
}

// demandsOnRecord returns the demands that a call was held under or, if it was
// never held, those of any call to its tool. It needs no payload.
func demandsOnRecord(snapshot *authority.Snapshot, c *call.Call) []call.Demand {
	if len(c.Demands) > 0 {
		return c.Demands
	}
	governing := snapshot.Policy
	if removal := snapshot.Removed(c.Server, c.Revision); removal != nil {
		last, err := removal.Policy()
		if err != nil {
			return []call.Demand{call.Demand(removal.File.ApprovalFor(c.Server, config.Approval{}).Demand)}
		}
		governing = last
	}
	return Demands(policy.Decision{Demands: governing.For(c).UsualDemands()})
}

// demandsBefore returns the call's demands as they were just before its server left the policy.
func (k *Case) demandsBefore(removal *authority.Removal) []call.Demand {
	if last, err := removal.Policy(); err == nil {
		if decision := last.Tool(k.Call.Server, k.Call.Tool).Decide(k.Facts); decision.Verdict == call.Ask {
			return Demands(decision)
		}
	}
	return demandsOnRecord(k.Snapshot, k.Call)
}
