package authority

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/store"
)

// ErrNoPolicy reports a store in which no policy has been applied.
var ErrNoPolicy = errors.New("no policy is in force: a person has to set writehold up first")

// Options say what a process expects of its store.
type Options struct {
	// TrustedFile is the policy file under --trust-config, and otherwise empty.
	TrustedFile string
	// File is where the policy file is, for whoever proposes a change to it. It may be empty.
	File string
	// Anchor, if set, must be the store's first revision.
	Anchor string
	// Exposed says that an agent may read the store's key, as under run. What
	// only that key vouches for then has no effect in this process.
	Exposed bool
	// Warn reports a trusted file that cannot be loaded after the start.
	Warn func(string)
}

// An Authority follows a store's statements.
type Authority struct {
	store   *store.Store // nil in a mirror
	gateway Gateway      // nil except in a mirror
	options Options
	file    *trustedFile // nil in a signed store
	lock    *trustedLock // likewise

	current atomic.Pointer[checked]

	mu     sync.Mutex
	stored *Snapshot // the sum of the statements; under --trust-config the file then overrides its policy

	unrecorded []Freeze // see addAsides
}

// checked is a snapshot, and how many wake-ups there had been when it was last known to be current.
type checked struct {
	*Snapshot
	wakeups uint64
	at      time.Time // by this machine's clock, just before that
}

// Open reads what is in force. Under --trust-config it first puts the file in force.
func Open(s *store.Store, options Options) (*Authority, error) {
	a := &Authority{store: s, options: options}
	a.stored = emptySnapshot(s.Key.Public(), options.Exposed)
	if options.TrustedFile != "" {
		a.file, a.lock = new(trustedFile), new(trustedLock)
		a.file.path, a.lock.path = options.TrustedFile, LockPath(options.TrustedFile)
		if err := errors.Join(a.file.load(), a.lock.load()); err != nil {
			return nil, err
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, err := a.refresh(); err != nil {
		return nil, err
	}
	return a, nil
}

// Current returns what is in force. It reads the store only after a wake-up,
// so whatever must be sure asks Snapshot.Overtaken inside its transaction.
func (a *Authority) Current() (*Snapshot, error) {
	if c := a.current.Load(); c != nil && c.wakeups == a.wakeups() && (a.file == nil || !a.file.changed() && !a.lock.changed()) {
		return a.anchored(c.Snapshot)
	}
	return a.Refresh()
}

// Refresh is Current, having read the store.
func (a *Authority) Refresh() (*Snapshot, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.file != nil {
		if err := a.lock.reload(a.lock.load); err != nil && a.options.Warn != nil {
			a.options.Warn(fmt.Sprintf("keeping the last good pins, because the lock cannot be loaded:\n%v", err))
		}
		if err := a.file.reload(a.file.load); err != nil && a.options.Warn != nil {
			a.options.Warn(fmt.Sprintf("keeping the last good policy, because the file cannot be loaded:\n%v", err))
		}
	}
	s, err := a.refresh()
	if err != nil {
		a.current.Store(nil)
		return nil, err
	}
	return a.anchored(s)
}

// RefreshedAt returns a time by this machine's clock, no older than which is whatever Current returns next.
func (a *Authority) RefreshedAt() time.Time {
	if c := a.current.Load(); c != nil {
		return c.at
	}
	return time.Time{}
}

// FilePath returns Options.File.
func (a *Authority) FilePath() string { return a.options.File }

// Superseded reports whether this process has moved on from s. It reads nothing.
func (a *Authority) Superseded(s *Snapshot) bool {
	c := a.current.Load()
	return c == nil || c.Snapshot != s
}

// ErrOtherStore reports a store that is not the one that the host was set up with.
var ErrOtherStore = errors.New("the state folder is not the one that this host was set up with: a person has to restore it, or set the host up again")

func (a *Authority) anchored(s *Snapshot) (*Snapshot, error) {
	if a.options.Anchor != "" && a.options.Anchor != s.Anchor {
		return nil, ErrOtherStore
	}
	return s, nil
}

func (a *Authority) refresh() (*Snapshot, error) {
	if err := a.adoptFile(); err != nil {
		return nil, err
	}
	if err := a.adoptLock(); err != nil {
		return nil, err
	}
	wakeups, at := a.wakeups(), time.Now()
	notes, err := a.listAsides()
	if err != nil {
		return nil, err
	}
	stored, err := a.catchUp()
	if err != nil {
		return nil, err
	}
	next := *stored
	if a.file != nil {
		next.Revision, next.File, next.Policy = a.file.revision, a.file.policy.File, a.file.policy
		next.lock = a.lock.pins
	}
	s := &next
	a.addAsides(s, notes)
	if c := a.current.Load(); c != nil && c.Revision == s.Revision && c.Policy.Baseline == s.Fleet().Baseline() {
		s.Policy = c.Policy
		if c.Epoch == s.Epoch && c.lock == s.lock && c.SameFreezesAside(s) {
			s = c.Snapshot
		}
	}
	if s.Policy == nil {
		s.Policy, err = policy.CompileUnder(s.File, s.Fleet().Baseline())
		if err != nil {
			return nil, err
		}
	}
	a.current.Store(&checked{s, wakeups, at})
	return s, nil
}

// catchUp checks and applies the statements that this process has not seen.
func (a *Authority) catchUp() (*Snapshot, error) {
	if a.gateway != nil {
		return a.catchUpWithGateway()
	}
	epoch, err := a.store.Epoch()
	if err != nil {
		return nil, err
	}
	if epoch < a.stored.Epoch {
		return nil, errors.New("the store was put back to an earlier state while writehold ran")
	}
	for a.stored.Epoch < epoch {
		next, err := a.stored.next(a.store.Reader)
		if err != nil {
			return nil, fmt.Errorf("statement %d of the store has no force, so nothing after it can be trusted: %w", a.stored.Epoch+1, err)
		}
		a.stored = next
	}
	return a.stored, nil
}

// next returns the snapshot that follows from the next stored statement.
func (s *Snapshot) next(r store.Reader) (*Snapshot, error) {
	text, err := r.Statement(s.Epoch + 1)
	if err != nil {
		return nil, err
	}
	return s.afterText(text)
}

func (s *Snapshot) afterText(text []byte) (*Snapshot, error) {
	var e entry
	if err := json.Unmarshal(text, &e); err != nil {
		return nil, err
	}
	return s.after(&e)
}

// RequireKind refuses to run a gateway, or to apply, against the other kind of store.
func (s *Snapshot) RequireKind(trustConfig bool) error {
	if s.Anchor != "" && s.TrustConfig != trustConfig {
		return kindError(s.TrustConfig)
	}
	return nil
}
