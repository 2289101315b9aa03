package authority

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// maxFreezeText is the most bytes in each text of a Freeze.
const maxFreezeText = 2000

// A Freeze stops the acts of an agent, for a person, on a server. An empty name is all of them.
//
// A release that does not know one of its fields refuses the whole store, and so never takes it for a narrower one.
type Freeze struct {
	Agent   string    `json:"agent,omitzero"`
	Person  string    `json:"person,omitzero"`
	Aliases []string  `json:"aliases,omitempty"` // the person's other names, which the policy may come to forget
	Server  string    `json:"server,omitzero"`
	Reads   bool      `json:"reads,omitzero"`  // it stops all else that reaches the server too
	Reason  string    `json:"reason,omitzero"` // anybody may have written it
	Since   time.Time `json:"since"`

	rewinds bool // FreezeRewound made it
}

// SameScope reports whether two freezes stop the same calls.
func (f Freeze) SameScope(other Freeze) bool {
	return strings.EqualFold(f.Agent, other.Agent) && strings.EqualFold(f.Person, other.Person) &&
		f.Server == other.Server && f.Reads == other.Reads
}

// Names reports whether the freeze is of that person, under any name that they had then or have in file.
func (f Freeze) Names(file *config.File, person string) bool {
	same := func(name string) bool { return file.Same(name, person) }
	return f.Person != "" && person != "" && (same(f.Person) || slices.ContainsFunc(f.Aliases, same))
}

// Covers reports whether the freeze stops a requester's acts on a server.
func (f Freeze) Covers(file *config.File, r call.Requester, server string) bool {
	return (f.Agent == "" || strings.EqualFold(f.Agent, r.Agent)) && (f.Server == "" || f.Server == server) &&
		(f.Person == "" || f.Names(file, r.For))
}

// OfWholePerson reports whether it names a person and nothing narrower. Their own signatures then stop counting too.
func (f Freeze) OfWholePerson() bool { return f.Person != "" && f.Agent == "" && f.Server == "" }

// Whose says in words whose calls it stops.
func (f Freeze) Whose() string {
	switch {
	case f.Person == "":
		return cmp.Or(f.Agent, "every agent")
	case f.Agent == "":
		return "every agent for " + f.Person
	}
	return f.Agent + " for " + f.Person
}

// Scope says in words what it stops.
func (f Freeze) Scope() string {
	what := "acts"
	if f.Reads {
		what = "reads and acts"
	}
	return fmt.Sprintf("the %s of %s on %s", what, f.Whose(), cmp.Or(f.Server, "every server"))
}

// FreezesIn returns those that a record's statement names, to be shown. Nothing is verified.
func FreezesIn(text string) []Freeze {
	s, _ := (&entry{Statement: text}).parse() // a damaged one names none
	return s.Freezes
}

// Freezes returns those in force, oldest first. The caller must not change them.
func (s *Snapshot) Freezes() []Freeze { return s.freezes }

// Frozen reports whether a requester's acts on a server are stopped.
func (s *Snapshot) Frozen(r call.Requester, server string) bool { return s.stops(r, server, false) }

// ReadsFrozen reports whether nothing at all may pass between a requester and a server.
func (s *Snapshot) ReadsFrozen(r call.Requester, server string) bool { return s.stops(r, server, true) }

func (s *Snapshot) stops(r call.Requester, server string, read bool) bool {
	if s.Fleet().stops(read) {
		return true
	}
	return slices.ContainsFunc(s.freezes, func(f Freeze) bool {
		return (f.Reads || !read) && f.Covers(s.File, r, server)
	})
}

func (f Freeze) checkLength() error {
	if max(len(f.Agent), len(f.Person), len(f.Server), len(f.Reason)) > maxFreezeText {
		return fmt.Errorf("a name or the reason is over the limit of %d bytes; nothing was frozen", maxFreezeText)
	}
	return nil
}

// Freeze puts f in force, unless its scope is frozen already. It can only stop calls, so it needs
// no signature. If the store cannot be written it takes hold all the same, and the error is an *Unrecorded.
func (a *Authority) Freeze(f Freeze) error {
	if err := f.checkLength(); err != nil {
		return err
	}
	if f.Since.IsZero() {
		f.Since = call.Now()
	}
	f.Since = f.Since.Truncate(time.Microsecond)
	s, err := a.Refresh()
	if err != nil {
		return FreezeAside(a.store.Asides(), f, err)
	}
	if i := slices.IndexFunc(s.unrecorded, f.SameScope); i >= 0 {
		return a.freeze(s.unrecorded[i])
	}
	if slices.ContainsFunc(s.freezes, func(old Freeze) bool { return f.SameScope(old) && !old.rewinds }) {
		return nil
	}
	for s.hasRecorded(f) { // the clock has not moved, and its time is what tells a freeze from the last
		f.Since = f.Since.Add(time.Microsecond)
	}
	return a.freeze(f)
}

// Unfreeze lifts the freezes that an admin was shown, and no other.
func (a *Authority) Unfreeze(signer signature.Signer, shown []Freeze) error {
	s, err := a.Current()
	if err == nil {
		err = a.RecordFreezes(s) // only what is on the record can be lifted
	}
	if err != nil {
		return err
	}
	return a.appendSigned(statement{Event: audit.Unfrozen, Freezes: shown}, signer, nil)
}

func (s *Snapshot) changeFreezes(st statement, e *entry) error {
	if st.Event == audit.Frozen {
		for i := range st.Freezes {
			st.Freezes[i].rewinds = st.Restores != ""
		}
		s.everFrozen = slices.Concat(s.everFrozen, st.Freezes)
		s.freezes, s.servedFreezes = slices.Concat(s.freezes, st.Freezes), slices.Concat(s.servedFreezes, st.Freezes)
		return nil
	}
	err := s.checkAdmin(e)
	lifted := func(f Freeze) bool { return slices.ContainsFunc(st.Freezes, f.SameScope) }
	s.freezes = slices.DeleteFunc(slices.Clone(s.freezes), lifted)
	s.servedFreezes = slices.DeleteFunc(slices.Clone(s.servedFreezes), lifted)
	return err
}

// FreezeReason returns the reason in the record of a freeze, which is where the inbox names who froze.
// It is empty for any other record.
func FreezeReason(e *audit.Entry) string {
	st, err := (&entry{Statement: e.Statement}).parse()
	if err != nil || st.Event != audit.Frozen || len(st.Freezes) != 1 {
		return ""
	}
	return st.Freezes[0].Reason
}

// FreezeRewound freezes every act of a store that is being restored, or has lost its end.
//
// The store will come again to positions that it had reached before. So the
// freeze gets an id, which every later statement must name: what was signed for
// those positions the first time, such as an unfreeze, has no force.
func FreezeRewound(tx *store.Tx, reason string) error {
	epoch, err := tx.Epoch()
	s := emptySnapshot(tx.Key.Public(), false)
	for err == nil && s.Epoch < epoch {
		s, err = s.next(tx.Reader)
	}
	if err != nil {
		return fmt.Errorf("a stored statement has no force: %w", err)
	}
	all := Freeze{Reason: reason, Since: tx.Now}
	e := s.unsigned(statement{Event: audit.Frozen, Freezes: []Freeze{all}, Restores: rand.Text()})
	if _, err := s.after(e); err != nil {
		return err
	}
	return write(tx, epoch+1, e, nil)
}

// A LostEnd is a time when the store was found to have lost its latest records.
type LostEnd struct {
	Reason string
	Frozen bool // no admin has lifted its freeze yet
}

// LostEnds returns them from the record, oldest first. A freeze's reason would not do, since anybody may write one.
func (s *Snapshot) LostEnds(r store.Reader) (ends []LostEnd, err error) {
	losses, err := r.Losses()
	for _, loss := range losses {
		if loss.Event == store.LostEnd {
			frozen := slices.ContainsFunc(s.freezes, func(f Freeze) bool { return f.Since.Equal(loss.Time) })
			ends = append(ends, LostEnd{loss.Reason, frozen})
		}
	}
	return ends, err
}
