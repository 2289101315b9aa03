package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval/preview"
)

const (
	heads = "refs/heads/"
	tags  = "refs/tags/"
	// maxUpdates is the most branches and tags in one push that are previewed.
	maxUpdates = 20
)

// A push is one git push, on its way to being worked out.
type push struct {
	*repository
	*pending
	options
	branch, remote string
}

func (w *walk) push(ctx context.Context, r *repository, before *pending, words []word, step *preview.GitStep) error {
	o, err := pushSyntax.parse("push", words)
	if err != nil {
		return err
	}
	p := &push{repository: r, pending: before, options: o}
	p.branch, err = r.branch(ctx, before)
	if err != nil {
		return err
	}
	if err := p.findRemote(); err != nil {
		return err
	}
	urls, err := r.ask(ctx, "remote", "get-url", "--push", "--all", "--", p.remote)
	if err != nil {
		return err
	}
	for _, url := range split(urls, "\n") {
		step.URLs = append(step.URLs, withoutLogin(url))
	}
	refspecs, err := p.refspecs(ctx)
	if len(refspecs) > maxUpdates {
		return fmt.Errorf("it pushes more than the limit of %d branches and tags", maxUpdates)
	}
	for _, refspec := range refspecs {
		update, err := w.update(ctx, p, refspec)
		if err != nil {
			return err
		}
		if slices.Contains(p.pushed, update.Target) {
			return doesFirst("pushes to " + clip(update.Target))
		}
		step.Updates, p.pushed = append(step.Updates, update), append(p.pushed, update.Target)
	}
	step.Notes = w.notesOn(p)
	return err
}

func (w *walk) notesOn(p *push) (notes []string) {
	if p.has("-n") {
		notes = append(notes, "The push is a dry run, and only says what it would send.")
	}
	if p.has("--follow-tags") || p.isSet("push.followtags") {
		notes = append(notes, "It also sends the annotated tags of these commits, which are not listed.")
	}
	if p.has("--tags") {
		notes = append(notes, "It also sends every tag that the remote lacks, with its commits. Those are not listed.")
	}
	if recurse := cmp.Or(p.setting("push.recursesubmodules"), p.setting("submodule.recurse")); recurse != "" &&
		!slices.Contains([]string{"no", "false", "check"}, recurse) {
		notes = append(notes, "It also pushes any submodules, whose commits are not listed.")
	}
	if p.setting("remote."+p.remote+".pushurl") != "" {
		notes = append(notes, "This remote has an address of its own for pushes, which may hold other commits.")
	}
	if w.fetched {
		notes = append(notes, "The command fetches before it pushes, and may find commits that are not counted here.")
	}
	return notes
}

func (p *push) findRemote() error {
	p.remote = cmp.Or(p.ofBranch(p.branch, "pushremote"), p.setting("remote.pushdefault"),
		p.ofBranch(p.branch, "remote"), "origin")
	if p.operands != nil {
		p.remote, p.operands = p.operands[0], p.operands[1:]
	}
	switch {
	case p.setting("remote."+p.remote+".url") == "":
		return fmt.Errorf("%s is not one of the repository's remotes, so what it holds is not known",
			clip(withoutLogin(p.remote)))
	case p.isSet("remote." + p.remote + ".mirror"):
		return errors.New("the remote is a mirror, so the push overwrites or deletes everything there that differs")
	case p.has("--tags") && p.has("-f"):
		return errors.New("it forces every tag, and the remote's tags are not known")
	}
	return nil
}

func (p *push) ofBranch(branch, key string) string { return p.setting("branch." + branch + "." + key) }

// refspecs returns what is pushed, as git-push(1) works it out from the arguments and the settings.
func (p *push) refspecs(ctx context.Context) ([]string, error) {
	configured := p.settings["remote."+p.remote+".push"]
	mode := p.setting("push.default")
	switch {
	case p.has("--all"):
		listing, err := p.ask(ctx, "for-each-ref", "--format=%(refname):%(refname)", heads)
		if p.newBranch != "" {
			listing = "HEAD\n" + listing
		}
		return split(listing, "\n"), err
	case len(p.operands) > 0:
		return p.named(), nil
	case p.has("--tags"):
		return nil, nil
	case configured != nil:
		return configured, nil
	case mode == "matching":
		return nil, errors.New("push.default is matching, so what is pushed depends on the remote's branches")
	case mode == "nothing" || p.branch == "":
		return nil, errors.New("it does not say what to push, and there is no default")
	}
	upstream := p.ofBranch(p.branch, "merge")
	elsewhere := p.remote != cmp.Or(p.ofBranch(p.branch, "remote"), "origin")
	switch {
	case p.followsUpstream() && upstream != "" && !elsewhere:
		return []string{"HEAD:" + upstream}, nil
	case !p.followsUpstream() && (mode == "current" || elsewhere || upstream == heads+p.branch),
		upstream == "" && p.isSet("push.autosetupremote"):
		return []string{"HEAD"}, nil
	}
	return nil, errors.New("the branch has no upstream of its own name there, and git refuses such a push")
}

func (p *push) followsUpstream() bool {
	return slices.Contains([]string{"upstream", "tracking"}, p.setting("push.default"))
}

// named returns the refspecs in the arguments.
func (p *push) named() (refspecs []string) {
	for i := 0; i < len(p.operands); i++ {
		refspec := p.operands[i]
		if refspec == "tag" && i+1 < len(p.operands) {
			i++
			refspec = tags + p.operands[i]
		}
		if p.has("-d") {
			refspec = ":" + refspec
		}
		refspecs = append(refspecs, refspec)
	}
	return refspecs
}

// withoutLogin hides the user and password in an address.
func withoutLogin(url string) string {
	scheme, rest, found := strings.Cut(url, "://")
	if !found {
		return url
	}
	host, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + rest[strings.LastIndex(host, "@")+1:]
}
