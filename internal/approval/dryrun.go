package approval

import (
	"slices"

	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/store"
)

// dryRunFlags are the usual names of an argument that asks a tool to change nothing.
var dryRunFlags = []string{"dryRun", "dry_run", "dry-run", "dryrun"}

// asksForDryRun reports whether a call sets such a flag, and its tool's pinned definition has it.
// An agent could add one to any call, to make it look harmless. Even so it is only the server's
// claim, so it changes what is said of the call and never its class.
func asksForDryRun(r store.Reader, k *Case) bool {
	i := slices.IndexFunc(dryRunFlags, func(name string) bool { return k.Facts.Args[name] == true })
	if i < 0 || k.Call.ToolDigest == "" {
		return false
	}
	text, err := r.Definition(k.Call.ToolDigest)
	if err != nil {
		return false
	}
	definition, err := pin.Restore(text)
	if err != nil || definition.Digest != k.Call.ToolDigest {
		return false
	}
	return definition.Object.Object("inputSchema").Object("properties").Get(dryRunFlags[i]) != nil
}

const dryRunCaution = "It asks for a dry run. If the server honours that, nothing changes, " +
	"and any change that is shown is only what a real run would do."
