package admin

import (
	"context"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/lib/backoff"
	"github.com/writehold/writehold/internal/record/activity"
	"github.com/writehold/writehold/internal/record/history"
)

// Activity returns the calls that a query picks, of those that the asker may see.
var Activity = remote.Operation[activity.Query, *activity.Activity]{
	Name: "activity", For: remote.Members, Run: activityOf,
}

// remotePages keeps an answer within what a client takes, at about 100,000 calls.
const remotePages = 20

func activityOf(_ context.Context, a remote.Asker, q activity.Query) (*activity.Activity, error) {
	if !a.Local() {
		q.Viewer, q.Pages = &a.Access, remotePages
	}
	return activity.Of(a.Service, a.Snapshot, q)
}

// A Following is how far somebody has followed the calls that a query picks.
type Following struct {
	Query activity.Query `json:"query"`
	After *int64         `json:"after"` // a record; nil to begin with the latest calls
}

// Moves are the calls that were made or moved on, up to a record.
type Moves struct {
	Lines   activity.Lines `json:"lines"`
	Through int64          `json:"through"`
}

// Follow waits a while for there to be Moves.
var Follow = remote.Operation[Following, Moves]{Name: "follow", For: remote.Members, Run: follow}

const (
	// followInterval is how often Follow looks. Reads wake no other process.
	followInterval = 200 * time.Millisecond
	// followTime is less than proxies wait for an answer.
	followTime = 20 * time.Second
)

func follow(ctx context.Context, a remote.Asker, f Following) (moves Moves, err error) {
	s := a.Service.Store
	if f.After == nil {
		return beginFollowing(ctx, a, f.Query)
	}
	moves.Through = max(0, *f.After)
	for deadline := time.Now().Add(followTime); moves.Lines == nil && time.Now().Before(deadline); {
		last, err := s.RecordCount()
		if err != nil {
			return moves, err
		}
		if last <= moves.Through || !a.Local() { // or a busy store would cost a request for each record
			if !backoff.Sleep(ctx, followInterval) {
				return moves, nil
			}
		}
		if last <= moves.Through {
			s.Sweep() // so that calls expire with no gateway there; the first sweep has warned of any failure
			continue
		}
		snapshot, err := a.Service.Authority.Refresh()
		if err != nil {
			return moves, err
		}
		if !a.Local() && snapshot.Epoch != a.Snapshot.Epoch {
			return moves, nil // they may have lost their role, which the next request finds out
		} else if !a.Local() {
			f.Query.Viewer = &a.Access
		}
		through := min(last, moves.Through+history.MaxLines)
		moves.Lines, err = activity.Moved(a.Service, snapshot, f.Query, moves.Through, through)
		if err != nil {
			return moves, err
		}
		moves.Through = through
	}
	return moves, nil
}

func beginFollowing(ctx context.Context, a remote.Asker, q activity.Query) (Moves, error) {
	through, err := a.Service.Store.RecordCount()
	if err != nil {
		return Moves{}, err
	}
	found, err := activityOf(ctx, a, q)
	if err != nil {
		return Moves{}, err
	}
	// Those that have moved meanwhile come in their turn.
	moved := func(l activity.Line) bool { return l.LastSeq > through }
	return Moves{slices.DeleteFunc(found.Lines(), moved), through}, nil
}
