package local

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval/preview"
)

// update works out what one refspec does to the remote, as that was last fetched.
func (w *walk) update(ctx context.Context, p *push, refspec string) (u preview.Update, err error) {
	refspec, plus := strings.CutPrefix(refspec, "+")
	source, target, hasTarget := strings.Cut(refspec, ":")
	if refspec == ":" || strings.Contains(refspec, "*") || strings.HasPrefix(refspec, "-") {
		return u, fmt.Errorf("writehold does not follow the refspec %s", clip(refspec))
	}
	u.Forced, u.Deletes = plus || p.has("-f"), source == ""
	var ref string
	var tips []string
	if !u.Deletes {
		if ref, tips, err = p.source(ctx, source, &u); err != nil {
			return u, err
		}
	}
	if !hasTarget {
		var forced bool
		target, forced = p.defaultTarget(source, ref)
		u.Forced = u.Forced || forced
	}
	if target, err = p.fullTarget(ctx, target, ref); err != nil {
		return u, err
	}
	u.Target = p.remote + "/" + strings.TrimPrefix(target, heads)
	if tag, isTag := strings.CutPrefix(target, tags); isTag {
		u.Target = "the tag " + tag + " of " + p.remote
	}
	tracking, _ := mapped(p.settings["remote."+p.remote+".fetch"], target)
	if strings.HasPrefix(tracking, "refs/remotes/") { // anywhere else it is also changed by hand
		u.Old, err = p.commitOf(ctx, tracking)
	}
	if err == nil {
		err = w.compare(ctx, p, tracking, tips, &u)
	}
	return u, err
}

// source returns the full name of what is pushed, if it has one, and the commits that it already leads to.
func (p *push) source(ctx context.Context, source string, u *preview.Update) (ref string, tips []string, err error) {
	current := p.branch != "" && (source == p.branch || source == heads+p.branch)
	revision := source
	switch {
	case current || source == "HEAD" || source == "@":
		revision, u.Unmade = "HEAD", p.unmade
		if p.branch != "" {
			ref = heads + p.branch
		}
	case p.unmade > 0 && strings.ContainsAny(source, "~^@"):
		return "", nil, fmt.Errorf("the command commits first, so what %s names is not known yet", clip(source))
	default:
		ref, err = p.ask(ctx, "rev-parse", "--quiet", "--verify", "--symbolic-full-name", source)
	}
	if err == nil {
		u.New, err = p.commitOf(ctx, revision)
	}
	switch {
	case err != nil:
		return "", nil, err
	case u.New == "" && u.Unmade == 0:
		return "", nil, fmt.Errorf("%s names no commit", clip(source))
	case u.New == "":
		return ref, nil, nil
	case u.Unmade > 0 && p.amended:
		return ref, []string{u.New + "^@"}, nil // its parents
	}
	return ref, []string{u.New}, nil
}

// defaultTarget returns where a source goes if the refspec does not say.
func (p *push) defaultTarget(source, ref string) (target string, forced bool) {
	if source == "HEAD" || source == "@" {
		return ref, false
	}
	if target, forced := mapped(p.settings["remote."+p.remote+".push"], ref); target != "" {
		return target, forced
	}
	branch, isBranch := strings.CutPrefix(ref, heads)
	if upstream := p.ofBranch(branch, "merge"); isBranch && upstream != "" && p.followsUpstream() {
		return upstream, false
	}
	return ref, false
}

// fullTarget completes a name on the remote. Git asks the remote first, and then goes by the source.
func (p *push) fullTarget(ctx context.Context, target, source string) (string, error) {
	switch {
	case strings.HasPrefix(target, "refs/"):
		return target, nil
	case target == "" || target == "HEAD" || strings.HasPrefix(target, "heads/") || strings.HasPrefix(target, "tags/"):
		return "", fmt.Errorf("the remote decides which of its branches %q means", clip(target))
	case strings.HasPrefix(source, tags):
		return tags + target, nil
	case source != "":
		return heads + target, nil
	}
	tag, err := p.commitOf(ctx, tags+target)
	tracking, _ := mapped(p.settings["remote."+p.remote+".fetch"], heads+target)
	if err != nil || tag == "" {
		return heads + target, err
	}
	if branch, err := p.commitOf(ctx, tracking); err != nil || branch != "" {
		return heads + target, err
	}
	return tags + target, nil
}

// mapped returns the name that the first fitting refspec gives a ref, or "".
func mapped(refspecs []string, ref string) (name string, forced bool) {
	for _, refspec := range refspecs {
		refspec, forced := strings.CutPrefix(refspec, "+")
		from, to, _ := strings.Cut(refspec, ":")
		prefix, suffix, wild := strings.Cut(from, "*")
		middle, starts := strings.CutPrefix(ref, prefix)
		middle, ends := strings.CutSuffix(middle, suffix)
		if to != "" && ref != "" && starts && ends && (wild || middle == "") {
			return strings.Replace(to, "*", middle, 1), forced
		}
	}
	return "", false
}

// compare lists the commits that the target would gain and lose.
func (w *walk) compare(ctx context.Context, p *push, tracking string, tips []string, u *preview.Update) (err error) {
	ofRemote := "--remotes=" + p.remote
	switch {
	case u.Deletes && u.Old != "":
		itself := "--exclude=" + strings.TrimPrefix(tracking, "refs/remotes/")
		u.Dropped, err = w.commits(ctx, p.repository, u.Old, "--not", itself, "--exclude="+p.remote+"/HEAD", ofRemote)
	case u.Old != "":
		u.Dropped, err = w.commits(ctx, p.repository, slices.Concat([]string{u.Old, "--not"}, tips)...)
		if err == nil {
			u.Sent, err = w.commits(ctx, p.repository, slices.Concat(tips, []string{"--not", u.Old})...)
		}
	case tips != nil:
		u.Sent, err = w.commits(ctx, p.repository, slices.Concat(tips, []string{"--not", ofRemote})...)
	}
	return err
}
