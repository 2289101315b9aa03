package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/policy/classify"
)

// A pinRow is one definition in `pins`.
type pinRow struct {
	Server  string         `json:"server"`
	Tool    string         `json:"tool"`
	Status  catalog.Status `json:"status"`
	Class   call.Class     `json:"class,omitzero"`
	Effects call.Effects   `json:"effects"`
	Digest  string         `json:"digest"`
	Changed []string       `json:"changed,omitempty"`

	Dismissed bool `json:"dismissed,omitzero"`
}

func (a *app) pinsCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	source := a.overseeing(command)
	return a.withPolicy(func(ctx context.Context, snapshot *authority.Snapshot, servers []string) error {
		if len(servers) == 0 {
			servers = snapshot.Servers()
		}
		known, err := ask(ctx, source, admin.Tools, servers)
		if err != nil {
			return err
		}
		var rows []pinRow
		for _, server := range servers {
			found, err := pinRows(known.Excerpt, snapshot, server)
			if err != nil {
				return err
			}
			rows = append(rows, found...)
		}
		return printAs(a, rows, a.printPinRows)
	})
}

func knownServer(snapshot *authority.Snapshot, server string) error {
	if slices.Contains(snapshot.Servers(), server) || len(snapshot.Pins(server)) > 0 {
		return nil
	}
	return fmt.Errorf("there is no server %q; %s", server, config.DidYouMean(server, snapshot.Servers(), "`writehold status` lists them"))
}

func pinRows(known catalog.Excerpt, snapshot *authority.Snapshot, server string) (rows []pinRow, err error) {
	if err := knownServer(snapshot, server); err != nil {
		return nil, err
	}
	row := func(name, digest string, status catalog.Status) pinRow {
		r := pinRow{Server: server, Tool: name, Status: status, Digest: digest}
		if name != pin.InstructionsName {
			tool := snapshot.Policy.Tool(server, name)
			r.Class, r.Effects = tool.Class, tool.Effects
		}
		return r
	}
	none := pin.Instructions("").Digest
	for name, digests := range snapshot.Pins(server) {
		for _, digest := range digests {
			if digest != none {
				rows = append(rows, row(name, digest, catalog.Pinned))
			}
		}
	}
	unaccepted, err := known.Unaccepted(snapshot, server)
	for _, t := range unaccepted {
		rows = append(rows, row(t.Offered.Name, t.Offered.Digest, t.Status))
		rows[len(rows)-1].Dismissed = t.Dismissed
		if t.Pin != nil {
			rows[len(rows)-1].Changed = pin.Changed(t.Pin, t.Offered)
		}
	}
	slices.SortStableFunc(rows, func(a, b pinRow) int { return strings.Compare(a.Tool, b.Tool) })
	return rows, err
}

func (a *app) printPinRows(rows []pinRow) error {
	const none = "No tool has been accepted yet. Review a server and its tools with `writehold trust`."
	err := printList(a, rows, none, []string{"SERVER", "TOOL", "CLASS", "DIGEST", "STATUS"}, func(t table, r pinRow) {
		class := classText(r.Class, r.Effects)
		if r.Tool == pin.InstructionsName {
			class = "-"
		}
		status := strings.TrimSuffix(string(r.Status)+": "+join(r.Changed), ": ")
		if r.Dismissed {
			status += " (dismissed)"
		}
		t.row(r.Server, r.Tool, class, phrase.Short(r.Digest), status)
	})
	if i := slices.IndexFunc(rows, func(r pinRow) bool { return r.Status != catalog.Pinned && !r.Dismissed }); i >= 0 {
		a.say("\nReview the differences with `writehold pins accept %s%s`.",
			escape.Line(rows[i].Server), a.gatewayArgument())
	}
	return err
}

func (a *app) revokePinsCommand(command *cobra.Command) runFunc {
	signing := a.administering(command)
	return a.withPolicy(func(_ context.Context, snapshot *authority.Snapshot, args []string) error {
		server, tools := args[0], args[1:]
		if snapshot.Follows(server) {
			return fmt.Errorf("%s has `pins: follow`, which would accept them again at once; deny the tools with a rule", server)
		}
		for _, name := range tools {
			if len(snapshot.Pins(server)[name]) == 0 {
				return fmt.Errorf("%s has no pin of %q; see `writehold pins`", server, name)
			}
		}
		signer, err := signing.signAsAdmin("Revoke the pins of "+escape.Line(join(tools))+"?", snapshot.File)
		if err == nil {
			err = a.authority.RevokePins(signer, server, tools)
		}
		if err != nil {
			return err
		}
		a.say("Revoked. The tools are hidden until they are accepted again.")
		return a.review()
	})
}

// printDefinitions shows what is about to be pinned: each tool with the class
// that it will have, every change, and whatever looks like poisoning.
func (a *app) printDefinitions(snapshot *authority.Snapshot, server string, tools []*catalog.Tool, newOnesWhole bool) {
	t := a.table("TOOL", "CLASS", "STATUS", "DESCRIPTION")
	var objects []wire.Object
	var unaccepted []offeredTool
	cut := false
	for _, tool := range tools {
		d, class := tool.Offered, "-"
		text, long := briefDescription(d)
		governed := snapshot.Policy.Tool(server, d.Name)
		if d.Name != pin.InstructionsName {
			class = classText(governed.Class, governed.Effects)
		}
		cut = cut || long
		objects = append(objects, d.AsTool())
		t.row(d.Name, class, string(tool.Status), text)
		if tool.Status != catalog.Pinned {
			unaccepted = append(unaccepted, offered(tool, governed.Class))
		}
	}
	t.end()
	if cut && !newOnesWhole {
		a.say("Descriptions that end in … are cut short here; --full shows each definition whole.")
	}
	a.printChanges(unaccepted)
	if newOnesWhole {
		a.printNewTools(unaccepted)
	}
	for _, finding := range classify.Review(server, objects, snapshot.ToolNames()) {
		a.say("\nWarning: %s, %s: %s", escape.Line(finding.Tool), finding.Field, finding.Detail)
	}
	a.say("")
	a.warnOfGlobs(new(config.File), snapshot.File, server, approval.Definitions{Tools: tools}.Offered())
}
