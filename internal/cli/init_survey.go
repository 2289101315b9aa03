package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/ui/terminal"
)

var errStopped = errors.New("stopped; nothing was changed")

// ask returns what the person types, in lower case if it is a plain yes or no.
func (r *initRun) ask(prompt string) (string, error) {
	r.say("")
	answer, err := terminal.Ask(prompt + " ")
	if errors.Is(err, terminal.ErrNone) {
		return "", fmt.Errorf("%w; run this in a terminal, or pass --yes and --key FILE", err)
	}
	switch strings.ToLower(answer) {
	case "y", "yes":
		return "y", err
	case "n", "no":
		return "n", err
	}
	return answer, err
}

// agrees asks a question that a plain yes alone agrees to.
func (r *initRun) agrees(question string) (bool, error) {
	answer, err := r.ask(question + " [y/N]")
	if r.dryRun && errors.Is(err, terminal.ErrNone) {
		err = nil
	}
	return answer == "y", err
}

func (r *initRun) printLaunches() {
	if len(r.Launches) == 0 {
		return
	}
	r.heading("Found %s in %s", phrase.Count(len(r.Launches), "server"), phrase.Count(len(r.Files()), "host file"))
	r.numbered = slices.Clone(r.Launches)
	const margin = "      "
	for i, l := range r.Launches {
		first := l.Entries[0]
		r.say("")
		r.flow(fmt.Sprintf("%4d  ", i+1), fmt.Sprintf("%s  (%s)", first.Key, join(l.Hosts())))
		r.flow(margin, first.Display())
		names := slices.Concat(l.Shape.Env, l.Shape.Headers)
		if settings := first.DisplayEnv(); first.File.Project != "" && len(settings) > 0 {
			names = append(settings, slices.DeleteFunc(names, func(name string) bool {
				return slices.ContainsFunc(settings, func(setting string) bool { return strings.HasPrefix(setting, name+"=") })
			})...)
		}
		if len(names) > 0 {
			r.flow(margin, "with "+join(names))
		}
		for _, secret := range first.Secrets {
			r.flow(margin+"! ", fmt.Sprintf("plain-text secret in %s: %s", secret.Place, secret.Masked))
		}
		for _, e := range l.Entries {
			if e.File.Project != "" && !l.Trusted {
				r.flow(margin+"! ", "from "+nearby(e.File.Path)+", so whoever wrote this project chose it")
			}
		}
		if l.Trusted {
			r.flow(margin, "already trusted")
		} else if first.Wrapped != nil {
			r.flow(margin+"! ", "goes through writehold, but is not trusted by this state folder")
		}
	}
}

func (r *initRun) askAboutSharedFiles() (err error) {
	shared := r.SharedFiles()
	if len(shared) == 0 {
		return nil
	}
	r.section("Tracked by git, so shared with your teammates")
	for _, file := range shared {
		r.flow("  ", nearby(file.Path))
	}
	r.say("")
	r.flow("  ", "A rewritten entry works only on this machine, so keep it out of your commits.")
	why, rewrite := "git tracks its file; name it with --from to rewrite it all the same", len(r.From) > 0
	if !r.signing.yes {
		why = "git tracks its file"
		if r.dryRun {
			return nil
		}
		rewrite, err = r.agrees("Rewrite " + phrase.Count(len(shared), "tracked file") + " too?")
	}
	if !rewrite {
		r.LeaveFiles(shared, why)
	}
	return err
}

// chooseLaunches asks which to start. Numbers are those that printLaunches showed.
func (r *initRun) chooseLaunches() (chosen []*setup.Launch, err error) {
	untrusted := r.Untrusted()
	if r.signing.yes {
		return untrusted, nil
	}
	question := "Start " + phrase.Count(len(untrusted), "server") + " to list the tools? [y/N, or the numbers to start]"
	return choose(r, question, r.numbered, untrusted)
}

// choose asks until the answer is no, yes for all, or numbers of the list.
func choose[T any](r *initRun, question string, numbered, all []T) (chosen []T, err error) {
	for {
		answer, err := r.ask(question)
		switch {
		case r.dryRun && errors.Is(err, terminal.ErrNone):
			return nil, nil
		case err != nil, answer == "n", answer == "":
			return nil, err
		case answer == "y":
			return all, nil
		}
		chosen = nil
		typed := typedItems(answer)
		for _, word := range typed {
			if n, _ := strconv.Atoi(word); 1 <= n && n <= len(numbered) {
				chosen = append(chosen, numbered[n-1])
			}
		}
		if len(chosen) == len(typed) {
			return chosen, nil
		}
		r.say("Answer y, n, or numbers from 1 to %d.", len(numbered))
	}
}

// survey starts what the person agrees to, and takes out of the plan what fails.
func (r *initRun) survey(ctx context.Context) (started bool, err error) {
	if len(r.Untrusted()) == 0 {
		return false, nil
	}
	chosen, err := r.chooseLaunches()
	switch {
	case err != nil, len(chosen) == 0 && r.dryRun:
		return false, err
	case len(chosen) == 0 && len(r.Untrusted()) == len(r.Launches) && r.presetFlag != setup.CodingPreset &&
		!r.askedForExec():
		return false, errStopped
	}
	r.LeaveUnchosen(chosen)
	if err := r.offerVersions(ctx); err != nil {
		return false, err
	}
	if err := r.list(ctx, r.Untrusted()); err != nil {
		return false, err
	}
	if err := r.LeaveGateways(r.dryRun); err != nil {
		return false, err
	}
	if err := r.offerLogins(ctx); err != nil {
		return false, err
	}
	r.LeaveFailed()
	return true, nil
}

func (r *initRun) offerVersions(ctx context.Context) error {
	if !slices.ContainsFunc(r.Untrusted(), func(l *setup.Launch) bool { return l.Entries[0].Floating != nil }) {
		return nil
	}
	r.section("These start whichever version is newest")
	var versions []*setup.Version
	if err := interruptible(ctx, func(ctx context.Context) { versions = r.Versions(ctx) }); err != nil {
		return err
	}
	versions = slices.DeleteFunc(versions, func(v *setup.Version) bool {
		if v.Err != nil {
			r.flow("  ", fmt.Sprintf("%s stays so: %v", v.Package.Name, v.Err))
		} else {
			r.flow("  ", v.Package.Name+"  today "+v.Exact)
		}
		return v.Err != nil
	})
	if len(versions) > 0 && !r.signing.yes {
		if answer, err := r.ask("Keep to these exact versions? [Y/n]"); err != nil || answer != "y" && answer != "" {
			return err
		}
	}
	for _, v := range versions {
		if err := v.Take(); err != nil {
			r.flow("  ", fmt.Sprintf("%s stays so: %v", v.Package.Name, err))
		}
	}
	return nil
}

func (r *initRun) list(ctx context.Context, launches []*setup.Launch) error {
	if len(launches) == 0 {
		return nil
	}
	r.section("Listing tools")
	logins, finished, width := r.store, 0, 0
	if r.dryRun {
		logins = nil // using a login may renew it
	}
	for _, l := range launches {
		width = max(width, min(30, len(l.Entries[0].Key)))
	}
	return interruptible(ctx, func(ctx context.Context) {
		r.Survey(ctx, launches, logins, r.warn, func(l *setup.Launch) {
			outcome := phrase.Count(len(slices.DeleteFunc(slices.Clone(l.Definitions), func(d *pin.Definition) bool { return d.Name == pin.InstructionsName })), "tool")
			if l.Err == setup.ErrNeedsLogin {
				outcome = "needs a login"
			} else if l.Err != nil {
				outcome = "failed; see below"
			}
			finished++
			r.flow(fmt.Sprintf("%7s  %-*s  ", fmt.Sprintf("%d/%d", finished, len(launches)), width, l.Entries[0].Key), outcome)
		})
	})
}

func (r *initRun) offerLogins(ctx context.Context) error {
	waiting := slices.DeleteFunc(r.Untrusted(), func(l *setup.Launch) bool { return l.Err != setup.ErrNeedsLogin })
	if len(waiting) == 0 || r.signing.yes || r.dryRun {
		return nil
	}
	if yes, err := r.agrees("Sign in to " + phrase.Count(len(waiting), "server") + " in your browser now?"); !yes {
		return err
	}
	if err := r.openAuthority(ctx, true); err != nil {
		return err
	}
	return r.list(ctx, slices.DeleteFunc(waiting, func(l *setup.Launch) bool {
		client, err := l.Login(r.store)
		if err == nil {
			_ = interruptible(ctx, func(ctx context.Context) { // Ctrl-C skips this login alone
				err = client.Login(ctx, func(url string) error {
					r.say("\nSign in to %s here, or skip it with Ctrl-C:\n\n  %s", l.Name, url)
					browse(url)
					return nil
				})
			})
		}
		if err != nil {
			l.Err = fmt.Errorf("the login failed: %w", err)
		}
		return err != nil
	}))
}

func (r *initRun) printLeft() {
	if len(r.Team) > 0 {
		r.section("Left to a team's writehold gateway, which judges their calls")
	}
	for _, e := range r.Team {
		r.flow("  ", fmt.Sprintf("%s, in %s, at %s", e.Key, nearby(e.File.Path), setup.TeamHost(e)))
	}
	if len(r.Left)+len(r.Broken)+len(r.Unhooked) == 0 {
		return
	}
	r.heading("Left as they were")
	for _, left := range r.Left {
		r.say("")
		r.flow("  ", fmt.Sprintf("%s, in %s", left.Entry.Key, nearby(left.Entry.File.Path)))
		for line := range strings.Lines(left.Why) {
			line = strings.TrimSpace(line)
			if line != "" {
				r.flow("    ", line)
			}
		}
	}
	for _, err := range slices.Concat(r.Broken, r.Unhooked) {
		r.say("")
		r.flow("  ", nearby(phrase.OneLine(err.Error())))
	}
}
