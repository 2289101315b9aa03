// Package fleet ties laptops to a company's gateway, which gives them its baseline and takes their records.
package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/store"
)

// A joined laptop that is in use is heard from at least this often.
const Heartbeat = 5 * time.Minute

// A Laptop is what the company knows of one store that has joined.
type Laptop struct {
	ID      string `json:"id"`      // its records are filed under this in the company's log
	Machine string `json:"machine"` // its own word for its name, so two may have the same
	Person  string `json:"person"`  // by the token or sign-in that it joined with

	JoinedAt time.Time `json:"joined_at"`
	HeardAt  time.Time `json:"heard_at"`         // its last word
	LeftAt   time.Time `json:"left_at,omitzero"` // when the company heard that it had left

	RemovedAt time.Time `json:"removed_at,omitzero"` // when its person was, since when it has been refused
	Forgotten bool      `json:"forgotten,omitzero"`  // it is not listed until it is heard from again

	Baseline string `json:"baseline,omitzero"` // the one that it last said was in force there; see config.Fleet.Digest
	Problem  string `json:"problem,omitzero"`  // why it does not apply the company's latest, in its own words
	Records  int64  `json:"records"`           // how far into its log the company has got
	Fault    string `json:"fault,omitzero"`    // the latest sign that its log was rewritten or cut

	Report     `json:",embed"`
	ReportedAt time.Time `json:"reported_at,omitzero"`
}

func (l *Laptop) isRemoved(snapshot *authority.Snapshot) bool {
	return !l.RemovedAt.IsZero() || snapshot.File.IsRemoved(l.Person)
}

// Reach counts the joined laptops that will hear of a freeze, and those of its people at which it does not arrive.
func Reach(r store.Reader, snapshot *authority.Snapshot, f authority.Freeze) (reached, missed int, err error) {
	laptops, err := Laptops(r)
	for _, l := range laptops {
		switch theirs := f.Names(snapshot.File, l.Person); {
		case !l.LeftAt.IsZero(), !theirs && (f.Person != "" || l.isRemoved(snapshot)):
		case f.ReachesLaptops():
			reached++
		default:
			missed++
		}
	}
	return reached, missed, err
}

// A row is a Laptop with what only the protocol needs.
type row struct {
	Laptop `json:",embed"`

	Key  authority.StoreKey `json:"key"`  // the newest that it has shown
	Hash string             `json:"hash"` // of its record number Records
	Turn string             `json:"turn"` // see request.Turn
}

// rowOf returns nil for a laptop that has not joined.
func rowOf(r store.Reader, id string) (*row, error) {
	text, err := r.Laptop(id)
	if text == nil {
		return nil, err
	}
	l := new(row)
	return l, json.Unmarshal(text, l)
}

// Laptops returns all that have ever joined, by person and machine.
func Laptops(r store.Reader) ([]Laptop, error) {
	rows, err := r.Laptops()
	laptops := make([]Laptop, len(rows))
	for i, opened := range rows {
		var stored row
		if err := json.Unmarshal(opened.Text, &stored); err != nil {
			return nil, fmt.Errorf("laptop %s cannot be read: %w", opened.ID, err)
		}
		laptops[i] = stored.Laptop
	}
	slices.SortStableFunc(laptops, func(a, b Laptop) int {
		return cmp.Or(cmp.Compare(a.Person, b.Person), cmp.Compare(a.Machine, b.Machine))
	})
	return laptops, err
}
