package relay

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

const (
	// hostWait is how long a question waits for a host that has probed to initialize.
	hostWait = 3 * time.Second
	// rootsWait is how long a host has to finish initializing, open its stream and answer.
	rootsWait = 30 * time.Second
	// adoptTime is how long a call waits for the server to take up new roots.
	// A server does not say when it has.
	adoptTime = 300 * time.Millisecond
)

var errNobodyToAsk = errors.New("there is no one host to ask outside a request")

// roots is a link's part in getting a host's roots to a legacy server, which
// asks for them outside any request, and usually at once.
type roots struct {
	asked  atomic.Bool // the server has had its answer, or a refusal
	wanted atomic.Bool // and no host was there to give it

	fetched atomic.Pointer[protocol.Reply] // from a modern host

	mu      sync.Mutex
	arrival chan struct{} // closed when a host may have become available
}

func (r *roots) hostArrived() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.arrival != nil {
		close(r.arrival)
		r.arrival = nil
	}
}

func (r *roots) nextArrival() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.arrival == nil {
		r.arrival = make(chan struct{})
	}
	return r.arrival
}

func declaresRoots(client *protocol.Client) bool { return client.Declared().Get("roots") != nil }

func (s *session) givesRoots() bool { return !s.peer.Client.IsModern() && declaresRoots(s.peer.Client) }

// Ask puts a server's questions to a host. Roots come from the latest session;
// anything else is asked only if there is no doubt whom it is meant for.
func (l *link) Ask(ctx context.Context, inputs ...protocol.Input) ([]protocol.Reply, error) {
	if len(inputs) == 1 && inputs[0].Method == "roots/list" {
		if !declaresRoots(l.client) {
			return []protocol.Reply{protocol.Failure(wire.CodeMethodNotFound, "this host has no roots")}, nil
		}
		return l.askRoots(ctx, inputs[0])
	}
	if sessions := l.audience(); len(sessions) == 1 && !l.shared {
		return sessions[0].peer.Host.Ask(ctx, inputs...)
	}
	return nil, errNobodyToAsk
}

func (l *link) askRoots(ctx context.Context, input protocol.Input) ([]protocol.Reply, error) {
	defer l.roots.asked.Store(true)
	ctx, cancel := context.WithTimeout(ctx, rootsWait)
	defer cancel()
	for giveUp := time.After(hostWait); ; {
		arrival := l.roots.nextArrival()
		for _, s := range slices.Backward(l.audience()) {
			if !s.givesRoots() {
				continue
			}
			if replies, err := s.peer.Host.Ask(ctx, input); err == nil || ctx.Err() != nil {
				return replies, err
			}
		}
		if fetched := l.roots.fetched.Load(); fetched != nil {
			return []protocol.Reply{*fetched}, nil
		}
		l.roots.wanted.Store(true)
		select {
		case <-arrival:
		case <-giveUp:
			return nil, errNobodyToAsk
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// fetchRoots uses a modern host's call, the only chance there is, to get the
// roots that a legacy server asked for earlier.
func (l *link) fetchRoots(ctx context.Context, r *protocol.Request) {
	if !l.roots.wanted.Load() || !r.Client.IsModern() || r.Params.Get("requestState") != nil || !l.roots.wanted.Swap(false) {
		return
	}
	replies, err := r.Caller.Ask(ctx, protocol.Input{Method: "roots/list"})
	if err != nil || replies[0].Error != nil {
		return
	}
	refused := l.roots.asked.Load()
	l.roots.fetched.Store(&replies[0])
	l.roots.hostArrived()
	if refused {
		l.gated.NotifyRootsChanged(ctx, nil)
	}
	select {
	case <-time.After(adoptTime):
	case <-ctx.Done():
	}
}

// preferRoots makes s the session that answers the server's next roots/list.
func (l *link) preferRoots(s *session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(l.sessions, s); i >= 0 {
		l.sessions = append(slices.Delete(l.sessions, i, i+1), s)
	}
}
