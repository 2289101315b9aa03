package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/server"
)

func (a *app) waitCommand(*cobra.Command) runFunc {
	return func(ctx context.Context, args []string) error {
		decision, err := a.awaitDecision(ctx, args[0])
		if err != nil {
			return err
		}
		a.say("%s", decision.Text)
		if !decision.Approved {
			a.status.Code = 1
		}
		return nil
	}
}

func (a *app) awaitDecision(ctx context.Context, id string) (server.Decision, error) {
	if server.Inside() {
		return server.Outside{}.AwaitDecision(ctx, id)
	}
	if err := a.openCurrent(ctx); err != nil {
		return server.Decision{}, err
	}
	view, err := a.approvals().View(id)
	if err != nil {
		return server.Decision{}, err
	}
	return server.AwaitDecision(ctx, a.store, view.ID)
}
