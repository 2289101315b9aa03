package logins

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// The vault cannot be listed, so these entries of it say what else is there.
const (
	peopleEntry = "people with logins"
	stampEntry  = "latest change of logins"
)

func indexEntry(person string) string { return "logins of " + person }

// A Login is one that a person has made and not ended. Its issuer may have ended it.
type Login struct {
	Server string    `json:"server"`
	Since  time.Time `json:"since"`
}

// A note has all that it takes to end a login, whatever has become of its server's entry in the policy.
type note struct {
	Login
	Entry    string       `json:"entry"`
	URL      string       `json:"url"`
	Settings config.OAuth `json:"settings"` // its secrets are still references
}

// An index is what one person has.
type index struct {
	Logins []note `json:"logins,omitempty"`
	Link   *link  `json:"link,omitempty"`
}

// Of returns a person's logins.
func Of(s *store.Store, person string) (logins []Login, err error) {
	kept, err := read[index](s.Reader, indexEntry(strings.ToLower(person)))
	for _, n := range kept.Logins {
		logins = append(logins, n.Login)
	}
	return logins, err
}

// People returns those who have a login or a link, sorted and in lower case.
func People(s *store.Store) ([]string, error) { return read[[]string](s.Reader, peopleEntry) }

// Stamp returns a text that changes whenever anybody's login is made or ended.
func Stamp(s *store.Store) (string, error) { return read[string](s.Reader, stampEntry) }

func restamp(tx *store.Tx) error { return write(tx, stampEntry, rand.Text()) }

// edit changes a person's index.
func edit(tx *store.Tx, person string, change func(*index)) error {
	kept, err := read[index](tx.Reader, indexEntry(person))
	if err != nil {
		return err
	}
	people, err := read[[]string](tx.Reader, peopleEntry)
	if err != nil {
		return err
	}
	change(&kept)
	empty := len(kept.Logins) == 0 && kept.Link == nil
	switch at, listed := slices.BinarySearch(people, person); {
	case listed && empty:
		err = write(tx, peopleEntry, slices.Delete(people, at, at+1))
	case !listed && !empty:
		err = write(tx, peopleEntry, slices.Insert(people, at, person))
	}
	switch {
	case err != nil:
		return err
	case empty:
		return tx.PutVaultEntry(indexEntry(person), nil)
	}
	return write(tx, indexEntry(person), kept)
}

func (i *index) drop(entry string) {
	i.Logins = slices.DeleteFunc(i.Logins, func(n note) bool { return n.Entry == entry })
}

func read[T any](r store.Reader, name string) (value T, err error) {
	text, err := r.VaultEntry(name)
	if err == nil && text != nil {
		err = json.Unmarshal(text, &value)
	}
	return value, err
}

func write(tx *store.Tx, name string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return tx.PutVaultEntry(name, text)
}

func record(tx *store.Tx, event, person, server, reason string) error {
	about := call.Call{Origin: call.Origin{Requester: call.Requester{For: person}}, Server: server, Reason: reason}
	return tx.Record(&audit.Record{Event: event, Call: about})
}
