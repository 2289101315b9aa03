package server

import (
	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/approval/remote"
)

// operations are all that a command with --gateway can ask for, besides deciding on calls. Each says whom it is for.
var operations = []remote.Offered{
	// one to a line
	admin.Freeze,
}
