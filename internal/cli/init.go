package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// An initRun is one run of init.
type initRun struct {
	*app
	*setup.Plan
	signing *signing
	dryRun  bool

	presetFlag string
	hookFlags  []string
	execFlag   *bool    // nil if it is not given
	loginFlags []string // the sites that may use the person's credentials

	numbered []*setup.Launch // as they were listed
	dropped  []hosts.Host    // in the review, so they get no hook
	program  setup.Program
	signer   setup.Signer
}

func (a *app) initCommand(command *cobra.Command) runFunc {
	r := &initRun{app: a, signing: a.signing(command)}
	from := fromFlag(command)
	command.Flags().BoolVar(&r.dryRun, "dry-run", false, "show the changes as a diff, and write nothing")
	command.Flags().StringVar(&r.presetFlag, "preset", "",
		"start from the set of rules with this `name`: coding, or none")
	command.Flags().StringSliceVar(&r.hookFlags, "hook", nil, "install the hook for this `host` only (repeatable)")
	forExec := command.Flags().Bool("exec", false, "add the sites that an agent under \"writehold exec\" needs")
	command.Flags().StringSliceVar(&r.loginFlags, "use-credentials", nil,
		"let this `site` use your own credential, without asking (repeatable)")
	undo := command.Flags().Bool("undo", false, "restore the hosts' files, but keep the policy and the record")
	return func(ctx context.Context, _ []string) error {
		if a.trustConfig {
			return usageError("init sets up a signed policy; under --trust-config, write the file yourself")
		}
		if command.Flags().Changed("exec") {
			r.execFlag = forExec
		}
		if err := r.checkChoices(); err != nil {
			return err
		}
		place, err := a.setupPaths(*from)
		if err != nil {
			return err
		}
		if !r.dryRun {
			defer a.reportBriefly(ctx) // also after a failure, which may have changed some files
		}
		if *undo {
			return r.undo(ctx, place)
		}
		if a.keyText+a.storeURL != "" {
			return usageError("hosts would start writehold without the variables that name its store and key; use `store:` in the file, and --state-key FILE")
		}
		if err := r.read(ctx, place); err != nil {
			return err
		}
		return r.run(ctx)
	}
}

func fromFlag(command *cobra.Command) *[]string {
	return command.Flags().StringArray("from", nil, "look only at this settings `file` of a host (repeatable)")
}

// read takes in the store if there is one, the policy file and the hosts' files.
func (r *initRun) read(ctx context.Context, place setup.Paths) (err error) {
	place.InForce, err = r.inForceIfAny(ctx)
	if err == nil {
		err = place.InForce.RequireKind(false)
	}
	if err != nil {
		return err
	}
	r.signer.Approver = cmp.Or(r.signing.as, setup.DefaultApprover())
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	r.program = setup.FindProgram(executable, place.State)
	r.Plan, err = setup.Read(place)
	return err
}

func (r *initRun) run(ctx context.Context) error {
	r.Unreviewed = r.signing.yes
	r.choosePreset(r.presetFlag == setup.CodingPreset || r.offersPreset())
	if err := r.findSites(ctx); err != nil {
		return err
	}
	signsUnseen := func() bool { return r.signing.yes && !r.dryRun && (len(r.Untrusted()) > 0 || r.Signs()) }
	// A script must prove that it has a key before any server is started for it.
	if r.signing.key != "" || signsUnseen() {
		if err := r.needKey(); err != nil {
			return err
		}
	}
	if r.signing.yes {
		r.LeaveDistrusted()
	}
	if signsUnseen() && r.Edited() && r.InForce.Anchor != "" {
		return fmt.Errorf("%s has edits that are not in force, and --yes would sign them unseen; review them with `writehold apply` first", r.Config)
	}
	r.printLaunches()
	if err := r.askAboutSharedFiles(); err != nil {
		return err
	}
	started, err := r.survey(ctx)
	if err != nil {
		return err
	}
	if started && !r.dryRun {
		defer r.RememberFailed() // if it cannot, doctor only advises another init
	}
	if r.idle() {
		return r.nothingToDo(ctx)
	}
	if started || len(r.Untrusted()) == 0 {
		r.Propose()
	}
	r.OfferImports()
	if err := r.OfferAdditions(r.store); err != nil {
		return err
	}
	if err := r.askAboutLogins(); err != nil {
		return err
	}
	if err := r.review(); err != nil {
		return err
	}
	if r.idle() { // the review has dropped it all
		return r.nothingToDo(ctx)
	}
	if r.dryRun {
		return r.printDryRun()
	}
	if err := r.commit(ctx); err != nil {
		return err
	}
	unsettled, err := r.unsettledServers()
	return errors.Join(err, r.reviewTools(ctx, unsettled))
}

func (r *initRun) idle() bool { return len(r.Launches) == 0 && !r.Signs() && len(r.hookChanges()) == 0 }

// nothingToDo fails only if there was something to put behind the gate, and nothing is.
func (r *initRun) nothingToDo(ctx context.Context) error {
	r.printLeft()
	r.printHookFindings(r.Paths)
	unsettled, err := r.unsettledServers()
	if err != nil {
		return err
	}
	if unsettled != nil && (r.Guarded > 0 || len(r.Left)+len(r.Broken)+len(r.Unhooked) == 0) {
		return r.reviewTools(ctx, unsettled)
	}
	r.say("")
	var guarded []string
	if r.Guarded > 0 {
		guarded = append(guarded, phrase.Count(r.Guarded, "host entry"))
	}
	if len(r.Team) > 0 {
		guarded = append(guarded, phrase.Count(len(r.Team), "server")+" of a team")
	}
	for _, h := range r.Hooked(hosts.Hookable()...) {
		guarded = append(guarded, "the hook for "+string(h.File.Host))
	}
	switch {
	case r.askedForExec() && r.InForce.Anchor != "" && len(r.Left)+len(r.Broken)+len(r.Unhooked) == 0:
		r.flow("", "Nothing was changed. No site for `writehold exec` was found that the policy lacks.")
	case guarded != nil && (r.Guarded > 0 || len(r.Left)+len(r.Broken)+len(r.Unhooked) == 0):
		r.flow("", "Nothing was changed. Already set up: "+join(slices.Compact(guarded))+".")
	case len(r.Left)+len(r.Broken)+len(r.Unhooked) == 0 && len(r.Agents()) > 0:
		r.flow("", "No MCP server was found, at user level or in this project, so nothing was changed. "+
			"To gate the commands and edits of "+join(r.Agents())+", run `writehold init --preset coding`.")
	case len(r.Left)+len(r.Broken)+len(r.Unhooked) == 0:
		r.flow("", "No MCP server was found, at user level or in this project, and no coding agent. "+
			"Name a host's file with --from or an agent with --hook. To run any other agent in a sandbox, "+
			"use `writehold init --exec`. To make only a key, use `writehold approver add NAME`. "+
			"Or try `writehold demo`.")
	case r.dryRun:
		r.say("Nothing would be changed.")
	default:
		return errors.New("no server could be put behind the gate, so nothing was changed")
	}
	if r.Edited() && r.InForce.Anchor != "" {
		r.say("The policy file has edits that are not in force; see `writehold apply`.")
	}
	return nil
}
