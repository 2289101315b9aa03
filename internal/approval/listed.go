package approval

import (
	"sync"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/policy"
)

// Descriptions spares a list from opening the same open calls at each look. The zero value is ready for concurrent use.
type Descriptions struct {
	mu       sync.Mutex
	revision string // under which they were worked out
	byID     map[string]described
}

type described struct {
	Description
	gist string
}

// maxDescriptions is more than any list shows at once.
const maxDescriptions = 1024

// Describe adds the Description and Gist of an open call. They are payload,
// so the call must be one that its reader may see.
func (s Service) Describe(known *Descriptions, listed *Summary) {
	snapshot, err := s.Authority.Current()
	if err != nil || !needsOpening(snapshot, listed.Call) {
		return
	}
	known.mu.Lock()
	defer known.mu.Unlock()
	if known.revision != snapshot.Revision || len(known.byID) >= maxDescriptions {
		known.revision, known.byID = snapshot.Revision, map[string]described{}
	}
	if _, found := known.byID[listed.ID]; !found {
		k, err := Load(s.Store.Reader, snapshot, listed.Call)
		if err != nil {
			return // opening the call says why
		}
		row := k.Row()
		known.byID[listed.ID] = described{row.Description, row.Gist}
	}
	listed.Description, listed.Gist = known.byID[listed.ID].Description, known.byID[listed.ID].gist
}

// needsOpening is false of a call whose row is just the fields that the policy shows.
func needsOpening(snapshot *authority.Snapshot, c *call.Call) bool {
	tool := snapshot.Policy.For(c)
	return c.Shown == nil || c.Risky || c.Undoes != "" || tool.HasText() || tool.IsOfSite()
}

// Row returns the call as a list has it. Only a waiting call is read by today's policy and disk.
func (k *Case) Row() Summary {
	switch {
	case k.Facts.Args == nil:
		return Summarize(k.Call) // its payloads have gone
	case k.Call.State.Waiting():
		return k.row(k.Facts)
	}
	was, paths := *k, &k.Payload.Paths
	was.Tool = k.Snapshot.ToolAsItWas(k.Call)
	if was.Tool != k.Tool {
		was.Facts = check.NewFacts(k.Call, was.Tool, k.Facts.Args, k.Preview, paths, k.Facts.Now)
	}
	return was.row(check.AsItWas(was.Facts, paths))
}

func (k *Case) row(facts policy.Facts) Summary {
	row, r := Summarize(k.Call), k.Tool.Read(facts)
	row.Description = Description{k.does(r.Summary), r.Risks}
	row.Gist, row.Touched, row.DryRun = k.Tool.Gist(k.Call, facts), k.touched(facts), k.DryRun
	return row
}

// GistSaysAll reports whether a row needs no scope and no shown fields beside its Gist.
func (s Summary) GistSaysAll() bool { return s.Gist != "" && s.Gist == s.Does }

// Listed returns the rows of the open calls that `pending` lists.
func (s Service) Listed(open []*call.Call, search Search) (rows []Summary) {
	snapshot, err := s.Authority.Current()
	if err != nil {
		snapshot = nil // what waits can still be listed
	}
	for _, c := range open {
		if c.State == call.Sending {
			continue
		}
		if snapshot != nil && len(search) == 0 && !needsOpening(snapshot, c) {
			rows = append(rows, Summarize(c))
		} else if row, found := s.Find(snapshot, c, search); found {
			rows = append(rows, row)
		}
	}
	return rows
}
