package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/policy/request"
)

const (
	previewPatience = 2 * time.Minute
	maxListed       = 50   // commits of one run. All are counted
	maxSearched     = 1000 // commits of one push whose own changes are looked at
	maxMessage      = 4000 // bytes of a commit's or a tag's
)

// A look makes one preview. That depends on the commands and the site's refs, and not on how the pack was made.
type look struct {
	*objects
	push *push
	refs map[string]string // the site's

	found reading.Reading // only its risks
	notes []string

	// What is left of the limits, which all of the refs share.
	commitsLeft, filesLeft, bytesToRead, bytesToShow int
	unshown                                          int // versions of files
}

func (p *push) preview(ctx context.Context, site egress.Site) preview.Preview {
	p.remote.site = site // its reads are now the call's preview
	ctx, cancel := context.WithTimeout(ctx, previewPatience)
	defer cancel()
	others := []string{"HEAD"}
	if slices.ContainsFunc(p.updates, func(u update) bool { return u.new == "" }) {
		others = append(others, heads, tags)
	}
	read := p.checkRefs
	if p.restores { // it may start from where the undo of a later push has yet to put a ref
		read = p.readRefs
	}
	refs, stop := read(ctx, others...)
	if stop != nil {
		return preview.Failure(stop.Error())
	}
	o, err := p.scratch.open(ctx, p.remote)
	if err != nil {
		return preview.Failure(err.Error())
	}
	defer o.close()
	l := &look{objects: o, push: p, refs: refs}
	l.commitsLeft, l.filesLeft, l.bytesToRead, l.bytesToShow = maxSearched, maxFiles, maxBytesRead, maxBytesShown
	step := preview.GitStep{Command: "push", Repository: p.remote.host + p.remote.path, Options: p.options}
	for i, u := range gravestFirst(p.updates) {
		shown := preview.Update{
			Target: request.GitTarget(u.name), Old: u.old, New: u.new,
			Forced: u.force, Deletes: u.new == "", Exact: true,
		}
		if i >= maxLookups {
			shown.Unknown = fmt.Sprintf("writehold looks at %d refs of one push", maxLookups)
			l.found.Add(reading.NotUnderstood, "has refs whose commits are not shown")
		} else if err := l.update(u, &shown); err != nil {
			return preview.Failure(err.Error())
		}
		if risk := shown.Risk(); risk != "" {
			l.found.Add(reading.RewritesHistory, risk)
		}
		step.Updates = append(step.Updates, shown)
	}
	return l.finish(step)
}

// gravestFirst puts what drops commits before the rest, and branches that exist before new ones.
func gravestFirst(updates []update) []update {
	rank := func(u update) int { return slices.Index([]bool{u.force || u.new == "", u.old != "", true}, true) }
	return slices.SortedStableFunc(slices.Values(updates), func(a, b update) int { return rank(a) - rank(b) })
}

func (l *look) finish(step preview.GitStep) preview.Preview {
	if l.unshown > 0 {
		l.leaveOut(phrase.Count(l.unshown, "changed file"), "each is binary, or past a limit of the preview")
	}
	if l.push.atomic {
		l.notes = append(l.notes, "It is atomic: the site takes all of its refs or none.")
	}
	if l.found.Has(reading.NotUnderstood) { // these take the place of the reader's
		l.found.Join(onlyKind(request.Read([]string{"git"}, request.GitPush, l.push.args()), reading.NotUnderstood))
	}
	step.Notes = l.notes
	git := preview.Git{Steps: []preview.GitStep{step}}
	about := policy.BuiltinPreview{Kind: preview.KindGit, Risks: l.found.Risks}
	about.Summary = git.Summary() + ", in " + l.push.repo
	return preview.Builtin(about, git)
}

func onlyKind(r reading.Reading, kind reading.Kind) reading.Reading {
	r.Risks = slices.DeleteFunc(r.Risks, func(risk reading.Risk) bool { return risk.Kind != kind })
	return r
}

func (l *look) leaveOut(what, why string) {
	l.notes = append(l.notes, "Not shown: "+what+", because "+why+".")
	l.found.Add(reading.NotUnderstood, "sends more than the preview shows")
}

func (l *look) update(u update, shown *preview.Update) error {
	if u.new == "" {
		return l.deletion(u, shown)
	}
	base := u.old
	if base == "" { // a new ref is held against the default branch, as a request to merge it would be
		base = l.refs["HEAD"]
	}
	tip, err := l.peelFully(u.new, &shown.Tag)
	if err == nil && strings.HasPrefix(u.name, tags) && u.old != "" {
		base, err = l.peelFully(u.old, new(string))
	}
	if err != nil {
		return err
	}
	l.search(shown.Tag, "the text of "+shown.Target)
	shown.Tag = phrase.Clip(shown.Tag, maxMessage)
	gained, shared, err := l.gained(tip, base, l.push.packed)
	if err == nil && u.force && u.old != "" {
		_, err = l.drop(base, shared.sorted(), shown)
	}
	if err == nil {
		shown.Sent, err = l.describe(gained, true)
	}
	if err != nil {
		return err
	}
	if u.old == "" {
		base = ""
	}
	return l.diff(base, tip, gained, shown)
}

// staying returns the site's branches and tags that the push neither deletes nor forces.
func (l *look) staying() []string {
	refs := maps.Clone(l.refs)
	for _, u := range l.push.updates {
		if u.force || u.new == "" {
			delete(refs, u.name)
		}
	}
	ids := set{}
	for name, id := range refs {
		if strings.HasPrefix(name, heads) || strings.HasPrefix(name, tags) {
			ids[id] = true
		}
	}
	return ids.sorted()
}

func (l *look) drop(old string, kept []string, shown *preview.Update) (span, error) {
	lost, err := l.lost(old, kept)
	if err == nil {
		shown.Dropped, err = l.describe(lost, false)
	}
	return lost, err
}

// deletion has no diff, and lists the files of the commits that it drops.
func (l *look) deletion(u update, shown *preview.Update) error {
	lost, err := l.drop(u.old, l.staying(), shown)
	if err == nil {
		err = l.needCommits(lost.edge)
	}
	if err == nil {
		_, err = l.compareEach(lost.commits[:len(shown.Dropped.Newest)], shown.Dropped.Newest)
	}
	if errors.Is(err, errManyFiles) {
		l.notes = append(l.notes, "The files of "+shown.Target+" are too many to list.")
		return nil
	}
	return err
}

// peelFully returns the commit that an id stands for, and adds the text of the tags on the way.
func (l *look) peelFully(id string, text *string) (string, error) {
	var failure error
	target, through, err := l.peel(id, func(id string) bool {
		if !l.push.packed[id] {
			failure = l.need(set{id: true})
		}
		return failure == nil
	})
	for _, tag := range through {
		data, _ := l.readAs("tag", tag) // peel has read it
		_, rest, _ := strings.Cut(string(data), "\ntag ")
		*text += "tag " + strings.TrimSuffix(rest, "\n")
	}
	return target, errors.Join(failure, err)
}

// describe lists the newest commits. It searches the messages of those that are sent.
func (l *look) describe(s span, sent bool) (run preview.Commits, err error) {
	run.Count = len(s.commits)
	for i, id := range s.commits[:min(run.Count, maxSearched)] {
		if i >= maxListed && !sent {
			break
		}
		data, err := l.readAs("commit", id)
		if err != nil {
			return run, err
		}
		if sent {
			l.search(string(data), "the message of "+id[:8])
		}
		if i < maxListed {
			commit, _ := readMessage(id, string(data))
			run.Newest = append(run.Newest, commit)
		}
	}
	return run, nil
}

// readMessage returns what a commit says, and when it was made.
func readMessage(id, text string) (c preview.Commit, made int64) {
	header, message, _ := strings.Cut(text, "\n\n")
	subject, body, _ := strings.Cut(message, "\n")
	const maxSubject = 200
	if len(subject) > maxSubject {
		body = message
	}
	for field := range strings.SplitSeq(strings.ReplaceAll(header, "\n ", " "), "\n") {
		switch key, value, _ := strings.Cut(field, " "); key {
		case "author":
			c.Author, _, _ = strings.Cut(value, " <")
		case "committer":
			seconds, _, _ := strings.Cut(strings.TrimSpace(value[strings.LastIndexByte(value, '>')+1:]), " ")
			made, _ = strconv.ParseInt(seconds, 10, 64)
		case "tree", "parent", "encoding", "gpgsig", "gpgsig-sha256":
		default:
			body += "\n" + field
		}
	}
	c.ID, c.Author, c.Subject = id, phrase.Clip(c.Author, maxSubject), phrase.Clip(subject, maxSubject)
	c.Body = phrase.Clip(strings.Trim(body, "\n"), maxMessage)
	return c, made
}
