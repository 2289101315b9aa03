package inbox

import (
	"errors"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
)

// The page is not redrawn by itself, which would empty its form.
const redrawDelegations = leadTo("/delegations")

type delegationsPage struct {
	Open       []delegationRow
	Offers     bool     // the person is an approver, and so has something to delegate
	Colleagues []string // those with an entry
}

type delegationRow struct {
	*approval.Delegation
	Revocable bool
}

func (s *server) delegationsPage(v *visit) (string, any, error) {
	p := delegationsPage{Offers: v.Approver, Colleagues: v.Snapshot.File.Eligible(nil, "")}
	p.Colleagues = slices.DeleteFunc(p.Colleagues, func(name string) bool { return name == v.Name })
	open, err := v.Delegations()
	for _, d := range open {
		p.Open = append(p.Open, delegationRow{d, v.MayRevoke(d)})
	}
	return "delegations", p, err
}

func (s *server) delegate(v *visit) (string, error) {
	var lasts config.Duration
	if lasts.UnmarshalText([]byte(v.PostForm.Get("for"))) != nil {
		return "", errors.New("say how long it lasts, such as 12h or 7d")
	}
	file := v.Snapshot.File
	terms := approval.NewDelegation(v.Name, approval.DelegateName(file, v.PostForm.Get("to")), time.Duration(lasts))
	if err := terms.Check(file); err != nil { // before the passkey is troubled
		return "", err
	}
	statement := terms.Statement(s.Store.Key.Public())
	signed, err := v.signer.Sign(statement)
	if err == nil {
		_, err = s.Delegate(statement, signed)
	}
	if err != nil {
		return "", err
	}
	return "Signed: " + escape.Line(terms.String()) + ".", redrawDelegations
}

func (s *server) revokeDelegation(v *visit) (string, error) {
	d, err := v.RevokeDelegation(v.PostForm.Get("id"), v.Name)
	if err != nil {
		return "", err
	}
	return escape.Line(d.AfterRevoking()), redrawDelegations
}
