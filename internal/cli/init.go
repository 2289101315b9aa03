package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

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

	numbered []*setup.Launch // as they were listed
	signer   setup.Signer
}

func (a *app) initCommand(command *cobra.Command) runFunc {
	command.Long = `Finds the MCP servers of your hosts, at user level and in this project. With
your consent it starts them and proposes a class for each tool. Then it writes
and signs a policy, and rewrites each host entry to go through "writehold run".

Run it again to take in new servers. With --yes nobody reviews, so each doubtful
tool becomes an act, and a file that git tracks is left unless --from names it.`
	command.Example = `  writehold init
  writehold init --dry-run
  writehold init --yes --key ci-key --from .mcp.json
  writehold init --undo`
	r := &initRun{app: a, signing: a.signing(command)}
	from := fromFlag(command)
	command.Flags().BoolVar(&r.dryRun, "dry-run", false, "show the changes as a diff, and write nothing")
	command.Flags().StringVar(&r.presetFlag, "preset", "", "take the rules of this `name`: coding, or none")
	command.Flags().StringSliceVar(&r.hookFlags, "hook", nil, "install the hook for this `host` only (repeatable)")
	undo := command.Flags().Bool("undo", false, "restore the host entries; the policy and the record stay")
	return func(ctx context.Context, _ []string) error {
		if a.trustConfig {
			return usageError("init sets up a signed policy; under --trust-config, write the file yourself")
		}
		if err := r.checkChoices(); err != nil {
			return err
		}
		place, err := a.setupPaths(*from)
		if err != nil {
			return err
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
	return command.Flags().StringArray("from", nil, "read only this host `file` (repeatable)")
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
	r.Plan, err = setup.Read(place)
	return err
}

func (r *initRun) run(ctx context.Context) error {
	r.choosePreset(r.presetFlag == setup.CodingPreset || r.offersPreset())
	signs := len(r.Untrusted()) > 0 || r.Signs()
	// A script must prove that it has a key before any server is started for it.
	if r.signing.key != "" || r.signing.yes && !r.dryRun && signs {
		if err := r.needKey(); err != nil {
			return err
		}
	}
	if r.signing.yes {
		r.LeaveDistrusted()
	}
	if r.signing.yes && !r.dryRun && r.Edited() && r.InForce.Anchor != "" && (len(r.Untrusted()) > 0 || r.Signs()) {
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
	if len(r.Launches) == 0 && !r.Signs() {
		return r.nothingToDo()
	}
	if started || len(r.Untrusted()) == 0 {
		r.Propose()
	}
	if err := r.review(); err != nil {
		return err
	}
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	program := setup.FindProgram(executable, r.State)
	if r.dryRun {
		return r.printDryRun(program)
	}
	return r.commit(ctx, program)
}

// nothingToDo fails only if there are servers and none of them is behind the gate.
func (r *initRun) nothingToDo() error {
	r.printLeft()
	r.say("")
	switch {
	case r.Guarded > 0:
		r.say("Nothing was changed. Behind the gate: %s.", phrase.Count(r.Guarded, "host entry"))
	case len(r.Left)+len(r.Broken) == 0:
		r.flow("", "No MCP server was found, at user level or in this project. Name a host's file with --from, or try `writehold demo`.")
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

func (r *initRun) undo(ctx context.Context, place setup.Paths) error {
	tokens, storeErr := r.storedTokens(ctx) // a broken store must not keep other files from being restored
	if r.dryRun {
		tokens = nil // masking goes by shape, and could miss one
	}
	survey := hosts.Undo(place.Machine, place.Backups(), tokens, place.From...)
	failures, changed := survey.Broken, survey.Changed()
	if len(tokens) > 0 {
		if err := r.signing.allowRevealing(ctx, changed); err != nil {
			return err
		}
	}
	for _, file := range changed {
		if _, left := file.StandIns(); left > 0 && !r.dryRun {
			if storeErr != nil {
				failures = append(failures, fmt.Errorf("%s was left, since its tokens are in the store: %w", file.Path, storeErr))
				continue
			}
			r.warn(nearby(file.Path) + " has a token that is no longer in the store; write it in the place of its writehold-secret- stand-in")
		}
		if r.dryRun {
			r.say("%s", file.Diff())
		} else if err := file.Save(place.Backups()); err != nil {
			failures = append(failures, err)
		} else {
			r.flow("Restored ", nearby(file.Path))
		}
	}
	switch {
	case len(failures) > 0:
	case len(changed) == 0:
		if rewritten := place.Rewritten(); len(rewritten) > 0 {
			return fmt.Errorf("%s in %s goes through writehold, but %s has no backup of it; name the state folder that init used with --state, "+
				"or edit the entry, whose own command follows the --", rewritten[0].Key, rewritten[0].File.Path, place.State)
		}
		r.say("There is nothing to undo.")
	case r.dryRun:
		r.say("This was a dry run: nothing was written.")
	default:
		r.say("\nOnce restarted, your hosts reach these servers directly again.\nThe policy, your key and the record are kept.")
	}
	return errors.Join(failures...)
}
