package server

import (
	"context"

	"github.com/writehold/writehold/internal/gate"
)

// OpenUndo makes this process a gateway for undos. One that is lasting also sends those that others have asked for.
func OpenUndo(ctx context.Context, options Options, lasting bool) (_ *gate.Gate, stop func(), err error) {
	g := &gateway{Options: options, lasting: lasting}
	if err := g.openGate(ctx); err != nil {
		return nil, nil, err
	}
	return g.gate, func() {
		draining, giveUp := context.WithTimeout(context.WithoutCancel(ctx), options.Drain)
		defer giveUp()
		g.gate.Drain(draining)
		g.gate.Close()
	}, nil
}

// Notify tells people of the calls that wait, for a command that leaves some. It returns once that has been tried.
func Notify(g *gate.Gate) {
	(&gateway{Options: Options{Warn: g.Warn}, store: g.Store, authority: g.Authority}).startNotifying()()
}
