package authority

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/record/audit"
)

const (
	lockVersion = 1
	maxLockSize = 256 << 20
)

// A Lock is writehold.lock: by server, the definitions that are pinned under --trust-config.
type Lock map[string][]*pin.Definition

type lockText struct {
	Version int                         `json:"lock_version"`
	Servers map[string][]jsontext.Value `json:"servers"`
}

// LockPath returns where the lock of a policy file lies.
func LockPath(policyFile string) string {
	return filepath.Join(filepath.Dir(policyFile), "writehold.lock")
}

// ReadLock reads a lock. A missing file is a lock that names no server.
func ReadLock(path string) (Lock, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Lock{}, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxLockSize:
		return nil, fmt.Errorf("%s is not a plain file of at most %d MiB", path, maxLockSize>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	lock, err := parseLock(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; restore it, or delete it and run `writehold pins lock`", path, err)
	}
	return lock, nil
}

func parseLock(data []byte) (Lock, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	var text lockText
	err = json.Unmarshal(data, &text, json.RejectUnknownMembers(true))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, fmt.Errorf("line %d is not JSON (%w)", 1+bytes.Count(data[:syntax.ByteOffset], []byte("\n")), syntax.Err)
	}
	if err != nil || text.Version != lockVersion {
		return nil, fmt.Errorf("it is not a lock of version %d", lockVersion)
	}
	lock := Lock{}
	for server, listed := range text.Servers {
		lock[server] = make([]*pin.Definition, len(listed))
		for i, raw := range listed {
			err = raw.Compact()
			if err == nil {
				lock[server][i], err = pin.Restore(wire.Value(raw))
			}
			if err != nil {
				return nil, fmt.Errorf("definition %d of %s: %w", i+1, server, err)
			}
		}
	}
	return lock, nil
}

// Text returns the file: sorted, a value to a line, and with hidden characters
// escaped, so that a reviewer of its diff sees all that a model would.
func (l Lock) Text() ([]byte, error) {
	text := lockText{lockVersion, map[string][]jsontext.Value{}}
	for server, definitions := range l {
		text.Servers[server] = nil
		for _, d := range slices.SortedStableFunc(slices.Values(definitions), func(a, b *pin.Definition) int { return strings.Compare(a.Name, b.Name) }) {
			raw := jsontext.Value(bytes.Clone(d.Raw))
			if err := raw.Format(jsontext.ReorderRawObjects(true)); err != nil {
				return nil, err
			}
			text.Servers[server] = append(text.Servers[server], raw)
		}
	}
	data, err := json.Marshal(text, json.Deterministic(true), jsontext.WithIndent("  "))
	return []byte(escape.Block(string(data)) + "\n"), err
}

// lockedPins are a lock's digests, by server and tool.
type lockedPins map[string]map[string][]string

func (l *lockedPins) of(server string) map[string][]string {
	if l == nil {
		return nil
	}
	return (*l)[server]
}

// A trustedLock is the lock under --trust-config.
type trustedLock struct {
	watched

	// The last good lock, under Authority.mu.
	pins      *lockedPins
	unadopted Lock // what is not yet on the record
}

func (f *trustedLock) load() error {
	f.note()
	lock, err := ReadLock(f.path)
	if err != nil {
		return err
	}
	f.pins, f.unadopted = &lockedPins{}, lock
	for server, definitions := range lock {
		(*f.pins)[server] = withPins(nil, pinsOf(definitions))
	}
	return nil
}

// adoptLock stores and records the lock's definitions, once, as adoptFile does the policy.
func (a *Authority) adoptLock() error {
	if a.lock == nil {
		return nil
	}
	for _, server := range slices.Sorted(maps.Keys(a.lock.unadopted)) {
		definitions := a.lock.unadopted[server]
		err := a.appendAfter(a.catchUp, func(s *Snapshot) (*entry, error) {
			if s.Surveyed(server) && maps.EqualFunc(s.Pins(server), a.lock.pins.of(server), slices.Equal) {
				return nil, nil
			}
			st := statement{Event: audit.PinsAccepted, Server: server, Pins: pinsOf(definitions), Surveyed: true, Locked: true}
			return s.unsigned(st), nil
		}, definitions)
		if err != nil {
			return err
		}
		delete(a.lock.unadopted, server)
	}
	return nil
}

// refuseLocked keeps anybody from signing a change that the lock would overrule.
func (a *Authority) refuseLocked(server string) error {
	s, err := a.Current()
	if err == nil && s.Locked(server) {
		return fmt.Errorf("%s is pinned from %s alone; change that with `writehold pins lock`", server, a.lock.path)
	}
	return err
}
