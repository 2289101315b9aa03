package admin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/atomicfile"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/record/audit"
)

const signaturesVersion = 1

// Signatures is the file beside a policy that lets admins sign it with no access to the store.
//
// Nothing in it has to be trusted. A signature names the digest of the policy that its signer saw the
// change against, and is good only while that one is in force.
type Signatures struct {
	Version int                 `json:"signatures_version"`
	Base    Base                `json:"base"`
	Signed  *authority.Proposal `json:"signed,omitzero"` // without its definitions, which are in the lock
}

// A Base is what a change is signed against.
type Base struct {
	Next    authority.Place   `json:"next"`
	Policy  string            `json:"policy,omitzero"` // canonical; empty before the first
	Servers map[string]Locked `json:"servers,omitempty"`
}

// Locked is what has been accepted of a server. Only what goes beyond it is signed
// with a change, so a later pull request does not bring back what an admin has revoked.
type Locked struct {
	Fingerprint string   `json:"fingerprint,omitzero"`
	Digests     []string `json:"digests,omitempty"`
}

// SignaturesPath returns where the signatures of a policy file lie.
func SignaturesPath(policyFile string) string { return policyFile + ".sig" }

// ReadSignatures reads the file. A missing one is fs.ErrNotExist.
func ReadSignatures(path string) (*Signatures, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const maxSize = 64 << 20
	var s Signatures
	err = json.UnmarshalRead(io.LimitReader(audit.Text(file), maxSize), &s, json.RejectUnknownMembers(true))
	if err == nil {
		_, err = s.Base.File()
	}
	if err != nil || s.Version != signaturesVersion {
		return nil, fmt.Errorf("%s is damaged, or of a newer writehold; take the main branch's, "+
			"or delete it and run `writehold policy sign --gateway URL`", path)
	}
	return &s, nil
}

// Save writes the file, for anybody to read: it holds no more than the policy does.
func (s *Signatures) Save(path string) error {
	saved := Signatures{Version: signaturesVersion, Base: s.Base}
	if s.Signed != nil {
		saved.Signed = new(*s.Signed)
		saved.Signed.Definitions = nil
	}
	text, err := json.Marshal(saved, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return atomicfile.SaveShared(path, []byte(escape.Block(string(text))+"\n"))
}

// BaseOf returns what is in force as a Base.
func BaseOf(snapshot *authority.Snapshot) Base {
	b := Base{Next: snapshot.NextPlace(), Servers: map[string]Locked{}}
	if snapshot.Anchor != "" {
		b.Policy = string(snapshot.File.Canonical())
	}
	for _, server := range snapshot.Servers() {
		var locked Locked
		if shape := snapshot.Shape(server, nil); !shape.Empty() && snapshot.TrustedAnywhere(server) {
			locked.Fingerprint = shape.Fingerprint()
		}
		locked.Digests = slices.Concat(slices.Collect(maps.Values(snapshot.Pins(server)))...)
		slices.Sort(locked.Digests)
		b.Servers[server] = locked
	}
	return b
}

// File returns the base's policy, if it is the one that its place names.
func (b Base) File() (*config.File, error) {
	if b.IsEmpty() {
		return &config.File{}, nil
	}
	if config.Revision([]byte(b.Policy)) != b.Next.Under {
		return nil, errors.New("its policy does not match its revision")
	}
	return config.Decode([]byte(b.Policy))
}

// IsEmpty reports whether it is a store that has yet to get its first policy.
func (b Base) IsEmpty() bool { return b.Next.Under == "" && b.Policy == "" }

// Propose returns the unsigned change from the base to a policy and its lock.
func (b Base) Propose(file *config.File, lock authority.Lock) *authority.Proposal {
	p := b.Next.Propose(file)
	for _, server := range slices.Sorted(maps.Keys(lock)) {
		shape, known := launch.ShapeOf(file.Servers[server].Launch, nil), b.Servers[server]
		if !file.IsMCP(server) || shape.Empty() {
			continue // there is no launch to trust
		}
		accepted := authority.Acceptance{Server: server}
		if shape.Fingerprint() != known.Fingerprint {
			accepted.Fingerprint = shape.Fingerprint()
		}
		for _, d := range lock[server] {
			if !slices.Contains(known.Digests, d.Digest) {
				accepted.Pins = append(accepted.Pins, authority.Pin{Name: d.Name, Digest: d.Digest})
				p.Definitions = append(p.Definitions, d)
			}
		}
		if accepted.Fingerprint != "" || accepted.Pins != nil {
			p.Servers = append(p.Servers, accepted)
		}
	}
	return p
}

// Has reports whether a proposal changes nothing.
func (b Base) Has(p *authority.Proposal) bool { return p.Policy == b.Policy && p.Servers == nil }

// after returns the base that a proposal leaves once it is in force.
func (b Base) after(p *authority.Proposal) Base {
	next := Base{Next: b.Next, Policy: p.Policy, Servers: map[string]Locked{}}
	next.Next.Number, next.Next.Under = b.Next.Number+1, p.Revision()
	maps.Copy(next.Servers, b.Servers)
	for _, accepted := range p.Servers {
		locked := next.Servers[accepted.Server]
		locked.Fingerprint = cmp.Or(accepted.Fingerprint, locked.Fingerprint)
		for _, pinned := range accepted.Pins {
			locked.Digests = append(slices.Clip(locked.Digests), pinned.Digest)
		}
		next.Servers[accepted.Server] = locked
	}
	return next
}

// Admins returns the policy whose admins sign a change from the base to file.
func (b Base) Admins(file *config.File) *config.File {
	before, err := b.File()
	if err != nil || b.IsEmpty() {
		return file
	}
	return before
}

// Tally says who has signed a change from the base. The first policy needs one of its own admins.
func (b Base) Tally(p *authority.Proposal) *authority.Shortfall {
	before, err := b.File()
	if err != nil || b.IsEmpty() {
		return authority.FirstTally(p)
	}
	return p.Tally(before)
}

// Covering returns the change to a policy and its lock, with the signatures that the file has of just that change.
func (s *Signatures) Covering(file *config.File, lock authority.Lock) (p *authority.Proposal, signed bool) {
	p = s.Base.Propose(file, lock)
	if s.Signed != nil && s.Signed.SameAs(p) {
		p.Signatures, signed = s.Signed.Signatures, true
	}
	return p, signed
}

// MoveOn takes a change that has its quorum to be in force by now, if the files have changed again since.
func (s *Signatures) MoveOn(file *config.File, lock authority.Lock) (moved bool) {
	if _, signed := s.Covering(file, lock); signed || s.Signed == nil || !s.Base.Tally(s.Signed).Met() {
		return false
	}
	s.Base, s.Signed = s.Base.after(s.Signed), nil
	return true
}
