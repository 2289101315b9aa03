package inbox

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/escape"
)

type draftPage struct {
	*Detail
	Request grant.Request
	Query   string // the request, as the form sends it back
	Minutes int
	Folder  bool     // a folder can bound it
	Fixable []string // the arguments that are proposed to stay the same
	Misled  bool     // its run has read untrusted content, which a grant answers only if its signer says so
	Draft   *grant.View
	Waiting grant.Waiting
	Digest  string
	Problem string
}

// Fixes reports whether the grant keeps an argument as it is.
func (p draftPage) Fixes(argument string) bool { return slices.Contains(p.Request.Same, argument) }

// draft draws up a grant for calls like d: as proposed, or as the person's form has it.
func (s *server) draft(d *Detail, form url.Values) (draftPage, error) {
	r, err := s.grants.Propose(d.Case)
	if err != nil {
		return draftPage{}, err
	}
	p := draftPage{Detail: d, Query: form.Encode(), Folder: r.Within != "", Fixable: r.Same}
	p.Misled = slices.Contains(d.Case.Decision.By, call.ByUntrusted)
	if form.Has("uses") {
		r.Uses, r.For, r.Same = number(form, "uses", 0), time.Duration(min(number(form, "minutes", 0), 1<<20))*time.Minute, form["same"]
		r.Within, r.DespiteUntrusted = strings.TrimSpace(form.Get("within")), form.Has("despite")
		for field := range r.Max {
			r.Max[field] = strings.TrimSpace(form.Get("max." + field))
		}
	}
	p.Request, p.Minutes = r, int(r.For.Minutes())
	p.Draft, err = s.grants.Draft(d.Case, r)
	if err != nil {
		p.Problem = err.Error()
		return p, nil
	}
	p.Digest = s.Store.Key.Tag("bounds", fmt.Appendf(nil, "%q %q", p.Draft.Bounds, p.Draft.Answers))
	p.Waiting, err = s.grants.Waiting(p.Draft)
	return p, err
}

func (s *server) draftPage(v *visit) (string, any, error) {
	d, err := s.open(v, v.PathValue("id"))
	if err != nil {
		return "", nil, err
	}
	if err := approval.Takes(d.Call, approval.Approve); err != nil {
		return "", nil, err
	}
	if !d.Decides {
		return "", nil, errors.New("only those who may approve a call can allow calls like it")
	}
	d.layOut(nil)
	p, draftErr := s.draft(d, v.URL.Query())
	d.Like, err = s.like(v, d.Call)
	return "draft", p, cmp.Or(err, draftErr)
}

// makeGrant signs the grant that the page showed, and approves the call that it was made from.
func (s *server) makeGrant(v *visit) (string, error) {
	d, err := s.reopen(v, v.PostForm.Get("call"))
	if err != nil {
		return "", err
	}
	form, queryErr := url.ParseQuery(v.PostForm.Get("request"))
	p, err := s.draft(d, form)
	if err := errors.Join(queryErr, err, d.takes(v, approval.Approve)); err != nil {
		return "", err
	}
	if p.Draft == nil || p.Digest != v.PostForm.Get("bounds") {
		return "", errNotAsShown
	}
	after, err := s.grants.SignAndApprove(p.Draft, v.signer, d.Case, false)
	if err != nil {
		return "", err
	}
	approved, err := s.tell(v, approval.Answer{Verdict: approval.Approve}, d.Case)
	return strings.TrimSpace(escape.Line(after.AfterSigning()) + " " + approved), err
}

type grantRow struct {
	*grant.View
	Awaits    bool // this person's signature
	Revocable bool
	Waiting   grant.Waiting // only on the grant's own page
}

func (v *visit) concerns(g *grant.View) bool {
	return v.Approver && (v.Snapshot.File.Is(v.Member, g.For) || slices.Contains(g.Approvers, v.Name) || slices.Contains(g.Awaited(), v.Name))
}

// grantRows returns the open grants that the person may see.
func (s *server) grantRows(v *visit) (rows []grantRow, err error) {
	grants, err := s.grants.List()
	for _, g := range grants {
		if v.concerns(g) || v.Auditor {
			awaits := g.State == grant.Unsigned && v.Login == nil && slices.Contains(g.Awaited(), v.Name)
			rows = append(rows, grantRow{View: g, Awaits: awaits, Revocable: v.concerns(g)})
		}
	}
	return rows, err
}

// awaitedGrants returns the grants that wait for the person's signature.
func (s *server) awaitedGrants(v *visit) ([]grantRow, error) {
	rows, err := s.grantRows(v)
	return slices.DeleteFunc(rows, func(row grantRow) bool { return !row.Awaits }), err
}

func (s *server) grantsPage(v *visit) (string, any, error) {
	rows, err := s.grantRows(v)
	return "grants", rows, err
}

// grantPage is where a further signer reads a grant, and what it would answer.
func (s *server) grantPage(v *visit) (string, any, error) {
	rows, err := s.grantRows(v)
	if err != nil {
		return "", nil, err
	}
	i := slices.IndexFunc(rows, func(row grantRow) bool { return row.ID == v.PathValue("id") })
	if i < 0 {
		return "", nil, refusal{http.StatusNotFound, errNoGrant.Error()}
	}
	row := rows[i]
	if row.Awaits {
		row.Waiting, err = s.grants.Waiting(row.View)
	}
	return "grant", row, err
}

var errNoGrant = errors.New("no open grant that concerns you has that id")

func (s *server) grantOf(v *visit) (*grant.View, error) {
	g, err := s.grants.Find(v.PostForm.Get("id"))
	if err != nil || !v.concerns(g) {
		return nil, errNoGrant
	}
	return g, nil
}

func (s *server) cosignGrant(v *visit) (string, error) {
	g, err := s.grantOf(v)
	if err != nil {
		return "", err
	}
	after, err := s.grants.Sign(g, v.signer)
	if err != nil {
		return "", err
	}
	return escape.Line(after.AfterSigning()), nil
}

func (s *server) revokeGrant(v *visit) (string, error) {
	g, err := s.grantOf(v)
	if err != nil {
		return "", err
	}
	if err := s.grants.Revoke(g.ID, v.Name); err != nil {
		return "", err
	}
	return "Revoked. " + escape.Line(s.grants.AfterRevoking(g)), nil
}
