package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/lib/escape"
)

func (a *app) pendingCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	search := command.Flags().String("search", "", "list only the calls that contain all these `words`")
	calls := a.readOnlySource(command)
	return func(ctx context.Context, _ []string) error {
		summaries, err := calls.pending(ctx, *search)
		if err != nil {
			return err
		}
		none := "Nothing is waiting."
		if *search != "" {
			none = "No waiting call has those words."
		}
		headings := []string{"ID", "STATE", "CALL", "AGENT", "FOR", "EXPIRES IN", "ABOUT"}
		return printList(a, summaries, none, headings, func(t table, s approval.Summary) {
			expires := "-"
			if s.State.Waiting() {
				expires = until(s.Deadline())
			}
			t.row(s.ID, stateText(s.Call), s.Server+"."+s.Tool, s.Agent, s.For, expires, escape.Summary(s.AboutWithRisk()))
		})
	}
}

func (s *callSource) pending(ctx context.Context, search string) ([]approval.Summary, error) {
	if s.gateway != "" {
		if err := s.dial(); err != nil {
			return nil, err
		}
		return s.client.Pending(ctx, search)
	}
	if err := s.app.openCurrent(ctx); err != nil {
		return nil, err
	}
	if warning := s.app.queueWarning(); warning != "" {
		s.app.warn(warning)
	}
	s.app.tellOfUnsignedGrants()
	open, err := s.app.store.OpenCalls()
	return s.app.approvals().Listed(open, approval.NewSearch(search)), err
}
