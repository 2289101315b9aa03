package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/policy/request"
)

// maxLookups is for how many refs of one push the site is asked about history.
const maxLookups = 20

// A push is one request's commands and objects.
type push struct {
	commands
	repo    string
	remote  *remote
	scratch *scratch
	packed  set      // the objects of the agent's pack
	body    *os.File // what is sent

	restores bool // it is an undo
	isFirst  bool // it creates a branch where there is no default one
}

func namePush(ctx context.Context, t target, to *remote, r *egress.Request) (*egress.Named, *call.Refusal) {
	named := t.named(request.GitPush)
	p := &push{repo: named.Args["repo"].(string), remote: to}
	if stop := p.receive(ctx, r); stop != nil {
		p.close()
		return nil, stop
	}
	maps.Copy(named.Args, p.args())
	named.Build, named.Preview, named.Close = p.build, p.preview, p.close
	if p.isFirst {
		named.WhyNoUndo = "it may create the repository's default branch, which sites do not let a push delete"
	}
	named.Answered = func(answer []byte) string {
		state, reason := readReport(named.Args, answer)
		if state == call.Succeeded && reason == "" { // it took every ref
			to.endOvertaken(p.movedTo)
		}
		return reason
	}
	return named, nil
}

// storedPush returns the push that a call's arguments describe, without its options and its pack.
func storedPush(site egress.Site, args map[string]any) *push {
	p := &push{commands: commands{updates: updatesIn(args), format: formatSHA1}}
	p.atomic, p.sideband, p.restores = args["atomic"] == true, args["sideband"] == true, args[request.Restores] != nil
	if slices.ContainsFunc(p.updates, func(u update) bool { return formatSHA256.isID(cmp.Or(u.new, u.old)) }) {
		p.format = formatSHA256
	}
	p.repo, _ = args["repo"].(string)
	host, _ := args[request.Host].(string)
	escaped, _ := args[request.Path].(string)
	path, _ := url.PathUnescape(escaped) // it was plain
	p.remote = &remote{site: site, host: host, path: strings.TrimSuffix(path, "/"+receivePack), format: p.format}
	return p
}

// movedTo returns where the push puts a ref, if it is one of its own.
func (p *push) movedTo(ref string) (id string, known bool) {
	for _, u := range p.updates {
		if u.name == ref {
			return u.new, true
		}
	}
	return "", false
}

// endOvertaken ends the waiting pushes to this repository that start from where a ref no longer is.
// An undo may start from where another undo is about to put it.
func (r *remote) endOvertaken(placeOf func(ref string) (id string, known bool)) {
	path := r.request(receivePack, flush).URL.EscapedPath()
	moved := func(u update) bool {
		id, known := placeOf(u.name)
		return known && id != u.old
	}
	r.site.EndStale(request.GitPush, func(args map[string]any) bool {
		sameRepository := args[request.Host] == r.host && args[request.Path] == path
		return sameRepository && args[request.Restores] == nil && slices.ContainsFunc(updatesIn(args), moved)
	})
}

func (p *push) close() {
	if p.body != nil {
		p.body.Close()
	}
	if p.scratch != nil {
		p.scratch.remove()
	}
}

// receive takes a push in, works out which of its updates are forced, and writes what would be sent.
func (p *push) receive(ctx context.Context, r *egress.Request) *call.Refusal {
	body, err := content(r)
	if err == nil {
		p.commands, err = readCommands(body)
	}
	if err == nil && p.hasPack() {
		err = measurePack(body, p.format)
	}
	if err != nil {
		return refusal(err)
	}
	p.remote.format = p.format
	refs, stop := p.checkRefs(ctx, "HEAD")
	if stop != nil {
		return stop
	}
	p.isFirst = refs["HEAD"] == "" && slices.ContainsFunc(p.updates, createsBranch)
	if err := p.makeScratch(); err != nil {
		return call.Refuse(call.CodeUpstreamUnavailable, "the push cannot be taken in").Because(err)
	}
	if p.hasPack() {
		body, _ = content(r) // both were read above
		readCommands(body)
		p.packed, err = p.scratch.index(ctx, p.scratch.objects(), body)
	}
	if err == nil {
		err = p.prepare(ctx)
	}
	if err != nil {
		return refusal(err)
	}
	return nil
}

func (p *push) makeScratch() error {
	cache, err := p.remote.site.Cache()
	if err == nil {
		p.scratch, err = newScratch(cache, p.remote)
	}
	return err
}

// checkRefs makes sure that each ref is where the push says, since force follows from that. The site checks it
// again as it moves the ref. It returns those refs and any that start in the other ways.
func (p *push) checkRefs(ctx context.Context, others ...string) (map[string]string, *call.Refusal) {
	refs, stop := p.readRefs(ctx, others...)
	if stop != nil {
		return nil, stop
	}
	for _, u := range p.updates {
		if refs[u.name] != u.old {
			moved := fmt.Errorf("%s has moved on the site. Fetch, and push again", request.GitTarget(u.name))
			return nil, call.Refuse(call.CodeStalePreview, "a ref is not where the push says").Because(moved)
		}
	}
	return refs, nil
}

func (p *push) readRefs(ctx context.Context, others ...string) (map[string]string, *call.Refusal) {
	for _, u := range p.updates {
		others = append(others, u.name)
	}
	refs, err := p.remote.refs(ctx, others)
	var ofGate *call.Refusal
	if errors.As(err, &ofGate) {
		return nil, ofGate
	}
	if err != nil {
		return nil, call.Refuse(call.CodeUpstreamUnavailable, "the site's refs could not be read").Because(err)
	}
	return refs, nil
}

func (p *push) prepare(ctx context.Context) error {
	o, err := p.scratch.open(ctx, p.remote)
	if err != nil {
		return err
	}
	defer o.close()
	commits, annotated, lookups := set{}, set{}, 0
	mild := !slices.ContainsFunc(p.options, func(option string) bool { return !request.IsMildPushOption(option) })
	for i := range p.updates {
		u := &p.updates[i]
		if u.new == "" {
			continue
		}
		tip, through, err := o.peel(u.new, p.packed.has)
		if err != nil {
			return err
		}
		// A new ref needs no ancestry, so what another ref has covered is not walked again.
		moves := u.old != "" && !strings.HasPrefix(u.name, tags) && through == nil
		own, err := o.walk(tip, func(id string) bool { return p.packed[id] && id != u.old && (moves || !commits[id]) })
		if err != nil {
			return err
		}
		commits.add(own.commits)
		annotated.add(through)
		forward := u.old == "" || moves && own.edge[u.old]
		if !forward && moves && lookups < maxLookups {
			lookups++
			forward = o.leadsTo(own.edge, u.old)
		}
		u.force = !forward || !mild
	}
	return p.writeBody(ctx, commits.sorted(), annotated.sorted())
}

// writeBody packs afresh those of the agent's objects that the commits reach, so no other byte of its pack leaves.
func (p *push) writeBody(ctx context.Context, commits, annotated []string) (err error) {
	s := p.scratch
	p.body, err = os.Create(filepath.Join(s.dir, "request"))
	if err != nil {
		return err
	}
	if _, err := p.body.WriteString(p.commands.String()); err != nil || !p.hasPack() {
		return err
	}
	var listing, reached bytes.Buffer
	if len(commits) > 0 {
		list := s.git(ctx, nil, "rev-list", "--objects", "--no-walk", "--missing=allow-any", "--stdin")
		if err := run(list, asLines(commits), &listing); err != nil {
			return err
		}
	}
	for line := range bytes.Lines(listing.Bytes()) { // each is an id, and a path that helps to find deltas
		if p.packed[string(line[:min(len(line), p.format.digits())])] {
			reached.Write(line)
		}
	}
	for _, id := range annotated {
		fmt.Fprintln(&reached, id)
	}
	return run(s.git(ctx, nil, "pack-objects", "--stdout", "--quiet", "--no-reuse-object"), &reached, p.body)
}

func (p *push) build(_ context.Context, _ egress.Site, stored map[string]any) (*egress.Request, error) {
	for name, value := range p.args() {
		if !reflect.DeepEqual(stored[name], value) {
			return nil, fmt.Errorf("this push's %s are not those of the call that it repeats", name)
		}
	}
	info, err := p.body.Stat()
	if err != nil {
		return nil, err
	}
	sent := p.remote.request(receivePack, flush)
	sent.Body = io.NewSectionReader(p.body, 0, info.Size())
	return sent, nil
}
