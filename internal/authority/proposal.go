package authority

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// A Place is where in one store a revision goes. A signature is good there and nowhere else,
// so it cannot bring an earlier policy back, or be used on another store.
type Place struct {
	Store   string `json:"store"`
	Restore string `json:"restore,omitzero"` // the id of the latest
	Number  int64  `json:"number"`           // counts revisions
	Under   string `json:"under,omitzero"`   // the revision in force before it
}

// NextPlace returns the place of the revision after s.
func (s *Snapshot) NextPlace() Place { return Place{s.store, s.restore, s.revisions + 1, s.Revision} }

// An Acceptance is what comes into force of one server together with a policy.
type Acceptance struct {
	Server      string `json:"server"`
	Fingerprint string `json:"fingerprint,omitzero"` // of its launch in that policy, if that becomes trusted
	Pins        []Pin  `json:"pins,omitempty"`       // beside those accepted before
}

// A Proposal is a revision, and the signatures that it has so far.
type Proposal struct {
	Place       Place                 `json:"place"`
	Policy      string                `json:"policy"` // canonical
	Servers     []Acceptance          `json:"servers,omitempty"`
	Definitions []*pin.Definition     `json:"definitions,omitempty"` // that the Servers pin
	Signatures  []signature.Signature `json:"signatures,omitempty"`
}

// Propose returns file as the revision at that place, with no signature.
func (p Place) Propose(file *config.File) *Proposal {
	return &Proposal{Place: p, Policy: string(file.Canonical())}
}

// Revision names the proposed policy.
func (p *Proposal) Revision() string { return config.Revision([]byte(p.Policy)) }

func (p *Proposal) statement() statement {
	return statement{
		Event: audit.PolicyApplied, Revision: p.Revision(), Servers: p.Servers,
		Store: p.Place.Store, Restore: p.Place.Restore, Position: p.Place.Number, Under: p.Place.Under,
	}
}

func (p *Proposal) entry() *entry {
	return &entry{Statement: p.statement().text(), Signatures: p.Signatures, Policy: p.Policy}
}

// Sign adds a signature, in place of any earlier one under that name.
func (p *Proposal) Sign(signer signature.Signer) error {
	signed, err := signer.Sign(p.statement().text())
	if err == nil {
		theirs := func(s signature.Signature) bool { return s.Approver == signer.Approver }
		p.Signatures = append(slices.DeleteFunc(slices.Clone(p.Signatures), theirs), signed)
	}
	return err
}

// SameAs reports whether a signature of one is a signature of the other.
func (p *Proposal) SameAs(other *Proposal) bool {
	return p.statement().text() == other.statement().text()
}

// Tally says which of a policy's admins have signed.
func (p *Proposal) Tally(admins *config.File) *Shortfall {
	demand := admins.AdminDemand()
	return tallyAdmins(admins, demand.Approvers, demand.Quorum, p.entry())
}

// Tally says who has signed a proposal, of the admins whose signatures count now.
func (s *Snapshot) Tally(p *Proposal) *Shortfall {
	if s.Anchor != "" {
		quorum := s.File.AdminDemand().Quorum
		return tallyAdmins(s.File, s.actingAdmins(quorum), quorum, p.entry())
	}
	return FirstTally(p)
}

// FirstTally is Tally for a store's first policy, which needs one of its own admins.
func FirstTally(p *Proposal) *Shortfall {
	file, err := config.Decode([]byte(p.Policy))
	if err != nil {
		return &Shortfall{Quorum: 1}
	}
	return tallyAdmins(file, file.AdminDemand().Approvers, 1, p.entry())
}

// Apply signs file as the revision after the one that the signer was shown, and puts it.
func (a *Authority) Apply(shown *Snapshot, file *config.File, signer signature.Signer) error {
	p := shown.NextPlace().Propose(file)
	if err := p.Sign(signer); err != nil {
		return err
	}
	return a.Put(p)
}

var errOtherRevision = errors.New("another revision took effect meanwhile; look at it, and try again")

// Put puts a signed proposal in force. If more admins must sign, it keeps the signatures and returns a *Shortfall.
func (a *Authority) Put(p *Proposal) error {
	s, err := a.Refresh()
	switch {
	case err != nil || s.Holds(p):
		return err
	case s.NextPlace() != p.Place:
		return errOtherRevision
	}
	if err := cmp.Or(s.RequireKind(false), p.check()); err != nil {
		return err
	}
	tally, e := s.Tally(p), p.entry()
	if len(tally.Signed) == 0 && len(p.Signatures) > 0 {
		return fmt.Errorf("%s may not change the policy: %s", p.Signatures[0].Approver, tally.Error())
	} else if len(tally.Signed) == 0 {
		return errors.New("nobody has signed the policy")
	}
	// The record names nobody whose signature did not count.
	e.Signatures = nil
	for _, admin := range tally.Signed {
		theirs := func(signed signature.Signature) bool { return signed.Approver == admin }
		e.Signatures = append(e.Signatures, p.Signatures[slices.IndexFunc(p.Signatures, theirs)])
	}
	if !tally.Met() {
		// They are stored before the others are read, so of two who sign at once one sees both.
		e.Signatures, err = a.collect(p.statement(), e)
	}
	if err != nil {
		return err
	}
	return a.append(func(s *Snapshot) (*entry, error) {
		switch {
		case s.Holds(p):
			return nil, nil
		case s.NextPlace() == p.Place:
			return e, nil
		}
		return nil, errOtherRevision
	}, p.Definitions)
}

// Holds reports whether a proposal has nothing to add to what is in force.
// The same policy may have come without its trust and pins, so for those it must be the very one.
func (s *Snapshot) Holds(p *Proposal) bool {
	return s.store == p.Place.Store && s.Revision == p.Revision() &&
		(len(p.Servers) == 0 || p.statement().text() == s.applied)
}

// check refuses a malformed proposal, and one that no process could work under. It may come from another release.
func (p *Proposal) check() error {
	file, err := config.Decode([]byte(p.Policy))
	if err != nil {
		return err
	}
	if far := (&config.Source{File: file, Path: "the policy"}).FarDates(call.Now()); far != nil {
		return far
	}
	if _, err := policy.Compile(file); err != nil {
		return err
	}
	for i, signed := range p.Signatures {
		theirs := func(s signature.Signature) bool { return s.Approver == signed.Approver }
		if slices.ContainsFunc(p.Signatures[:i], theirs) {
			return fmt.Errorf("it has two signatures under the name %s", signed.Approver)
		}
	}
	var pins []Pin
	for _, server := range p.Servers {
		pins = append(pins, server.Pins...)
	}
	return checkDefinitions(pins, p.Definitions)
}

// checkDefinitions requires the definitions to be just those that are pinned.
func checkDefinitions(pins []Pin, definitions []*pin.Definition) error {
	pins = slices.DeleteFunc(slices.Clone(pins), func(p Pin) bool { return p.Digest == "" })
	if slices.Contains(definitions, nil) || !slices.Equal(pins, pinsOf(definitions)) {
		return errors.New("the definitions are not those that were signed")
	}
	return nil
}

// collect keeps e's signatures, and returns all that its statement now has.
func (a *Authority) collect(st statement, e *entry) (all []signature.Signature, err error) {
	err = a.store.Update(func(tx *store.Tx) error {
		for _, signed := range e.Signatures {
			if err := tx.Propose(e.Statement, signed); err != nil {
				return err
			}
		}
		record := e.record(st)
		record.Event = audit.PolicySigned
		if err := tx.Record(record); err != nil {
			return err
		}
		all, err = tx.Proposal(e.Statement)
		return err
	})
	return all, err
}

// acceptServers adds the trust and pins that were signed with the policy which s has just taken.
func (s *Snapshot) acceptServers(st statement) error {
	if len(st.Servers) > 0 && (st.Event != audit.PolicyApplied || st.TrustConfig) {
		return errors.New("only the admins' quorum accepts servers together with a policy")
	}
	for _, accepted := range st.Servers {
		server, shape := s.servers[accepted.Server], s.Shape(accepted.Server, nil)
		if accepted.Fingerprint != "" {
			if accepted.Fingerprint != shape.Fingerprint() {
				return errors.New("its launch is not the one that was signed")
			}
			server.trusts, server.surveyed = withTrust(server.trusts, Trust{shape, accepted.Fingerprint, ""}), true
		}
		server.pins = withPins(server.pins, accepted.Pins)
		s.servers = maps.Clone(s.servers)
		s.servers[accepted.Server] = server
	}
	return nil
}
