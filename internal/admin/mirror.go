package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/authority"
)

// Statements and Append are the two halves of an authority.Gateway.
var (
	Statements = remote.Operation[int64, authority.Page]{Name: "statements", For: remote.Admins, Run: statements}
	Append     = remote.Operation[authority.Addition, Appended]{Name: "append", For: remote.Admins, Run: add}
)

// Appended is what came of an authority.Addition.
type Appended struct {
	Overtaken bool   `json:"overtaken,omitzero"` // nothing was stored, and it has to be signed again
	Unsent    string `json:"unsent,omitzero"`    // see UnsentAfter
}

func statements(_ context.Context, a remote.Asker, after int64) (authority.Page, error) {
	return a.Service.Authority.Since(max(0, after))
}

func add(_ context.Context, a remote.Asker, added authority.Addition) (Appended, error) {
	err := a.Service.Authority.Append(added)
	if errors.Is(err, authority.ErrOvertaken) {
		return Appended{Overtaken: true}, nil
	} else if err != nil {
		return Appended{}, err
	}
	if err := a.Service.Review(); err != nil {
		return Appended{}, fmt.Errorf("it is in force, but the waiting calls could not be reviewed: %w", err)
	}
	if len(a.Snapshot.Freezes()) == 0 {
		return Appended{}, nil
	}
	return Appended{Unsent: UnsentAfter(a.Service, a.Snapshot)}, nil
}

// UnsentAfter says which approved calls the freezes of an earlier snapshot have left unsent, and how to send them.
func UnsentAfter(service approval.Service, before *authority.Snapshot) string {
	return service.AfterUnfreezing(before, func(ids []string) string {
		text := "run:"
		for some := range slices.Chunk(ids, approval.MaxTogether) {
			text += "\n  writehold approve --send " + strings.Join(some, " ")
		}
		return text
	})
}

// A Gateway is an authority.Gateway over the API, for as long as one command runs.
type Gateway struct {
	Context context.Context
	Client  *remote.Client
	Last    Appended
}

// Since asks for Statements.
func (g *Gateway) Since(epoch int64) (authority.Page, error) {
	return Statements.Ask(g.Context, g.Client, epoch)
}

// Append asks for Append.
func (g *Gateway) Append(added authority.Addition) (err error) {
	g.Last, err = Append.Ask(g.Context, g.Client, added)
	if g.Last.Overtaken {
		return authority.ErrOvertaken
	}
	return err
}
