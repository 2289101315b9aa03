package egress

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/approval/reversal"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/request"
)

// UndoSender names the undos that are requests to a site.
const UndoSender = "site"

// An Undoer is a Protocol that can take back some of its writes. Its methods are those of gate.Undoer
// and gate.Looker. An undo is a call like its others, which Recall knows by the argument request.Restores.
type Undoer interface {
	Recaller
	// WhyNoUndo is asked only about a write of which request.WhyNoUndo says nothing.
	WhyNoUndo(Write) string
	Keep(context.Context, Site, Write) (before []byte, err error)
	// Reverse gets the body of the site's answer, or nil if that is not whole and as the site gave it.
	Reverse(ctx context.Context, site Site, w Write, before, answer []byte) (*Reverse, error)
	Look(ctx context.Context, site Site, undo map[string]any) (states map[string]string, err error)
}

// A Write is a call that may be undone one day.
type Write struct {
	Tool          string
	Args          map[string]any
	Preview       any // nil if none has been fetched, or it failed
	PreviewFailed bool
}

// A Reverse is the call that takes a write back.
type Reverse struct {
	Tool    string
	Args    map[string]any // but for the scheme and host, which are the write's
	Touches []reversal.Touch
	Preview preview.Preview // zero if the site must be asked for it
}

// WhyNoUndo makes exchange a gate.Undoer.
func (x *exchange) WhyNoUndo(s *gate.Subject, facts policy.Facts) string {
	undoer, undoes := x.protocol.(Undoer)
	if why := s.Tool.WhyNoUndoOfRequest(s.Args); why != "" || !undoes {
		return cmp.Or(why, errNoUndoer.Error())
	}
	w := Write{s.Call.Tool, s.Args, facts.Preview, s.Call.PreviewDigest == call.PreviewFailed}
	return cmp.Or(undoer.WhyNoUndo(w), x.named.WhyNoUndo)
}

var errNoUndoer = errors.New("the site no longer speaks the call's protocol")

// Keep is for gate.Undoer.
func (x *exchange) Keep(ctx context.Context, s *gate.Subject, _ policy.Facts) ([]byte, error) {
	undoer, undoes := x.protocol.(Undoer)
	if !undoes {
		return nil, errNoUndoer
	}
	ctx, cancel := context.WithTimeout(ctx, x.route.timeout)
	defer cancel()
	return undoer.Keep(ctx, access{x, s}, Write{Tool: s.Call.Tool, Args: s.Args})
}

// Reverse is for gate.Undoer, and follows Keep.
func (x *exchange) Reverse(
	ctx context.Context, s *gate.Subject, before []byte, answer gate.Answer,
) (*reversal.Reversal, error) {
	var body []byte
	if response := decodeReply(answer.Reply); response != nil && s.Tool.Redactor == nil {
		body, _ = io.ReadAll(response.Body) // it is in memory
	}
	r, err := x.protocol.(Undoer).Reverse(ctx, access{x, s}, Write{Tool: s.Call.Tool, Args: s.Args}, before, body)
	if err != nil {
		return nil, err
	}
	r.Args[request.Host] = x.host
	if x.scheme == "http" {
		r.Args[request.Scheme] = x.scheme
	}
	arguments, err := encodeArguments(r.Args)
	if err != nil {
		return nil, err
	}
	params := wire.Object{{Name: "name", Value: wire.String(r.Tool)}}
	params = params.With(request.Built, wire.Bool(true)).With("arguments", arguments)
	return &reversal.Reversal{
		Sender: UndoSender, Tool: r.Tool, Params: params, Touches: r.Touches, Preview: r.Preview,
	}, nil
}

// An undoing is the exchange of an undo.
type undoing struct{ *exchange }

// ReachUndo is the gate.UndoReach of UndoSender.
func (p *Proxy) ReachUndo(u *gate.Undo) (kind gate.Kind, done func()) {
	x := p.standIn(u.Original)
	if x == nil {
		return nil, nil
	}
	x.dialAs(u.Params)
	if !x.recall(u.Tool, u.Params) {
		return nil, nil
	}
	return undoing{x}, x.close
}

// Look makes undoing a gate.Looker.
func (u undoing) Look(ctx context.Context, s *gate.Subject) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, u.route.timeout)
	defer cancel()
	return u.protocol.(Undoer).Look(ctx, access{u.exchange, s}, s.Args)
}
