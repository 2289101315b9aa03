package catalog

import (
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/store"
)

// Definitions gives the text of a definition by its digest, as a store does. Stored checks what it gives.
type Definitions interface {
	Definition(digest string) ([]byte, error)
}

// An Excerpt is what a store has of some servers' tools, for somebody who reviews them on any machine.
type Excerpt struct {
	Pinned map[string]string  `json:"pinned"` // the text of each, by digest
	Offers map[string][]Offer `json:"offers"` // by server
}

// An Offer is a definition that nobody has accepted.
type Offer struct {
	Definition *pin.Definition `json:"definition"`
	Dismissed  bool            `json:"dismissed,omitzero"`
}

// ExcerptOf reads the pinned and the unaccepted definitions of the servers.
func ExcerptOf(s *store.Store, snapshot *authority.Snapshot, servers ...string) (Excerpt, error) {
	x := Excerpt{map[string]string{}, map[string][]Offer{}}
	for _, server := range servers {
		for _, digests := range snapshot.Pins(server) {
			for _, digest := range digests {
				text, err := s.Definition(digest)
				if err != nil {
					return x, err
				}
				x.Pinned[digest] = string(text)
			}
		}
		unaccepted, err := Unaccepted(s, snapshot, server)
		if err != nil {
			return x, err
		}
		for _, t := range unaccepted {
			x.Offers[server] = append(x.Offers[server], Offer{t.Offered, t.Dismissed})
		}
	}
	return x, nil
}

// Definition returns the text of a pinned definition.
func (x Excerpt) Definition(digest string) ([]byte, error) { return []byte(x.Pinned[digest]), nil }

// Unaccepted is the function of that name. How each offer stands to the pins is worked out here.
func (x Excerpt) Unaccepted(snapshot *authority.Snapshot, server string) (tools []*Tool, err error) {
	for _, offer := range x.Offers[server] {
		if offer.Definition == nil {
			continue
		}
		t, err := Compare(x, snapshot, server, offer.Definition)
		if err != nil {
			return nil, err
		}
		t.Dismissed = offer.Dismissed
		if t.Status != Pinned {
			tools = append(tools, t)
		}
	}
	return tools, nil
}
