package git

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/approval/reversal"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/request"
)

// The undo of a push is a push from where that left each ref to where it found it. It has
// no objects, since the site has had them all, and so it is whole in its arguments.

// WhyNoUndo makes Protocol an egress.Undoer. A push's preview adds nothing to what its naming found.
func (Protocol) WhyNoUndo(egress.Write) string { return "" }

func createsBranch(u update) bool { return u.old == "" && strings.HasPrefix(u.name, heads) }

// Keep needs nothing, since a push says where each ref was.
func (Protocol) Keep(context.Context, egress.Site, egress.Write) ([]byte, error) { return nil, nil }

// Reverse takes back the updates that the site did not turn down.
func (Protocol) Reverse(
	_ context.Context, site egress.Site, w egress.Write, _, answer []byte,
) (*egress.Reverse, error) {
	p, said := storedPush(site, w.Args), reportOn(w.Args, answer).said
	var back commands
	var touches []reversal.Touch
	for _, u := range p.updates {
		if u.old == u.new || said[u.name] == "ng" {
			continue
		}
		back.updates = append(back.updates, update{name: u.name, old: u.new, new: u.old, force: u.old != "" && u.new != ""})
		touches = append(touches, reversal.Touch{Thing: p.thing(u.name), Left: stateOf(u.new), Before: stateOf(u.old)})
	}
	if touches == nil {
		return nil, errors.New("it moved no ref")
	}
	back.atomic, back.sideband = len(touches) > 1, true
	args := back.args()
	args["repo"], args[request.Path], args[request.Query] = p.repo, w.Args[request.Path], map[string]any{}
	args[request.Restores] = true
	return &egress.Reverse{Tool: request.GitPush, Args: args, Touches: touches}, nil
}

func (p *push) thing(ref string) string {
	name := request.GitTarget(ref)
	if strings.HasPrefix(ref, heads) {
		name = "the branch " + strings.TrimPrefix(ref, heads)
	}
	return name + " of " + p.remote.host + "/" + p.repo
}

func stateOf(id string) string { return cmp.Or(id, reversal.Missing) }

// Look says where the refs are, and fails if the site has cleared away what one would go back to.
func (Protocol) Look(ctx context.Context, site egress.Site, undo map[string]any) (map[string]string, error) {
	p := storedPush(site, undo)
	refs, stop := p.readRefs(ctx, "HEAD")
	if stop != nil {
		return nil, stop
	}
	states := map[string]string{}
	for _, u := range p.updates {
		states[p.thing(u.name)] = stateOf(refs[u.name])
	}
	return states, p.checkObjects(ctx, refs)
}

// checkObjects is needed because git skips a ref whose commit it lacks, and moves the others even in an atomic push.
func (p *push) checkObjects(ctx context.Context, refs map[string]string) error {
	tips := slices.Sorted(maps.Values(refs))
	for _, u := range p.updates {
		if u.new == "" || len(tips) == 0 || slices.Contains(tips, u.new) {
			continue
		}
		has, err := p.remote.has(ctx, cmp.Or(refs["HEAD"], tips[0]), []string{u.new})
		if err != nil {
			return fmt.Errorf("the site could not be asked for its commits: %w", err)
		}
		if !has[u.new] {
			return fmt.Errorf("the site no longer has %s, where %s was", phrase.Short(u.new), p.thing(u.name))
		}
	}
	return nil
}

// Recall makes Protocol an egress.Recaller, of undos alone.
func (Protocol) Recall(tool string, args map[string]any) *egress.Named {
	if tool != request.GitPush || args[request.Restores] == nil {
		return nil
	}
	return &egress.Named{
		Tool: tool, BasicUser: tokenUser, Build: buildUndo,
		Preview: func(ctx context.Context, site egress.Site) preview.Preview {
			p := storedPush(site, args)
			defer p.close()
			if err := p.makeScratch(); err != nil {
				return preview.Failure(err.Error())
			}
			return p.preview(ctx, site)
		},
		Answered: func(answer []byte) string {
			state, reason := readReport(args, answer)
			if state == call.Failed {
				reason += ", as it does if a ref has just moved or is protected"
			}
			return reason
		},
	}
}

// buildUndo leaves the last word to the site, which moves a ref only from the id that the push names.
func buildUndo(_ context.Context, site egress.Site, args map[string]any) (*egress.Request, error) {
	p := storedPush(site, args)
	body := p.commands.String()
	if p.hasPack() {
		body += p.format.emptyPack()
	}
	return p.remote.request(receivePack, body), nil
}

func (f format) emptyPack() string {
	const header = "PACK\x00\x00\x00\x02\x00\x00\x00\x00" // version 2, and no objects
	sum := sha1.New()
	if f == formatSHA256 {
		sum = sha256.New()
	}
	sum.Write([]byte(header))
	return header + string(sum.Sum(nil))
}
