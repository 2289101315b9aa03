package gate

import (
	"cmp"
	"slices"
	"sync"

	"github.com/writehold/writehold/internal/call"
)

// undoLines remembers which open calls are undos, since each step of a long run asks whose turn it is.
type undoLines struct {
	mu     sync.Mutex
	places map[string]undoPlace // by the id of each open call
}

// An undoPlace says where a call stands in its run's line. It is zero for a call that is no undo.
type undoPlace struct {
	id, run  string
	original int64 // the seq of the record with which its original ended
}

// runOfUndo returns the run of an open call that nextUndos has found to be an undo.
func (g *Gate) runOfUndo(id string) (run string, isUndo bool) {
	g.undoLines.mu.Lock()
	defer g.undoLines.mu.Unlock()
	place := g.undoLines.places[id]
	return place.run, place.id != ""
}

// nextUndos returns, by run, the undo that goes first: one that is being sent, or else that of the latest call.
func (g *Gate) nextUndos() (map[string]*call.Call, error) {
	line, err := g.undosInOrder()
	if err != nil {
		return nil, err
	}
	next := map[string]*call.Call{}
	for _, place := range line {
		if next[place.run] != nil {
			continue
		}
		c, err := g.approvals.Current(place.id)
		if err != nil {
			return nil, err
		}
		if c.State.Waiting() || c.State == call.Sending {
			next[place.run] = c
		}
	}
	return next, nil
}

func (g *Gate) undosInOrder() ([]undoPlace, error) {
	g.undoLines.mu.Lock()
	defer g.undoLines.mu.Unlock()
	open, err := g.Store.OpenSummaries()
	if err != nil {
		return nil, err
	}
	places := make(map[string]undoPlace, len(open))
	var sending, waiting []undoPlace
	for _, c := range open {
		place, known := g.undoLines.places[c.ID]
		if !known {
			place, err = g.placeOfUndo(c.ID)
		}
		places[c.ID] = place
		switch {
		case err != nil:
			return nil, err
		case place.id == "":
		case c.State == call.Sending:
			sending = append(sending, place)
		case c.State.Waiting():
			waiting = append(waiting, place)
		}
	}
	g.undoLines.places = places
	slices.SortFunc(waiting, func(a, b undoPlace) int { return cmp.Compare(b.original, a.original) })
	return append(sending, waiting...), nil
}

func (g *Gate) placeOfUndo(id string) (undoPlace, error) {
	c, err := g.Store.Call(id)
	if err != nil || c.Undoes == "" {
		return undoPlace{}, err
	}
	original, err := g.Store.LastSeqOf(c.Undoes)
	return undoPlace{id, c.RunID, original}, err
}

// waitsForLaterUndo refuses, for now, an undo that is not the next of its run.
func (a *attempt) waitsForLaterUndo() *call.Refusal {
	next, err := a.gate.nextUndos()
	if err != nil {
		return StoreFailure(err)
	}
	if first := next[a.Call.RunID]; first != nil && first.ID != a.Call.ID {
		return call.Refuse(call.CodeUpstreamUnavailable, "undo "+first.ID+", of a later call, goes first")
	}
	return nil
}
