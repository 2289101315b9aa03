package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// alert puts each unaccepted definition before the admins and on the record,
// once, and invalidates the requests that wait on its tool. Earlier sightings
// for which covered is true are dropped unless they are still offered.
//
// Such a tool is refused whether or not this succeeds.
func (c *Catalog) alert(snapshot *authority.Snapshot, tools []*Tool, covered func(name string) bool) {
	sightings, err := c.Store.Sightings(c.Server)
	gone := map[store.Sighting]bool{}
	for _, s := range sightings {
		if s.Instance == c.Instance {
			gone[s] = covered(s.Name)
		}
	}
	var news []*Tool
	for _, t := range tools {
		if t.Status == Pinned {
			continue
		}
		if _, known := gone[c.sighting(t)]; !known {
			news = append(news, t)
		}
		gone[c.sighting(t)] = false
	}
	sightings = slices.DeleteFunc(sightings, func(s store.Sighting) bool { return !gone[s] })
	if err == nil && len(news)+len(sightings) > 0 {
		err = c.Store.Update(func(tx *store.Tx) error { return c.record(tx, snapshot, news, sightings) })
	}
	if err != nil {
		c.Warn(fmt.Sprintf("cannot record what %s offers: %v", c.Server, err))
	}
	for _, t := range news {
		c.Warn(fmt.Sprintf("%s: %s %s", c.Server, escape.Line(t.Offered.Name), escape.Line(t.difference())))
	}
}

func (c *Catalog) sighting(t *Tool) store.Sighting {
	return store.Sighting{Instance: c.Instance, Server: c.Server, Name: t.Offered.Name, Digest: t.Offered.Digest}
}

func (t *Tool) difference() string {
	if t.Pin == nil {
		return "is new, and stays hidden until an admin accepts it"
	}
	return "differs from its pin in " + strings.Join(pin.Changed(t.Pin, t.Offered), ", ")
}

func (c *Catalog) record(tx *store.Tx, snapshot *authority.Snapshot, news []*Tool, gone []store.Sighting) error {
	for _, s := range gone {
		if err := tx.DropSighting(s); err != nil {
			return err
		}
	}
	changed := map[string]Status{}
	for _, t := range news {
		changed[t.Offered.Name] = t.Status
		first, err := tx.PutSighting(c.sighting(t))
		if err == nil && first {
			err = errors.Join(tx.PutDefinition(t.Offered.Digest, t.Offered.Raw), tx.Record(&audit.Record{Event: audit.DefinitionChanged, Call: call.Call{
				Server: c.Server, Instance: c.Instance, Tool: t.Offered.Name, ToolDigest: t.Offered.Digest, Revision: snapshot.Revision, Reason: t.difference(),
			}}))
		}
		if err != nil {
			return err
		}
	}
	waiting, err := tx.WaitingCalls()
	for _, w := range waiting {
		status, affected := changed[w.Tool]
		if err == nil && affected && w.Instance == c.Instance && (status != Reworded || w.Class != call.Read) {
			err = tx.Move(w, call.Invalidated, call.CodeDefinitionChanged, "the tool's definition changed while the call waited")
		}
	}
	return err
}

// Unaccepted returns the definitions that a server's instances offer and nobody has accepted.
func Unaccepted(s *store.Store, snapshot *authority.Snapshot, server string) ([]*Tool, error) {
	sightings, err := s.Sightings(server)
	if err != nil {
		return nil, err
	}
	var tools []*Tool
	for _, sighting := range slices.CompactFunc(sightings, func(a, b store.Sighting) bool { return a.Digest == b.Digest }) {
		offered, err := Stored(s, sighting.Digest)
		if err != nil {
			return nil, err
		}
		t, err := Compare(s, snapshot, server, offered)
		if err != nil {
			return nil, err
		}
		if t.Status == Pinned {
			continue
		}
		t.Dismissed, err = s.Marked(dismissal(s, server, t))
		if err != nil {
			return nil, err
		}
		tools = append(tools, t)
	}
	return tools, nil
}
