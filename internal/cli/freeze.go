package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
)

func scopeFlags(command *cobra.Command) *authority.Freeze {
	f := new(authority.Freeze)
	command.Flags().StringVar(&f.Agent, "agent", "", "apply only to the agent with this `name`")
	command.Flags().StringVar(&f.Person, "person", "",
		"apply only to the person with this `name`, and the agents that act for them")
	command.Flags().StringVar(&f.Server, "server", "", "apply only to the server with this `name`")
	command.Flags().BoolVar(&f.Reads, "reads", false, "apply to reads as well as writes")
	return f
}

// checkScope refuses an empty name, as an unset variable gives, which would stand for everybody.
func checkScope(command *cobra.Command) error {
	for _, name := range []string{"agent", "person", "server"} {
		if flag := command.Flags().Lookup(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return usageError("--" + name + " needs a name; to mean all, leave the flag out")
		}
	}
	return nil
}

func (a *app) freezeCommand(command *cobra.Command) runFunc {
	source, f := a.overseeing(command), scopeFlags(command)
	command.Flags().StringVar(&f.Reason, "reason", "", "your reason; this `text` is recorded, and agents do not see it")
	unseen := command.Flags().Bool("unseen", false, "accept a name that is in neither the policy nor the record")
	return func(ctx context.Context, _ []string) error {
		if err := checkScope(command); err != nil {
			return err
		}
		done, err := a.freeze(ctx, source, admin.FreezeRequest{Freeze: *f, Unseen: *unseen})
		if err != nil {
			return err
		}
		frozen, person := done.Freeze, escape.Line(done.Freeze.Person)
		a.say("Frozen: %s. A call that is being sent now is not stopped.", escape.Line(frozen.Scope()))
		if done.Unrecorded != "" {
			a.say("%s", escape.Line(done.Reach()))
		}
		if len(frozen.Aliases) > 0 {
			a.say("%s is also %s.", person, escape.Line(join(frozen.Aliases)))
		}
		switch {
		case done.LastAdmin:
			a.say("The approvals and grants of %s do not count while this lasts. "+
				"No other admin could lift it, so their key can still do that, and change the policy.", person)
		case frozen.OfWholePerson():
			a.say("While this lasts, nothing that %s signs or has signed lets a call through, "+
				"and they cannot use an inbox.", person)
		}
		if done.Laptops > 0 {
			a.say("It reaches %s when each is next in touch.", phrase.Count(done.Laptops, "joined laptop"))
		} else if done.MissedLaptops > 0 {
			a.say("It does not reach joined laptops, since it names an agent or a server.")
		}
		a.say("An admin lifts it with: writehold unfreeze%s%s", scopeArguments(frozen), a.gatewayArgument())
		if done.Shared {
			return errors.New("the freeze may not have reached every replica")
		}
		return nil
	}
}

// freeze takes hold even if the store does not open, as on a full disk or with the database down.
func (a *app) freeze(ctx context.Context, source *callSource, r admin.FreezeRequest) (admin.Frozen, error) {
	if source.gateway != "" {
		return ask(ctx, source, admin.Freeze, r)
	}
	a.trustConfig = false // the store alone will do, and a broken file must not stand in the way
	_, err := a.inForce(ctx)
	if err == nil {
		return ask(ctx, source, admin.Freeze, r)
	}
	place, _, placeErr := a.locate()
	if a.store != nil || placeErr != nil || !place.Used() {
		return admin.Frozen{}, err
	}
	r.Freeze.Since = call.Now()
	cause := fmt.Errorf("%w; so no name was checked", err)
	return admin.FrozenAside(authority.FreezeAside(place.Asides(), r.Freeze, cause), place.URL != "")
}

// scopeArguments are the flags by which unfreeze lifts f, and no freeze of another scope.
func scopeArguments(f authority.Freeze) (flags string) {
	for _, flag := range [][2]string{{"agent", f.Agent}, {"person", f.Person}, {"server", f.Server}} {
		if word, err := syntax.Quote(flag[1], syntax.LangPOSIX); err == nil && flag[1] != "" {
			flags += " --" + flag[0] + " " + escape.Line(word)
		}
	}
	return flags
}

// picks reports whether unfreeze's flags stand for f. Without --reads they lift either kind.
func picks(only, f authority.Freeze, file *config.File) bool {
	if only.SameScope(authority.Freeze{}) {
		return true
	}
	if f.Names(file, only.Person) {
		only.Person = f.Person
	}
	only.Reads = only.Reads || f.Reads
	return only.SameScope(f)
}

func (a *app) unfreezeCommand(command *cobra.Command) runFunc {
	signing, only := a.administering(command), scopeFlags(command)
	return a.withPolicy(func(ctx context.Context, snapshot *authority.Snapshot, _ []string) error {
		if err := checkScope(command); err != nil {
			return err
		}
		var lifted, left []authority.Freeze
		for _, f := range snapshot.Freezes() {
			if picks(*only, f, snapshot.File) {
				lifted = append(lifted, f)
				a.say("Frozen: %s", freezeText(f))
			} else {
				left = append(left, f)
			}
		}
		switch {
		case lifted == nil && snapshot.FrozenByCompany():
			return errors.New("the company has frozen this machine, and " + a.whoLifts(ctx))
		case lifted == nil && left == nil:
			a.say("Nothing is frozen.")
			return nil
		case lifted == nil:
			return errors.New("no freeze has just that scope; `writehold status` lists them")
		}
		if slices.ContainsFunc(lifted, authority.Freeze.OfWholePerson) {
			a.say("What a frozen person has approved or granted will count again, unless their key has been replaced.")
		}
		signer, err := signing.signAsAdmin("Let these calls run again?", snapshot.File)
		if err != nil {
			return err
		}
		if err := a.authority.Unfreeze(signer, lifted); err != nil {
			return err
		}
		a.say("Unfrozen by %s.", signer.Approver)
		if snapshot.FrozenByCompany() {
			a.say("Still frozen by the company, and %s.", a.whoLifts(ctx))
		}
		for _, f := range left {
			a.say("Still frozen: %s", freezeText(f))
		}
		if unsent := a.unsentAfter(snapshot); unsent != "" {
			a.say("%s", unsent)
		}
		return nil
	})
}

// whoLifts says how a company's freeze ends, and why this laptop may not hear of that.
func (a *app) whoLifts(ctx context.Context) string {
	const company = "only the company can lift that"
	if a.remote == nil {
		if problem := a.member().Contact(ctx).Problem; problem != "" {
			return company + ". At the last sync: " + escape.Line(problem)
		}
	}
	return company + "; if it has, `writehold sync` brings that here"
}

// unsentAfter says what the freezes that have just been lifted have left unsent.
func (a *app) unsentAfter(frozen *authority.Snapshot) string {
	if a.remote != nil {
		return a.mirrored.Last.Unsent
	}
	return admin.UnsentAfter(a.approvals(), frozen)
}

func freezeText(f authority.Freeze) string {
	text := escape.Line(f.Scope()) + ", since " + phrase.Time(f.Since)
	if f.Reason != "" {
		text += ": " + escape.Line(f.Reason)
	}
	return text
}
