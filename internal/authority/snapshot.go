package authority

import (
	"maps"
	"slices"
	"sync"

	"github.com/writehold/writehold/internal/authority/passkey"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/store"
)

// A Snapshot is what is in force at one epoch. It never changes.
type Snapshot struct {
	Epoch       int64
	TrustConfig bool   // the file is the authority, not signatures
	Anchor      string // the first revision; empty if no policy is in force
	Revision    string
	File        *config.File // never nil
	Policy      *policy.Policy

	store     string
	restore   string // the id of the latest
	exposed   bool   // see Options.Exposed
	revisions int64
	applied   string       // the statement of the latest
	recent    []pastPolicy // the last of which is in force
	servers   map[string]serverState
	removals  map[string]Removal // by server
	passkeys  []Passkey
	freezes   []Freeze
	fleet     *Membership // of a laptop
	issued    issued      // by a company
	archives  []Archive
	lock      *lockedPins // this process's, which overrides the stored pins

	// servedFreezes are the freezes as serve sees them, even if this process is exposed. Whether a
	// statement has force goes by these, so that every process agrees on it.
	servedFreezes []Freeze
	everFrozen    []Freeze // also those that have been lifted
	unrecorded    []Freeze // those of freezes that are only beside the store

	everRetained []toolEntry // those that have had a retain in any revision
}

func emptySnapshot(store string, exposed bool) *Snapshot {
	return &Snapshot{store: store, exposed: exposed, File: &config.File{}, servers: map[string]serverState{}}
}

// A serverState is what has been accepted of one server.
type serverState struct {
	trusts   []Trust
	pins     map[string][]string // tool name -> digests, oldest first; empty once revoked
	surveyed bool
}

// A Trust lets one launch of a server start, within a folder tree.
type Trust struct {
	Shape       launch.Shape `json:"launch"`
	Fingerprint string       `json:"fingerprint"`
	Folder      string       `json:"folder,omitzero"` // empty is everywhere
}

// Verify checks that a person's signature over a statement is by a key that they have today,
// and that they are not frozen.
func (s *Snapshot) Verify(signed signature.Signature, statement string) error {
	_, err := s.Signatory(signed, statement)
	return err
}

// Signatory is Verify, and also says who that person is today.
func (s *Snapshot) Signatory(signed signature.Signature, statement string) (config.Member, error) {
	m, err := s.signatory(signed, statement)
	if err == nil {
		err = s.CheckNotFrozen(m)
	}
	return m, err
}

func (s *Snapshot) signatory(signed signature.Signature, statement string) (config.Member, error) {
	if Attested(signed) {
		return s.attested(signed, statement)
	}
	m := s.Keyholder(signed.Approver)
	if assertion, ok := passkey.Unarmor(signed.Armored); ok {
		return m, s.verifyPasskey(m.Name, assertion, statement)
	}
	return m, signed.Verify(s.File.Approvers[m.Name].Key, statement)
}

// RevisionNumber counts the revisions that have taken effect. It tells a
// revision's time in force from a later return to the same text.
func (s *Snapshot) RevisionNumber() int64 { return s.revisions }

// Observing returns what is observed at this moment.
func (s *Snapshot) Observing() config.Observations { return s.File.Observing(call.Now()) }

// Trusts returns the launches of a server that admins have signed.
func (s *Snapshot) Trusts(server string) []Trust { return s.servers[server].trusts }

// Trusted returns the trust that covers a launch from dir, if any.
func (s *Snapshot) Trusted(server string, shape launch.Shape, dir string) (Trust, bool) {
	if s.vouchesFor(server) {
		return Trust{Shape: shape, Fingerprint: shape.Fingerprint()}, true
	}
	for _, t := range s.Trusts(server) {
		if t.Shape.Fits(shape) && launch.Within(t.Folder, dir) {
			return t, true
		}
	}
	return Trust{}, false
}

// StillTrusted reports whether a trust that covered a call has not been revoked.
func (s *Snapshot) StillTrusted(server, fingerprint string) bool {
	if !s.File.IsMCP(server) {
		return fingerprint == "" // it has no launch
	}
	return s.vouchesFor(server) || slices.ContainsFunc(s.Trusts(server), func(t Trust) bool { return t.Fingerprint == fingerprint })
}

func (s *Snapshot) vouchesFor(server string) bool {
	_, named := s.File.Servers[server]
	return named && s.TrustConfig
}

// Pins returns the digests accepted for each of a server's tools, oldest first.
// The caller must not change them.
func (s *Snapshot) Pins(server string) map[string][]string {
	if s.Locked(server) {
		return s.lock.of(server)
	}
	return s.servers[server].pins
}

// Locked reports whether the server is pinned from writehold.lock, and only from it.
func (s *Snapshot) Locked(server string) bool { return s.lock.of(server) != nil }

// Pinned reports whether that definition of a tool is accepted.
func (s *Snapshot) Pinned(server, tool, digest string) bool {
	if !s.File.IsMCP(server) {
		return digest == "" // its tools have no definitions
	}
	return slices.Contains(s.Pins(server)[tool], digest)
}

// Surveyed reports whether all of a server's tools have been pinned once.
func (s *Snapshot) Surveyed(server string) bool { return s.servers[server].surveyed }

// Follows reports whether the policy accepts a server's definitions as they change.
func (s *Snapshot) Follows(server string) bool {
	return s.File.Servers[server].Pins == config.PinsFollow && !s.Locked(server)
}

// Servers returns the names in the policy and those that only have trust, sorted.
func (s *Snapshot) Servers() []string {
	names := slices.Collect(maps.Keys(s.File.Servers))
	for name, server := range s.servers {
		if len(server.trusts) > 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// TrustedWithoutEntry returns the servers, sorted, that would lose their entry under next and keep their trust.
func (s *Snapshot) TrustedWithoutEntry(next *config.File) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.File.Servers)), func(name string) bool {
		_, stays := next.Servers[name]
		return stays || len(s.Trusts(name)) == 0
	})
}

// Overtaken reports whether a statement has come since s, or tx cannot tell.
func (s *Snapshot) Overtaken(tx *store.Tx) bool {
	epoch, err := tx.Epoch()
	return err != nil || epoch != s.Epoch
}

// Shape returns the shape of a server's launch in the policy or, if given is not nil, as a host gave it.
func (s *Snapshot) Shape(server string, given *config.Launch) launch.Shape {
	if given == nil && !s.File.IsMCP(server) {
		return launch.Shape{} // a site's url is no launch
	}
	return launch.ShapeOf(s.File.Servers[server].Launch, given)
}

// TrustedAnywhere reports whether a server may be used from some folder.
func (s *Snapshot) TrustedAnywhere(server string) bool {
	shape := s.Shape(server, nil)
	return s.TrustConfig || !s.File.IsMCP(server) ||
		slices.ContainsFunc(s.Trusts(server), func(t Trust) bool { return shape.Empty() || t.Shape.Fits(shape) })
}

// PinnedTools returns the names of a server's tools that have an accepted definition, sorted.
func (s *Snapshot) PinnedTools(server string) []string {
	pins := s.Pins(server)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(pins)), func(name string) bool { return name == pin.InstructionsName || len(pins[name]) == 0 })
}

// ToolNames returns, by server, every tool that has ever been pinned: the names that a new one could mimic.
func (s *Snapshot) ToolNames() map[string][]string {
	names := map[string][]string{}
	for _, server := range s.Servers() {
		names[server] = slices.DeleteFunc(slices.Sorted(maps.Keys(s.Pins(server))), func(name string) bool { return name == pin.InstructionsName })
	}
	return names
}

// Untrusted returns the policy's servers whose own launch is not trusted from here.
func (s *Snapshot) Untrusted() []string {
	return slices.DeleteFunc(s.Servers(), func(name string) bool {
		shape := s.Shape(name, nil)
		_, trusted := s.Trusted(name, shape, ".")
		return trusted || shape.Empty()
	})
}

// A Removal is the end of a server's entry in the policy. A rename is one too.
//
// It does not end the server's trust, since a trusted server needs no entry. But
// the entry said who may see and decide its calls, and they keep that audience.
type Removal struct {
	// File is the last policy that had the entry, and Policy compiles it.
	File   *config.File
	Policy func() (*policy.Policy, error)

	since []string // the revisions that have lacked the entry
}

// Removed returns the removal of a server's entry, if that came after revision was
// in force and the entry has not been put back. Otherwise it returns nil.
func (s *Snapshot) Removed(server, revision string) *Removal {
	removal, removed := s.removals[server]
	if _, named := s.File.Server(server); named || !removed || slices.Contains(removal.since, revision) {
		return nil
	}
	return &removal
}

// removalsAfter returns the removals that stand once next is in force as revision.
func (s *Snapshot) removalsAfter(next *config.File, revision string) map[string]Removal {
	all := map[string]Removal{}
	maps.Copy(all, s.removals)
	last := s.File
	compile := sync.OnceValues(func() (*policy.Policy, error) { return policy.Compile(last) })
	for server := range last.Servers {
		all[server] = Removal{File: last, Policy: compile}
	}
	standing := map[string]Removal{}
	for server, removal := range all {
		if _, named := next.Servers[server]; !named {
			removal.since = append(slices.Clip(removal.since), revision)
			standing[server] = removal
		}
	}
	return standing
}
