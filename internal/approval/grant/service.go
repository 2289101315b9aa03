package grant

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/policy/request"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// A Service makes, lists and revokes grants, for whichever channel.
type Service approval.Service

// Propose returns sensible bounds for calls like k, or why no grant can be made from it.
func (s Service) Propose(k *approval.Case) (Request, error) {
	sample, err := s.sampleOf(k)
	if err != nil {
		return Request{}, err
	}
	return sample.propose(), nil
}

func (s Service) sampleOf(k *approval.Case) (sample, error) {
	c := k.Call
	if err := askOf(k).grantable(); err != nil {
		return sample{}, fmt.Errorf("no grant can be made: %w", err)
	}
	if !k.Snapshot.Pinned(c.Server, c.Tool, c.ToolDigest) {
		return sample{}, errors.New("no grant can be made: the tool's definition is no longer accepted")
	}
	var declared wire.Object // only an MCP server's tool has a schema
	if k.Tool.IsOfSite() {
		declared = wire.Single(request.Wire, wire.Value("{}")) // which a request has only if there is something to spell
	} else if !c.Intent {
		definition, err := catalog.Stored(s.Store, c.ToolDigest)
		if err != nil {
			return sample{}, err
		}
		declared = definition.Object.Object("inputSchema").Object("properties")
	}
	raw, err := wire.ParseObject(k.Payload.Arguments())
	if k.Tool.CallID != "" {
		raw, declared = raw.Without(k.Tool.CallID), declared.Without(k.Tool.CallID)
	}
	sample := sampleOfArguments(k)
	sample.raw, sample.declared = raw, declared
	return sample, err
}

// sampleOfArguments knows nothing of what the tool declares.
func sampleOfArguments(k *approval.Case) sample {
	var scope []string
	for _, field := range k.Tool.Scope {
		scope = append(scope, strings.TrimPrefix(field, "args."))
	}
	return sample{
		facts: k.Facts, scope: scope, texts: k.Tool.TextArguments(), remarks: k.Tool.Remarks,
		onPreview: k.Tool.ActsOnPreview(), ofSite: k.Tool.IsOfSite(), reads: k.Call.Class == call.Read,
	}
}

// Draft returns the grant that a request asks for, to be shown and then signed.
// If others have begun to sign the same one, it returns theirs.
func (s Service) Draft(k *approval.Case, r Request) (*View, error) {
	sample, err := s.sampleOf(k)
	if err = cmp.Or(err, r.checkExtent()); err != nil {
		return nil, err
	}
	bounds, err := sample.bounds(r)
	if err != nil {
		return nil, err
	}
	answers, err := r.answersFor(k.Decision.By, bounds)
	if err != nil {
		return nil, err
	}
	terms := termsFrom(k, r.For)
	terms.Answers, terms.Bounds, terms.Uses = answers, bounds, r.Uses
	terms.OnPreview, terms.Risks = sample.onPreview, risksOf(k.Tool, k.Facts)
	open, err := s.List()
	if err != nil {
		return nil, err
	}
	for _, v := range open {
		if v.State == Unsigned && v.From == terms.From && v.Uses == r.Uses && slices.Equal(v.Answers, answers) && v.ExpiresAt.Sub(v.MadeAt) == r.For && bytes.Equal(encode(v.Bounds), encode(bounds)) {
			return v, nil
		}
	}
	return terms.view(k.Snapshot, nil, history{}), nil
}

// Renewal returns what is left of a lapsed grant as a new one, under the
// revision in force. Signing it revokes the old.
func (s Service) Renewal(old *View) (*View, error) {
	snapshot, err := s.Authority.Refresh()
	if err != nil {
		return nil, err
	}
	terms := old.Terms
	terms.ID, terms.Renews, terms.Uses, terms.MadeAt = call.NewID(), old.ID, old.Uses-old.Used, call.Now()
	terms.Revision, terms.RevisionNumber = snapshot.Revision, snapshot.RevisionNumber()
	switch {
	case old.Exception != nil:
		return nil, fmt.Errorf("grant %s is an exception, which is not renewed; make another with `writehold exception`", old.ID)
	case old.State != Lapsed:
		return nil, fmt.Errorf("grant %s is %s, and only one that a change of policy has ended is renewed", old.ID, old.State)
	case snapshot.Removed(old.Server, old.Revision) != nil:
		return nil, fmt.Errorf("grant %s cannot be renewed: %s is no longer in the policy", old.ID, old.Server)
	case len(old.Approvers) == 0:
		return nil, fmt.Errorf("grant %s cannot be renewed: none of its signers is an approver any more", old.ID)
	case terms.demands(snapshot.File) == nil, snapshot.Policy.Tool(terms.Server, terms.Tool).AlwaysAsk, !snapshot.Pinned(terms.Server, terms.Tool, terms.ToolDigest):
		return nil, fmt.Errorf("grant %s cannot be renewed: the rule or the definition that it was made for is gone, or the tool is now always_ask", old.ID)
	}
	return terms.view(snapshot, nil, history{}), nil
}

// Revoke ends a grant. That only tightens, so it takes no signature; by says who asked.
func (s Service) Revoke(id, by string) error {
	return s.Store.Update(func(tx *store.Tx) error {
		g, h, err := load(tx.Reader, id)
		if err != nil {
			return err
		}
		return revoke(tx, g, h, "revoked by "+by)
	})
}

// AfterRevoking says in a sentence what becomes of the calls that a grant was for, now that it has been revoked.
func (s Service) AfterRevoking(v *View) string {
	if v.State != Live {
		return "It was not in force."
	}
	open, err := s.List()
	if err != nil {
		return "Whether another grant covers such calls cannot be told: " + err.Error() + "."
	}
	var others []string
	for _, other := range open {
		if other.State == Live && other.isFor(v.calls()) && other.run() == v.run() {
			others = append(others, fmt.Sprintf("%s (%s)", other.ID, other.Brief()))
		}
	}
	switch {
	case others != nil:
		return "Such calls are still covered within the bounds of grant " + strings.Join(others, " and ") + "."
	case v.Exception != nil:
		return "Such calls are denied again."
	}
	return "Such calls ask again."
}

// run returns the run that an exception is for, and is empty for any other grant.
func (t Terms) run() string {
	if t.Exception == nil {
		return ""
	}
	return t.Exception.Run
}

func revoke(tx *store.Tx, g *Grant, h history, reason string) error {
	record := g.record(audit.GrantRevoked, h.used)
	record.Reason = reason
	return errors.Join(tx.DropGrant(g.ID), tx.Record(record))
}

// ErrEnded reports a grant that has been revoked or used up, or has expired.
var ErrEnded = errors.New("this grant has ended: it was revoked or used up, or it expired")

var errUnknown = errors.New("no open grant has that id; see `writehold grant list`")

func load(r store.Reader, id string) (*Grant, history, error) {
	stored, err := r.Grant(id)
	if err != nil {
		return nil, history{}, err
	}
	if stored == nil {
		// Its row is gone, and only the log tells an ended grant from a new one.
		latest, err := r.LatestRecord(id)
		if err == nil && latest != nil {
			err = ErrEnded
		}
		return nil, history{}, cmp.Or(err, errUnknown)
	}
	g, err := decode(stored)
	if err != nil {
		return nil, history{}, err
	}
	h, err := g.history(r)
	return g, h, err
}

// List returns the grants that have not ended, those that expire soonest first.
func (s Service) List() (views []*View, err error) {
	snapshot, err := s.Authority.Refresh()
	if err != nil {
		return nil, err
	}
	stored, err := s.Store.OpenGrants(call.Now())
	if err != nil {
		return nil, err
	}
	for _, text := range stored {
		g, err := decode(text)
		if err != nil {
			return nil, err
		}
		h, err := g.history(s.Store.Reader)
		if err != nil {
			return nil, err
		}
		if g.open(h, call.Now()) {
			views = append(views, g.view(snapshot, g.signers(s.Store.Key, snapshot), h))
		}
	}
	return views, nil
}

// Find returns the open grant whose id begins with prefix.
func (s Service) Find(prefix string) (*View, error) {
	views, err := s.List()
	prefix = strings.ToLower(strings.TrimSpace(prefix))
	views = slices.DeleteFunc(views, func(v *View) bool { return prefix == "" || !strings.HasPrefix(v.ID, prefix) })
	switch {
	case err != nil:
		return nil, err
	case len(views) == 0:
		return nil, errUnknown
	case len(views) > 1:
		return nil, fmt.Errorf("%q begins more than one id (%s, %s); give more of it", prefix, views[0].ID, views[1].ID)
	}
	return views[0], nil
}
