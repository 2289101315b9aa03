package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/sandbox/network"
	"github.com/writehold/writehold/internal/setup"
)

func (r *initRun) askedForExec() bool { return r.execFlag != nil && *r.execFlag }

// findSites offers exec where the preset is offered too and the machine can confine, or if the person asks.
func (r *initRun) findSites(ctx context.Context) error {
	firstReview := !r.signing.yes && len(r.From) == 0 && r.InForce.Anchor == "" && len(r.Agents()) > 0
	if r.askedForExec() || r.execFlag == nil && firstReview && network.Check() == nil {
		r.OfferSites(ctx)
	}
	for _, name := range r.loginFlags {
		at := slices.IndexFunc(r.Sites, func(s *setup.SiteOffer) bool { return s.Name == name && s.Login != nil })
		if at >= 0 {
			r.Sites[at].UsesLogin = true
		} else if !r.File.Servers[name].IsSite() { // or a script could not be run twice
			return usageError(fmt.Sprintf("no credential was found for a new site named %q; "+
				"`writehold init --exec --dry-run` lists those that there are", name))
		}
	}
	return nil
}

// askAboutLogins asks before any of the person's own credentials is written into the policy.
func (r *initRun) askAboutLogins() error {
	unasked := slices.DeleteFunc(slices.Clone(r.Sites), func(s *setup.SiteOffer) bool {
		return s.Login == nil || s.UsesLogin
	})
	if len(unasked) == 0 {
		return nil
	}
	r.section("Your credentials")
	r.flow("  ", "An agent under `writehold exec` can read none of them. writehold can add one to the requests "+
		"that it lets through to that site.")
	r.say("")
	for i, s := range unasked {
		use := "for reads"
		if s.Login.Writes {
			use += ", and for the writes that you allow"
		}
		if s.Login.Copy != "" {
			use += "; it is copied into writehold's encrypted store"
		}
		r.flow(fmt.Sprintf("%4d  ", i+1), fmt.Sprintf("%s: %s, %s", s.Name, phrase.OneLine(s.Login.From), use))
	}
	defer r.DropSitesWithoutLogin()
	if r.signing.yes {
		r.say("\n  None of these is used, since --use-credentials does not name it.")
		return nil
	}
	question := "Use " + phrase.Count(len(unasked), "credential") + "? [y/N, or the numbers to use]"
	chosen, err := choose(r, question, unasked, unasked)
	for _, s := range chosen {
		s.UsesLogin = true
	}
	return err
}

func (r *initRun) printSites() {
	if len(r.Sites) == 0 {
		return
	}
	r.section("Sites for `writehold exec`, which runs an agent in a sandbox")
	for _, s := range r.Sites {
		r.printSite(s)
	}
	for _, s := range r.NoSites {
		r.flow("  !       ", phrase.OneLine(s.Name+" is left out, since "+s.Problem.Error()))
	}
	r.say("")
	r.flow("  ", "Reads of these pass. A write waits for you, or is denied at a site that is only read. "+
		"Type `drop` and a site's name to leave it out, or `drop exec` for all.")
}

func (r *initRun) printSite(s *setup.SiteOffer) {
	text := fmt.Sprintf("%s (%s): %s", s.Name, join(s.Entry.Hosts), phrase.OneLine(s.Why))
	if s.UsesLogin {
		text += "; with " + phrase.OneLine(s.Login.From)
	}
	lead := "  site    "
	if !s.Taken {
		lead = "  dropped "
	}
	r.flow(lead, text)
}

// amendSites carries out a take or a drop of one site or of all, if that is what word names.
func (r *initRun) amendSites(word string, take bool) (named bool) {
	for _, s := range r.Sites {
		if word == "exec" || word == s.Name {
			s.Taken, named = take, true
			r.printSite(s)
		}
	}
	return named
}

// printExec says how to use the sites that were added.
func (r *initRun) printExec() {
	if len(r.TakenSites()) == 0 {
		return
	}
	r.say("")
	if err := network.Check(); err != nil {
		r.flow("  ! ", "The sites serve `writehold serve --proxy`, but `writehold exec` cannot run here: "+err.Error())
		return
	}
	r.say("To run an agent with no credentials, and the gate as its only way out:\n")
	r.say("  writehold exec -- %s", r.ExampleAgent())
}
