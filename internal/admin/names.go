package admin

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/auth/logins"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// A nameKind says where people, agents or servers are named. A typing mistake in an incident must not pass for success.
type nameKind struct {
	noun     string
	listed   func(remote.Asker) ([]string, error)
	recorded []string // what comes before such a name in a record
	same     func(a, b string) bool
}

var (
	personNames = nameKind{
		noun: "person", listed: listedPeople, same: strings.EqualFold,
		recorded: []string{`"acting_for":"`, `"viewer":{"name":"`, `"approvers":["`},
	}
	agentNames = nameKind{
		noun: "agent", same: strings.EqualFold, recorded: []string{`"agent":"`},
		listed: func(a remote.Asker) ([]string, error) {
			return slices.Collect(maps.Keys(a.Snapshot.File.Agents)), nil
		},
	}
	serverNames = nameKind{
		noun: "server", same: func(a, b string) bool { return a == b },
		listed: func(a remote.Asker) ([]string, error) { return append(a.Snapshot.Servers(), config.Internet), nil },
	}
)

func listedPeople(a remote.Asker) (names []string, err error) {
	file := a.Snapshot.File
	for _, person := range file.People() {
		names = append(names, file.NamesOf(person)...)
	}
	laptops, err := fleet.Laptops(a.Service.Store.Reader)
	for _, laptop := range laptops {
		names = append(names, laptop.Person)
	}
	connected, loginsErr := logins.People(a.Service.Store)
	return slices.Concat(names, connected), errors.Join(err, loginsErr)
}

// recordsSearched bounds the look for a name, so that a mistake is answered within seconds.
const recordsSearched = 250_000

var errUnknownName = errors.New("there is no")

const passUnseen = "For a name that writehold has not seen yet, pass --unseen"

// checkName returns an error unless name is empty, or the policy or the record has it.
func checkName(a remote.Asker, kind nameKind, name string) error {
	if name == "" {
		return nil
	}
	listed, err := kind.listed(a)
	if err != nil || slices.ContainsFunc(listed, func(known string) bool { return kind.same(known, name) }) {
		return err
	}
	seen, where := map[string]bool{}, "in the policy"
	if kind.recorded != nil {
		where += " or on the record"
		switch err := kind.search(a.Service.Store.Reader, name, seen); {
		case errors.Is(err, errFound):
			return nil
		case errors.Is(err, errTooFar):
			where = fmt.Sprintf("in the policy or in the last %d records", recordsSearched)
		case err != nil:
			return err
		}
	}
	hint := "."
	if near := nearest(name, slices.Concat(listed, slices.Sorted(maps.Keys(seen)))); near != "" {
		hint = fmt.Sprintf("; did you mean %q?", near)
	}
	return fmt.Errorf("%w %s %q %s%s", errUnknownName, kind.noun, name, where, hint)
}

// nearest also takes a first name for the address that begins with it.
func nearest(name string, known []string) string {
	if near := config.Suggest(name, known); near != "" {
		return near
	}
	short := make([]string, len(known))
	for i, full := range known {
		short[i], _, _ = strings.Cut(full[strings.LastIndex(full, ":")+1:], "@")
	}
	typed, _, _ := strings.Cut(name, "@")
	i := slices.IndexFunc(short, func(s string) bool { return strings.EqualFold(s, typed) })
	if near := config.Suggest(typed, short); i < 0 && near != "" {
		i = slices.Index(short, near)
	}
	if i < 0 {
		return ""
	}
	return known[i]
}

var errFound, errTooFar = errors.New("found"), errors.New("too far")

// search goes back through the record until it meets name, and notes the other names in seen.
func (kind nameKind) search(r store.Reader, name string, seen map[string]bool) error {
	const page = 2000
	span := store.Span{Before: math.MaxInt64}
	for range recordsSearched / page {
		lines, err := r.RecordLines(span, page)
		if err != nil || len(lines) == 0 {
			return err
		}
		for _, line := range lines {
			span.Before = line.Seq
			switch string(audit.EventOf(line.Text)) {
			case audit.Frozen, audit.Unfrozen:
				continue // whoever typed that name may have mistyped it too
			case audit.LaptopRecord:
				continue // its names are a laptop's own, and a freeze here would not stop them
			}
			for _, before := range kind.recorded {
				_, rest, _ := bytes.Cut(line.Text, []byte(before))
				text, _, _ := bytes.Cut(rest, []byte(`"`))
				if len(text) == 0 || seen[string(text)] {
					continue
				}
				if kind.same(string(text), name) {
					return errFound
				}
				seen[string(text)] = true
			}
		}
	}
	return errTooFar
}
