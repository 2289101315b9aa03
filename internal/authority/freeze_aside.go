package authority

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// A freeze is left beside the store before it is recorded, so that it takes hold while the store cannot
// be written. A process that has seen it there obeys it until it is on the record, even if the file goes.

// An Unrecorded is a freeze that has taken hold in one state folder, and is not on the record yet.
type Unrecorded struct {
	Freeze Freeze // it is wider than was asked, if the names were too long for a file's
	Cause  error
}

func (u *Unrecorded) Error() string { return "the freeze is not on the record yet: " + u.Cause.Error() }
func (u *Unrecorded) Unwrap() error { return u.Cause }

// FreezeAside is Freeze for a store that does not open, for that cause. It returns an *Unrecorded if it succeeds.
func FreezeAside(asides store.Asides, f Freeze, cause error) error {
	if err := f.checkLength(); err != nil {
		return err
	}
	if len(f.asideName()) > store.MaxAsideName {
		f.Agent, f.Person, f.Aliases, f.Server = "", "", nil, ""
	}
	if err := asides.Put(store.Aside{Name: f.asideName(), Text: f.Reason}); err != nil {
		return fmt.Errorf("nothing was frozen, so stop the gateways: %w; nor can a note be left: %w", cause, err)
	}
	return &Unrecorded{f, cause}
}

func (f Freeze) asideName() string {
	fields := url.Values{}
	for key, name := range map[string]string{"agent": f.Agent, "person": f.Person, "server": f.Server} {
		if name != "" {
			fields.Set(key, name)
		}
	}
	fields.Set("reads", strconv.FormatBool(f.Reads))
	return fmt.Sprintf("freeze&%s&since=%d", fields.Encode(), f.Since.UnixMicro())
}

// freezeIn returns the freeze in a note, if its name is one that asideName gives.
func freezeIn(note store.Aside, file *config.File) (f Freeze, ok bool) {
	fields, _ := url.ParseQuery(note.Name)
	since, _ := strconv.ParseInt(fields.Get("since"), 10, 64)
	valid := func(text string) string { return strings.ToValidUTF8(text, "") }
	f = Freeze{
		Agent: valid(fields.Get("agent")), Person: valid(fields.Get("person")), Server: valid(fields.Get("server")),
		Reads: fields.Get("reads") == "true", Reason: valid(phrase.Clip(note.Text, maxFreezeText)),
		Since: time.UnixMicro(since).UTC(),
	}
	if f.Person != "" {
		f.Aliases = slices.DeleteFunc(file.NamesOf(f.Person), func(name string) bool { return name == f.Person })
	}
	return f, f.asideName() == note.Name && since > 0 && f.Since.Year() <= 9999
}

func (f Freeze) same(other Freeze) bool { return f.SameScope(other) && f.Since.Equal(other.Since) }

// hasRecorded reports whether f is on the record, even if it has been lifted.
func (s *Snapshot) hasRecorded(f Freeze) bool { return slices.ContainsFunc(s.everFrozen, f.same) }

// Unrecorded returns those of the Freezes that are not on the record yet.
func (s *Snapshot) Unrecorded() []Freeze { return s.unrecorded }

// addAsides adds to s the freezes that this process has seen beside the store, and that s lacks.
// The notes must have been listed before the statements were read, since one goes once it is recorded.
func (a *Authority) addAsides(s *Snapshot, notes []store.Aside) {
	seen := slices.Clone(a.unrecorded)
	for _, note := range notes {
		switch f, ok := freezeIn(note, s.File); {
		case ok && s.hasRecorded(f):
			a.store.Asides().Remove(note.Name)
		case ok && !slices.ContainsFunc(seen, f.same):
			seen = append(seen, f)
		}
	}
	a.unrecorded = slices.DeleteFunc(seen, s.hasRecorded)
	if len(a.unrecorded) > 0 {
		s.unrecorded, s.freezes = a.unrecorded, slices.Concat(s.freezes, a.unrecorded)
	}
}

func (a *Authority) listAsides() ([]store.Aside, error) {
	if a.store == nil {
		return nil, nil
	}
	return a.store.Asides().List()
}

// SameFreezesAside reports whether two snapshots of one epoch stop the same calls.
func (s *Snapshot) SameFreezesAside(other *Snapshot) bool {
	return slices.EqualFunc(s.unrecorded, other.unrecorded, Freeze.same)
}

// RecordFreezes puts on the record the freezes that s has only from beside the store. Any process may.
func (a *Authority) RecordFreezes(s *Snapshot) error {
	if len(s.unrecorded) == 0 || s.Anchor == "" {
		return nil
	}
	for _, f := range s.unrecorded {
		if err := a.recordFreeze(f); err != nil {
			return &Unrecorded{f, err}
		}
	}
	_, err := a.Refresh()
	return err
}

func (a *Authority) recordFreeze(f Freeze) error {
	return a.append(func(s *Snapshot) (*entry, error) {
		if s.hasRecorded(f) {
			return nil, nil
		}
		return s.unsigned(statement{Event: audit.Frozen, Freezes: []Freeze{f}}), nil
	}, nil)
}

// freeze leaves f beside the store, and then records it.
func (a *Authority) freeze(f Freeze) error {
	asides := a.store.Asides()
	_ = asides.Put(store.Aside{Name: f.asideName(), Text: f.Reason}) // it is tried again if it is needed
	err := a.recordFreeze(f)
	if errors.Is(err, ErrNoPolicy) || err == nil {
		asides.Remove(f.asideName())
		return err
	}
	return FreezeAside(asides, f, err)
}
