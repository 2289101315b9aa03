package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/pin"
)

// A trustRequest is the trust command's flags.
type trustRequest struct {
	*signing
	given  *config.Launch
	folder string
	full   bool
}

func (a *app) trustCommand(command *cobra.Command) runFunc {
	request := trustRequest{signing: a.administering(command).signing}
	launchFlags, flags := addLaunchFlags(command), command.Flags()
	flags.StringVar(&request.folder, "in", "",
		"trust it only in this `folder` (default: the current one if the command names a file in it, else anywhere)")
	flags.BoolVar(&request.full, "full", false, "show each new tool definition in full")
	revoke := flags.Bool("revoke", false,
		"stop trusting the command or URL that you give, or all of the server's if you give none")
	flags.String("agent", "", "") // so that a `run` line works with only its verb changed
	flags.MarkHidden("agent")
	return func(ctx context.Context, args []string) error {
		name, given, err := launchFlags.parse(command, args)
		if err != nil {
			return err
		}
		if *revoke && name == "" {
			return usageError("name the server whose trust is to be revoked")
		}
		if a.remote != nil && given != nil && !*revoke {
			return usageError("a gateway starts only the launches of its policy; " +
				"put this one there, and leave it out here")
		}
		if a.remote != nil && request.folder != "" && !strings.HasPrefix(request.folder, "/") {
			return usageError("with --gateway, --in takes the whole path of a folder on the gateway's machine")
		}
		snapshot, err := a.inForce(ctx)
		if err != nil {
			return err
		}
		if snapshot.TrustConfig {
			return errors.New("in a --trust-config store the file's servers are trusted, and no others; edit the file")
		}
		request.given = given
		if *revoke {
			return a.revokeTrust(snapshot, name, request)
		}
		names := []string{name}
		if name == "" {
			known, err := ask(ctx, a.target(), admin.Tools, nil)
			if err != nil {
				return err
			}
			names = known.Untrusted
			if len(names) == 0 {
				a.say("Every server of the policy is trusted.")
			}
		}
		var failures []error
		for _, name := range names {
			if err := a.trust(ctx, snapshot, name, request); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", name, err))
			}
		}
		return errors.Join(failures...)
	}
}

func (a *app) trust(ctx context.Context, snapshot *authority.Snapshot, name string, request trustRequest) error {
	if !snapshot.File.IsMCP(name) {
		return errors.New("it is no MCP server, so it has no launch or tools to trust; its entry in the policy is all that it needs")
	}
	shape := snapshot.Shape(name, request.given)
	if shape.Empty() {
		return fmt.Errorf("the policy in force has no command or URL for it; %s", config.DidYouMean(name, snapshot.Servers(), "add one and run `writehold apply`, or give it after --"))
	}
	known, err := ask(ctx, a.target(), admin.Tools, []string{name})
	if err != nil {
		return err
	}
	folder := request.folder
	switch {
	case a.remote != nil:
		folder = cmp.Or(folder, known.Folders[name])
	case folder != "" || shape.DependsOn("."):
		folder = fspath.Real(cmp.Or(folder, "."))
	}
	a.say("%s", escape.Line(name))
	t := a.table()
	t.launch(shape)
	t.field("Trusted", folderText(folder))
	t.field("Fingerprint", phrase.Short(shape.Fingerprint()))
	t.end()
	// Starting it runs its code with the policy's secrets, so that already takes a key.
	if _, err := request.signAsAdmin("Start it, to list its tools?", snapshot.File); err != nil {
		return err
	}

	tools, err := a.survey(ctx, snapshot, known, name, request.given)
	if err != nil {
		return err
	}
	a.say("")
	a.printDefinitions(snapshot, name, tools, request.full)
	signer, err := request.signAsAdmin("Trust this server with these tools?", snapshot.File)
	if err == nil {
		err = a.authority.Trust(signer, name, shape, folder, approval.Definitions{Tools: tools}.Offered())
	}
	if err != nil {
		return err
	}
	a.say("%s is trusted, and its tools are accepted as they are now.", escape.Line(name))
	if slices.ContainsFunc(tools, func(t *catalog.Tool) bool {
		return t.Offered.Name != pin.InstructionsName && snapshot.Policy.Tool(name, t.Offered.Name).Class == ""
	}) {
		a.say("A tool with no class asks for every call. `writehold pins accept %s` proposes classes.",
			escape.Line(name))
	}
	a.warnOfToolProblems(ctx, name)
	return nil
}

func folderText(folder string) string {
	if folder == "" {
		return "in every folder"
	}
	return "within " + folder
}

// survey starts a server, and compares the tools that it offers with its pins.
func (a *app) survey(
	ctx context.Context, snapshot *authority.Snapshot, known catalog.Definitions, server string, given *config.Launch,
) (tools []*catalog.Tool, err error) {
	start := admin.Start{Server: server, Revision: snapshot.Revision, Given: given}
	listing, err := ask(ctx, a.target(), admin.Survey, start)
	for _, warning := range listing.Warnings {
		a.warn(warning)
	}
	if err != nil {
		return nil, err
	}
	for _, definition := range slices.DeleteFunc(listing.Definitions, func(d *pin.Definition) bool { return d == nil }) {
		t, err := catalog.Compare(known, snapshot, server, definition)
		if err != nil {
			return nil, err
		}
		tools = append(tools, t)
	}
	return tools, nil
}

// warnOfToolProblems reports the mistakes in the file that only show once a server's tools are known.
func (a *app) warnOfToolProblems(ctx context.Context, server string) {
	snapshot, err := a.authority.Refresh()
	if err != nil {
		return
	}
	source, err := a.loadSource()
	if err != nil || a.remote != nil && a.configFlag == "" {
		source = &config.Source{File: snapshot.File, Path: "the policy in force"}
	}
	if problems, _ := a.toolProblems(ctx, snapshot, source, server); len(problems) > 0 {
		a.warn("the policy does not fit these tools:\n" + problems.Sorted().Error())
	}
}

func (a *app) revokeTrust(snapshot *authority.Snapshot, name string, request trustRequest) error {
	var fingerprint string
	var launches []string
	for _, t := range snapshot.Trusts(name) {
		if request.given == nil {
			launches = append(launches, t.Shape.String())
		} else if t.Shape.Fits(snapshot.Shape(name, request.given)) {
			fingerprint, launches = t.Fingerprint, []string{t.Shape.String()}
		}
	}
	if len(launches) == 0 {
		return fmt.Errorf("%s has no such trust to revoke; `writehold status` lists what is trusted", name)
	}
	a.say("%s\n  %s", escape.Line(name), strings.Join(launches, "\n  "))
	signer, err := request.signAsAdmin("Revoke this trust?", snapshot.File)
	if err == nil {
		err = a.authority.RevokeTrust(signer, name, fingerprint)
	}
	if err != nil {
		return err
	}
	a.say("Revoked. Running gateways stop the server.")
	return a.review()
}
