package evidence

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// Export writes the records after a given one as a file that verifies. It
// signs only what it has verified, so that it cannot launder an edited store.
func Export(s *store.Store, after int64, file io.Writer) error {
	out := bufio.NewWriterSize(file, 1<<20)
	if after > 0 {
		whole, err := s.Tree()
		if err == nil {
			err = writeOpening(s, whole, after, out)
		}
		if err != nil {
			return err
		}
	}
	v, err := Verify(s, func(line []byte) error {
		if after > 0 && audit.SeqOf(line) <= after {
			return nil
		}
		return writeLine(out, line)
	})
	if err == nil && v.LastAbsent > after {
		err = errors.New("records were archived meanwhile")
	}
	if err != nil {
		err = fmt.Errorf("the export is cut short and unsigned: %w", err)
	} else {
		err = writeLine(out, v.ClosingLine(s.Key))
	}
	return cmp.Or(err, out.Flush())
}

// A Period is a span of time. A zero end is open.
type Period struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"` // which is not in it
}

// Holds reports whether a record was written in the period.
func (p Period) Holds(line []byte) bool {
	if p.Since.IsZero() && p.Until.IsZero() {
		return true
	}
	return p.Contains(audit.TimeOf(line))
}

// Contains reports whether a moment is in the period.
func (p Period) Contains(t time.Time) bool {
	return !t.Before(p.Since) && (p.Until.IsZero() || t.Before(p.Until))
}

// A Field is something that records can be picked by.
type Field struct {
	Name, About string
	values      func(*audit.Entry) []string
}

// MarshalText returns the name, by which a field travels to a gateway.
func (f Field) MarshalText() ([]byte, error) { return []byte(f.Name), nil }

// UnmarshalText finds the one of Fields that has that name.
func (f *Field) UnmarshalText(name []byte) error {
	for _, known := range Fields() {
		if known.Name == string(name) {
			*f = known
			return nil
		}
	}
	return fmt.Errorf("records cannot be picked by %q", name)
}

// field picks records by one of the CSV's columns.
func field(name, about, heading string) Field {
	c := columns[slices.IndexFunc(columns, func(c column) bool { return c.name == heading })]
	return Field{name, about, func(e *audit.Entry) []string { return []string{c.value(e)} }}
}

// Fields returns all of them.
func Fields() []Field {
	return []Field{
		field("agent", "this agent", "agent"),
		field("person", "agents that act for this person", "acting_for"),
		{"approver", "what this approver signed", func(e *audit.Entry) []string { return e.Approvers }},
		field("server", "this server", "server"),
		{"tool", "this tool or server.tool", func(e *audit.Entry) []string {
			if name := e.Name(); name != "" {
				return []string{name, e.Server + "." + name}
			}
			return nil
		}},
		field("class", "this class", "class"),
		field("event", "this event", "event"),
		field("call-state", "calls in this state", "state"),
		field("verdict", "this verdict", "verdict"),
		field("code", "this code", "code"),
		field("run", "this run", "run_id"),
		field("call", "this call", "call_id"),
	}
}

// A Filter picks the records of a period that meet every condition.
type Filter struct {
	Period
	Conditions []Condition
}

// A Condition is met if the field matches any of the globs, in any letter case.
type Condition struct {
	Field Field
	Globs []string
}

// Where returns a condition on the one of Fields that has that name.
func Where(name string, globs ...string) Condition {
	fields := Fields()
	return Condition{fields[slices.IndexFunc(fields, func(f Field) bool { return f.Name == name })], globs}
}

// Meets reports whether a record meets every condition, whatever its time.
func (f Filter) Meets(e *audit.Entry) bool {
	return !slices.ContainsFunc(f.Conditions, func(c Condition) bool { return !c.met(e) })
}

func (c Condition) met(e *audit.Entry) bool {
	return slices.ContainsFunc(c.Field.values(e), func(value string) bool {
		return value != "" && slices.ContainsFunc(c.Globs, func(glob string) bool { return config.Match(strings.ToLower(glob), strings.ToLower(value)) })
	})
}

// Sieve returns a test that spares most lines which cannot meet the conditions a parse.
func (f Filter) Sieve() func(line []byte) bool {
	sieves := make([][]*audit.Sieve, len(f.Conditions))
	for i, c := range f.Conditions {
		for _, glob := range c.Globs {
			sieves[i] = append(sieves[i], audit.GlobSieve(glob))
		}
	}
	return func(line []byte) bool {
		for _, either := range sieves {
			if !slices.ContainsFunc(either, func(s *audit.Sieve) bool { return s.Passes(line) }) {
				return false
			}
		}
		return true
	}
}

// Write writes what `audit export` prints. With no filter and as JSON Lines that is an Export of all
// that is in no archive, and otherwise what Select writes.
func Write(s *store.Store, filter Filter, asCSV bool, file io.Writer) error {
	// An export is wanted most when the store is in trouble, so a failure here does not stop it.
	s.Sweep()
	if asCSV || filter.Period != (Period{}) || len(filter.Conditions) > 0 {
		return Select(s, filter, asCSV, file)
	}
	return Export(s, ArchivedThrough(s), file)
}

// ArchivedThrough returns the last record that an admin signed into an archive, or 0 if none is known.
func ArchivedThrough(s *store.Store) int64 {
	signed, err := Signed(s)
	if err != nil {
		return 0
	}
	return signed.ArchivedThrough()
}

// Select writes the records in the store that a filter picks, as JSON Lines or
// CSV. It verifies all of the log as it goes.
func Select(s *store.Store, filter Filter, asCSV bool, file io.Writer) error {
	out := bufio.NewWriterSize(file, 1<<20)
	if asCSV {
		writeRow(out, func(c column) string { return c.name })
	}
	mayMatch := filter.Sieve()
	_, err := Verify(s, func(line []byte) error {
		if !filter.Holds(line) || !mayMatch(line) {
			return nil
		}
		if !asCSV && len(filter.Conditions) == 0 {
			return writeLine(out, line)
		}
		e, err := audit.ParseEntry(line)
		switch {
		case err != nil:
			return &audit.Fault{Seq: audit.SeqOf(line), Problem: "cannot be read"}
		case !filter.Meets(e):
			return nil
		case asCSV:
			return writeRow(out, func(c column) string { return c.value(e) })
		}
		return writeLine(out, line)
	})
	if err != nil {
		err = fmt.Errorf("the export is cut short, and what it holds may have been altered: %w", err)
	}
	return cmp.Or(err, out.Flush())
}

// Verify is Store.Verify, and also checks that an admin signed for every record that has left.
func Verify(s *store.Store, emit func(line []byte) error, kept ...audit.Checkpoint) (*audit.Verifier, error) {
	v, err := s.Verify(emit, kept...)
	if err != nil || v.Absent == 0 {
		return v, err
	}
	signed, err := Signed(s)
	if err == nil && v.LastAbsent > signed.ArchivedThrough() {
		err = &audit.Fault{Seq: v.LastAbsent, Problem: "was removed by someone who holds the store's key: no admin signed for an archive of it"}
	}
	return v, err
}

// Signed returns the sum of a store's statements. It reads no policy file, and so puts none in force.
func Signed(s *store.Store) (*authority.Snapshot, error) {
	a, err := authority.Open(s, authority.Options{})
	if err != nil {
		return nil, err
	}
	return a.Current()
}

var readingLog = make(chan struct{}, 1)

// TakeTurn lets a process verify the whole log for one person at a time, so that calls keep their share of it.
func TakeTurn(ctx context.Context) (done func(), err error) {
	select {
	case readingLog <- struct{}{}:
		return func() { <-readingLog }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
