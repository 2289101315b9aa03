package inbox

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/setup"
)

// definitionRows is how many definitions are shown, and so accepted, at once.
const definitionRows = 40

// A reviewPage is the definitions of one server that wait for an admin, and its tools that have no class.
type reviewPage struct {
	Key, Server string
	Tools       []definition
	Dismissed   bool // it shows those that were dismissed, and no others
	Others      int  // how many are on the other of those two pages
	Later       int  // how many more wait behind these
	Unaccepted  int
	Acceptable  int  // of those, by this person
	Suspect     bool // one of them looks poisoned
	Edit        *policyEdit
	Choices     string // the classes that the person has chosen, as a query
	Stamp       string // names all that was shown

	review *setup.Review
}

type definition struct {
	*setup.Reviewed
	ID          string
	Description string
	Diff        *sheet
	Classes     []classChoice
	Keys        string // what is proposed beside its class, in words
	Signable    bool   // its own button would do something
}

type classChoice struct {
	Value, Label string
	Chosen       bool
}

func (s *server) review(v *visit, server string, query url.Values) (*reviewPage, error) {
	if !v.Admin {
		return nil, errNotAdmin
	}
	offered, err := catalog.Unaccepted(s.Store, v.Snapshot, server)
	if err != nil {
		return nil, err
	}
	all, err := setup.NewReview(s.Store, v.Snapshot, server, offered)
	if err != nil {
		return nil, err
	}
	p := &reviewPage{Key: s.ServerKey(server), Server: server, Choices: query.Encode()}
	p.Dismissed = query.Has("dismissed")
	p.review = all.Only(func(t *setup.Reviewed) bool { return t.Dismissed == p.Dismissed })
	p.Others, p.Later = len(all.Tools)-len(p.review.Tools), max(0, len(p.review.Tools)-definitionRows)
	p.review.Tools = p.review.Tools[:len(p.review.Tools)-p.Later]

	shown, command := []string{v.Snapshot.Revision}, []string{"pins", "accept", server}
	for _, t := range p.review.Tools {
		class := query.Get("class-" + t.Offered.Digest)
		if class != "" && class != cmp.Or(string(t.Choice), setup.NoClass) {
			if err := p.review.Choose(t.Name(), class); err != nil {
				return nil, err
			}
			command = append(command, "--class", t.Name()+"="+class)
		}
		shown, p.Suspect = append(shown, t.Offered.Digest), p.Suspect || t.Findings != nil
	}
	if edit := p.review.Edit(); edit.Lines != "" {
		p.Edit = s.showEdit(v, edit, command...)
		shown = append(shown, edit.Lines, p.Edit.revision())
	}
	p.Unaccepted = len(p.review.Unaccepted())
	p.Stamp = s.Store.Key.Tag("review", []byte(server), []byte(strings.Join(shown, "\x00")))
	p.layOut()
	return p, nil
}

func (p *reviewPage) layOut() {
	keys := p.review.Keys()
	for _, t := range p.review.Tools {
		d := definition{Reviewed: t, ID: t.Offered.Digest, Description: t.Offered.AsTool().Text("description")}
		d.Keys, d.Signable = keys[t.Name()], t.Choice != "" && p.Signs()
		if t.Status != catalog.Pinned && (p.Signs() || !t.LooserToday()) {
			d.Signable = true
			p.Acceptable++
		}
		d.Diff = unified(pin.Diff(nil, t.Offered))
		if d.Changed() {
			d.Diff = unified(pin.Diff(t.Pin, t.Offered))
		}
		for _, class := range []call.Class{call.Read, call.Stage, call.Act} {
			if class != t.Today.Class {
				d.Classes = append(d.Classes, classChoice{string(class), string(class), t.Choice == class})
			}
		}
		today := "no class"
		if t.Today.Class != "" {
			today = string(t.Today.Class) + ", by " + strings.Join(t.Globs, " and ")
		}
		d.Classes = append(d.Classes, classChoice{setup.NoClass, today, t.Choice == ""})
		p.Tools = append(p.Tools, d)
	}
}

// Changed reports whether there is a pin that it differs from.
func (d definition) Changed() bool {
	return d.Status == catalog.Changed || d.Status == catalog.Reworded
}

// Instructions reports whether it is those of the server, which have no class.
func (d definition) Instructions() bool { return d.Name() == pin.InstructionsName }

// Signs reports whether the person can put the classes in force.
func (p *reviewPage) Signs() bool { return p.Edit.revision() != "" }

// reviewAsShown returns the page that a form names. If one definition's button was pressed, its review has only that.
func (s *server) reviewAsShown(v *visit) (*reviewPage, error) {
	server, found := s.serverOf(v, v.PostForm.Get("key"))
	choices, err := url.ParseQuery(v.PostForm.Get("choices"))
	if !found || err != nil {
		return nil, errNotAsShown
	}
	p, err := s.review(v, server, choices)
	if err != nil {
		return nil, err
	}
	only := v.PostForm["only"]
	p.review = p.review.Only(func(t *setup.Reviewed) bool {
		return only == nil || slices.Contains(only, t.Offered.Digest)
	})
	if p.Stamp != v.PostForm.Get("stamp") || len(p.review.Tools) == 0 {
		return nil, errNotAsShown
	}
	return p, nil
}

func (s *server) accept(v *visit) (string, error) {
	p, err := s.reviewAsShown(v)
	if err != nil {
		return "", err
	}
	var change *setup.Change
	var barred error
	switch edit := p.review.Edit(); {
	case edit.Lines == "":
	case p.Signs():
		change, barred = s.propose(v, edit)
	default: // the page said that it signs no class, which holds even if this part could be signed alone
		barred = errors.New(p.Edit.Barred)
	}
	done, err := p.review.Accept(s.Service, v.signer, change)
	if barred != nil && done.Pinned > 0 {
		return done.String() + " No class was signed, so a tool that has none asks for every call.", err
	} else if barred != nil && err == nil {
		return done.String(), barred
	}
	return done.String(), err
}

func (s *server) dismissDefinition(v *visit) (string, error) {
	p, err := s.reviewAsShown(v)
	if err != nil {
		return "", err
	}
	tools := p.review.Unaccepted()
	if len(tools) != 1 {
		return "", errNotAsShown
	}
	return doneUnless(catalog.Dismiss(s.Store, p.Server, tools[0]), "Dismissed. The model is not shown this text.")
}
