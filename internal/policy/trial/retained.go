package trial

import (
	"context"
	"errors"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/store"
)

// A walk goes through the retained calls, oldest first. It holds the payloads of one at a time.
type walk struct {
	store.Reader
	inForce *authority.Snapshot
	wanted  func(*call.Call) bool // nil wants all

	after   int64 // the last call that it has dealt with
	altered int   // how many did not match their digests
	cut     int   // how many were refused, and too large to be kept whole
}

// errEnough ends a walk early, and is no error of the walk's.
var errEnough = errors.New("enough")

// each goes on from where the walk stands, until visit fails or ctx ends.
func (w *walk) each(ctx context.Context, visit func(*approval.Case) error) error {
	const page = 500
	for {
		calls, err := w.RetainedCalls(w.after, page)
		if err != nil {
			return err
		}
		for _, c := range calls {
			if ctx.Err() != nil {
				return nil
			}
			w.after = c.Seq
			if err := w.open(c, visit); errors.Is(err, errEnough) {
				return nil
			} else if err != nil {
				return err
			}
		}
		if len(calls) < page {
			return nil
		}
	}
}

func (w *walk) open(c *call.Call, visit func(*approval.Case) error) error {
	if w.wanted != nil && !w.wanted(c) {
		return nil
	}
	k, err := approval.Load(w.Reader, w.inForce, c)
	switch _, cut := errors.AsType[*approval.CutError](err); {
	case cut:
		w.cut++
		return nil
	case errors.Is(err, approval.ErrErased): // just now
		return nil
	case errors.Is(err, approval.ErrAltered):
		w.altered++
		return nil
	case err != nil:
		return err
	default:
		return visit(k)
	}
}

// Rejudge visits each retained call with the ruling that p would have given it, as a replay works that out.
// The ruling is nil if p needs a fact that was not kept. P must have the tools' entries that are in force.
func Rejudge(
	ctx context.Context, r store.Reader, inForce *authority.Snapshot, p *policy.Policy,
	visit func(*approval.Case, *Ruling) error,
) error {
	h, w := newHistory(p), walk{Reader: r, inForce: inForce}
	err := w.each(ctx, func(k *approval.Case) error {
		o, lacked := h.rejudge(r, k)
		h.follow(o, k.Call)
		k.Facts.Now, k.Facts.Memo = k.Call.RequestedAt, o.known.Facts.Memo // so that it is parsed once
		if lacked != "" {
			return visit(k, nil)
		}
		return visit(k, &Ruling{o.Verdict, o.By})
	})
	return errors.Join(err, ctx.Err())
}
