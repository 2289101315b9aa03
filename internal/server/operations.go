package server

import (
	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/fleet/overview"
)

// operations are all that a command with --gateway can ask for, besides deciding on calls. Each says whom it is for.
var operations = []remote.Offered{
	remote.DraftDelegation,
	remote.Delegate,
	remote.Delegations,
	remote.RevokeDelegation,
	// one to a line
	admin.Freeze,
	admin.Identify,
	admin.Status,
	admin.Secrets,
	admin.Statements,
	admin.Append,
	admin.Tools,
	admin.Survey,
	admin.Dismiss,
	admin.Replay,
	admin.Apply,
	admin.Deliver,
	admin.Activity,
	admin.Follow,
	admin.Log,
	admin.LaptopLog,
	admin.Trace,
	admin.Gaps,
	admin.Checkpoint,
	admin.Receipt,
	admin.Export,
	admin.Report,
	admin.MakeLoginLink,
	admin.EndLogin,
	overview.List,
	overview.Inventory,
	overview.Forget,
	admin.FindPerson,
	admin.EndRemoved,
}
