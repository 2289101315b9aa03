package inbox

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/backoff"
)

const queueRows = 50

type queuePage struct {
	load
	Servers     []approval.Item
	Calls       []approval.Summary
	Total       int
	Page, Pages int

	Fleet  bool // the page of laptops is for them
	Search string
	More   bool // calls match than are listed
}

func (s *server) queuePage(v *visit) (string, any, error) {
	p := queuePage{Page: number(v.URL.Query(), "page", 1), Fleet: s.seesFleet(v)}
	q, err := v.Queue(&s.index, (p.Page-1)*queueRows, queueRows)
	p.Pages = max(1, (q.Total+queueRows-1)/queueRows)
	if err == nil && p.Page > p.Pages {
		p.Page = p.Pages
		q, err = v.Queue(&s.index, (p.Page-1)*queueRows, queueRows)
	}
	p.Search = v.FormValue("q")
	if search := approval.NewSearch(p.Search); err == nil && len(search) > 0 {
		q.Items, p.Page, p.Pages = nil, 1, 1
		p.Calls, p.More, err = v.SearchQueue(search, queueRows)
	}
	for _, item := range q.Items {
		if item.Call != nil {
			s.Describe(&s.descriptions, item.Call)
			p.Calls = append(p.Calls, *item.Call)
		} else {
			p.Servers = append(p.Servers, item)
		}
	}
	if err == nil {
		p.load, err = s.loadOf(v)
	}
	p.Total = q.Total + len(p.Grants)
	return "queue", p, err
}

const (
	// longPollLimit is how long a browser waits for news before it looks anyway, since
	// calls that nobody is asked about wake nobody.
	longPollLimit = 15 * time.Second
	// lookGap keeps a store that is busy with other people's calls from costing a look at each.
	lookGap = 250 * time.Millisecond
)

// changes answers once there may be something that the browser has not seen.
func (s *server) changes(v *visit) {
	ctx, cancel := context.WithTimeout(v.Context(), longPollLimit)
	defer cancel()
	for looks := 0; ; looks++ {
		changed := s.Store.Changed()
		news, err := s.news(v)
		if err != nil {
			http.Error(v.w, sentence(errUnreadable.Error()), http.StatusServiceUnavailable)
			return
		}
		if news != v.FormValue("seen") || ctx.Err() != nil {
			reply(v.w, news)
			return
		}
		if looks > 0 {
			backoff.Sleep(ctx, lookGap)
		}
		waitFor(ctx, changed)
	}
}

func waitFor[T any](ctx context.Context, event <-chan T) {
	select {
	case <-event:
	case <-ctx.Done():
	}
}

// wakeups is the news of an inbox that one process serves.
func (s *server) wakeups(*visit) (string, error) {
	return strconv.FormatUint(s.Store.Wakeups(), 10), nil
}

// queueDigest is the news of an inbox behind a balancer: a digest of what waits for
// the person. It is the same on every replica, and others' calls do not move it.
func (s *server) queueDigest(v *visit) (string, error) {
	snapshot, err := s.Authority.Current()
	if err != nil {
		return "", err
	}
	state := fmt.Appendf(nil, "%q %d %s", v.Name, snapshot.Epoch, snapshot.Revision)
	items, itemsErr := v.ServerItems()
	for _, item := range items {
		state = fmt.Append(state, " ", item.Key)
	}
	grants, grantsErr := s.awaitedGrants(v)
	for _, g := range grants {
		state = fmt.Append(state, " ", g.ID, len(g.Approvers))
	}
	open, openErr := v.OpenSummaries(&s.index)
	now := call.Now()
	for _, g := range open {
		// A signature that leaves a call pending does not move it.
		state = fmt.Appendf(state, " %d %d %t", g.LastSeq, g.Decisions, g.State.Waiting() && g.WaitingUntil.After(now))
	}
	return s.Store.Key.Tag("outlook", state), cmp.Or(itemsErr, grantsErr, openErr)
}
