package cli

import (
	"context"
	"io"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
)

// ask runs an operation where the command was pointed: at a gateway, or on this machine's store.
func ask[In, Out any](ctx context.Context, s *callSource, op remote.Operation[In, Out], in In) (out Out, err error) {
	if s.gateway == "" {
		asker, err := s.app.asker(ctx)
		if err != nil {
			return out, err
		}
		return op.Run(ctx, asker, in)
	}
	open := s.connect
	if op.NeedsKey() {
		open = s.dial
	}
	if err := open(); err != nil {
		return out, err
	}
	return op.Ask(ctx, s.client, in)
}

// download is ask for a file.
func download[In any](ctx context.Context, s *callSource, d remote.Download[In], in In, file io.Writer) error {
	if s.gateway == "" {
		asker, err := s.app.asker(ctx)
		if err != nil {
			return err
		}
		return d.Run(ctx, asker, in, file)
	}
	if err := s.dial(); err != nil {
		return err
	}
	return d.Ask(ctx, s.client, in, file)
}

// asker opens this machine's store for an operation.
func (a *app) asker(ctx context.Context) (remote.Asker, error) {
	var snapshot *authority.Snapshot
	var err error
	if a.authority == nil && !a.storeOnly {
		err = a.openCurrent(ctx)
	}
	if err == nil && !a.storeOnly {
		snapshot, err = a.authority.Refresh()
	}
	if err != nil {
		return remote.Asker{}, err
	}
	owner := config.Member{Auditor: true, Admin: true}
	return remote.Asker{Access: a.approvals().Access(snapshot, owner, approval.ViaOSUser), Service: a.approvals()}, nil
}
