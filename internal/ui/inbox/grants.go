package inbox

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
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
	} else {
		p.Digest = s.Store.Key.Tag("bounds", fmt.Appendf(nil, "%q %q", p.Draft.Bounds, p.Draft.Answers))
	}
	return p, nil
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

// makeGrant signs the grant that the page showed, and then approves the call that it was made from.
func (s *server) makeGrant(v *visit) (string, error) {
	d, err := s.reopen(v, v.PostForm.Get("call"))
	if err != nil {
		return "", err
	}
	form, queryErr := url.ParseQuery(v.PostForm.Get("request"))
	p, err := s.draft(d, form)
	if err := errors.Join(queryErr, err, approval.Takes(d.Call, approval.Approve), d.unaccepted(v)); err != nil {
		return "", err
	}
	if p.Draft == nil || p.Digest != v.PostForm.Get("bounds") {
		return "", errNotAsShown
	}
	done, err := s.signGrant(p.Draft, v.signer)
	if err != nil {
		return "", err
	}
	approved, err := s.answer(v, d, approval.Answer{Verdict: approval.Approve})
	return strings.TrimSpace(approved + " " + done), err
}

func (s *server) signGrant(shown *grant.View, signer signature.Signer) (string, error) {
	after, err := s.grants.Sign(shown, signer)
	switch {
	case err != nil:
		return "", err
	case after.State != grant.Live:
		return "The grant waits for " + strings.Join(after.Awaited(), " or ") + ".", nil
	case after.Exception != nil:
		return "The exception is in force.", nil
	}
	return "The grant allows " + count(after.Uses, "more call") + ".", nil
}

type grantRow struct {
	*grant.View
	Awaits    bool // this person's signature
	Revocable bool
}

func (v *visit) concerns(g *grant.View) bool {
	return v.Approver && (v.Snapshot.File.Is(v.Member, g.For) || slices.Contains(g.Approvers, v.Name) || slices.Contains(g.Awaited(), v.Name))
}

func (s *server) grantsPage(v *visit) (string, any, error) {
	grants, err := s.grants.List()
	var rows []grantRow
	for _, g := range grants {
		if v.concerns(g) || v.Auditor {
			rows = append(rows, grantRow{g, g.State == grant.Unsigned && v.Login == nil && slices.Contains(g.Awaited(), v.Name), v.concerns(g)})
		}
	}
	return "grants", rows, err
}

func (s *server) grantOf(v *visit) (*grant.View, error) {
	g, err := s.grants.Find(v.PostForm.Get("id"))
	if err != nil || !v.concerns(g) {
		return nil, errors.New("no open grant that concerns you has that id")
	}
	return g, nil
}

func (s *server) cosignGrant(v *visit) (string, error) {
	g, err := s.grantOf(v)
	if err != nil {
		return "", err
	}
	return s.signGrant(g, v.signer)
}

func (s *server) revokeGrant(v *visit) (string, error) {
	g, err := s.grantOf(v)
	if err != nil {
		return "", err
	}
	return doneUnless(s.grants.Revoke(g.ID, v.Name), "Revoked. Such calls ask again.")
}
