package inbox

import (
	"errors"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
)

// A load is what waits for one person, and what keeps an empty queue from meaning that all is well.
type load struct {
	Yours  map[string]bool // the calls that they can decide, by id
	Grants []grantRow      // that wait for their signature
	Count  int             // of both, and of the servers that they can review

	Frozen, Observing string
}

func (s *server) loadOf(v *visit) (load, error) {
	duties, dutiesErr := v.Duties(&s.index)
	servers, serversErr := v.ServerItems()
	grants, err := s.awaitedGrants(v)
	l := load{Yours: duties, Grants: grants, Count: len(duties) + len(servers) + len(grants)}
	l.Frozen, l.Observing = approval.FreezesText(v.Snapshot), v.Snapshot.Observing().String()
	return l, errors.Join(dutiesErr, serversErr, err)
}

type homePage struct {
	load
	Unsent int // approved calls that they see
	Others int // the other open calls that they see, which wait for somebody else
}

func (s *server) homePage(v *visit) (string, any, error) {
	l, loadErr := s.loadOf(v)
	q, err := v.Queue(&s.index, 0, 0)
	open, openErr := v.OpenSummaries(&s.index)
	p := homePage{load: l}
	for _, g := range open {
		if g.State == call.Approved {
			p.Unsent++
		}
	}
	p.Others = max(0, q.Total+len(l.Grants)-l.Count-p.Unsent)
	return "home", p, errors.Join(loadErr, err, openErr)
}
