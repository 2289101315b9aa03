package authority

import (
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// Trust lets a launch start within a folder tree, and pins the definitions that it offered.
func (a *Authority) Trust(signer signature.Signer, server string, shape launch.Shape, folder string, definitions []*pin.Definition) error {
	st := statement{Event: audit.ServerTrusted, Server: server, Fingerprint: shape.Fingerprint(), Folder: folder, Pins: pinsOf(definitions), Surveyed: true}
	return a.append(func(s *Snapshot) (*entry, error) {
		e, err := signed(s.positioned(st), signer)
		e.Shape = &shape
		return e, err
	}, definitions)
}

// RevokeTrust takes back one launch of a server, or with no fingerprint all of them.
func (a *Authority) RevokeTrust(signer signature.Signer, server, fingerprint string) error {
	return a.appendSigned(statement{Event: audit.TrustRevoked, Server: server, Fingerprint: fingerprint}, signer, nil)
}

// Accept pins definitions beside those accepted before.
func (a *Authority) Accept(signer signature.Signer, server string, definitions []*pin.Definition) error {
	if err := a.refuseLocked(server); err != nil {
		return err
	}
	return a.appendSigned(statement{Event: audit.PinsAccepted, Server: server, Pins: pinsOf(definitions)}, signer, definitions)
}

// RevokePins takes back every accepted definition of the named tools.
func (a *Authority) RevokePins(signer signature.Signer, server string, tools []string) error {
	if err := a.refuseLocked(server); err != nil {
		return err
	}
	st := statement{Event: audit.PinsRevoked, Server: server}
	for _, name := range tools {
		st.Pins = append(st.Pins, Pin{Name: name})
	}
	return a.appendSigned(st, signer, nil)
}

// PinByPolicy pins those of the offered definitions that need no signature:
// under `pins: follow` all of them, and under --trust-config what is seen for
// the first time. Complete says that they are all of the server's tools.
func (a *Authority) PinByPolicy(current *Snapshot, server string, offered []*pin.Definition, complete bool) error {
	if !current.TrustConfig && !current.Follows(server) || current.Locked(server) {
		return nil
	}
	due := func(s *Snapshot) []*pin.Definition {
		return slices.DeleteFunc(slices.Clone(offered), func(d *pin.Definition) bool {
			_, seen := s.Pins(server)[d.Name]
			firstSight := !seen && (d.Name == pin.InstructionsName || !s.Surveyed(server))
			return s.Pinned(server, d.Name, d.Digest) || !firstSight && !current.Follows(server)
		})
	}
	endsSurvey := func(s *Snapshot) bool { return complete && len(offered) > 0 && !s.Surveyed(server) }
	if len(due(current)) == 0 && !endsSurvey(current) {
		return nil
	}
	return a.append(func(s *Snapshot) (*entry, error) {
		if len(due(s)) == 0 && !endsSurvey(s) {
			return nil, nil // another process was quicker
		}
		st := statement{Event: audit.PinsAccepted, Server: server, Pins: pinsOf(due(s)), Surveyed: endsSurvey(s)}
		return s.unsigned(st), nil
	}, due(current))
}

func pinsOf(definitions []*pin.Definition) (pins []Pin) {
	for _, d := range definitions {
		pins = append(pins, Pin{d.Name, d.Digest})
	}
	return pins
}

// unsigned returns the entry of a statement that needs no signature, as the next after s.
func (s *Snapshot) unsigned(st statement) *entry { return &entry{Statement: s.positioned(st).text()} }

func signed(st statement, signer signature.Signer) (*entry, error) {
	text := st.text()
	s, err := signer.Sign(text)
	return &entry{Statement: text, Signatures: []signature.Signature{s}}, err
}

func (a *Authority) appendSigned(st statement, signer signature.Signer, definitions []*pin.Definition) error {
	return a.append(func(s *Snapshot) (*entry, error) { return signed(s.positioned(st), signer) }, definitions)
}

// append stores and records the entry that draft makes for the latest snapshot,
// if it has force. A nil entry means that there is nothing to do.
func (a *Authority) append(draft func(*Snapshot) (*entry, error), definitions []*pin.Definition) error {
	latest := func() (*Snapshot, error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.catchUp()
	}
	return a.appendAfter(latest, draft, definitions)
}

// ErrOvertaken reports a statement whose place has been taken, so that it has to be signed again.
var ErrOvertaken = errors.New("another statement came first")

func (a *Authority) appendAfter(latest func() (*Snapshot, error), draft func(*Snapshot) (*entry, error), definitions []*pin.Definition) error {
	for {
		s, err := latest()
		if err != nil {
			return err
		}
		e, err := draft(s)
		if err != nil || e == nil {
			return err
		}
		if _, err := s.after(e); err != nil {
			return err
		}
		if a.gateway != nil {
			err = a.gateway.Append(Addition{s.Epoch + 1, e, definitions, e.secrets})
		} else {
			err = a.store.Update(func(tx *store.Tx) error { return write(tx, s.Epoch+1, e, definitions) })
		}
		if !errors.Is(err, ErrOvertaken) {
			return err
		}
	}
}

func write(tx *store.Tx, epoch int64, e *entry, definitions []*pin.Definition) error {
	if latest, _ := tx.Epoch(); latest != epoch-1 {
		return ErrOvertaken
	}
	st, parseErr := e.parse()
	text, err := json.Marshal(e)
	if err := errors.Join(parseErr, err); err != nil {
		return err
	}
	for _, d := range definitions {
		if err := tx.PutDefinition(d.Digest, d.Raw); err != nil {
			return err
		}
	}
	for name, value := range e.secrets {
		if err := tx.SetSecret(name, value); err != nil {
			return err
		}
	}
	return errors.Join(tx.AppendStatement(text), tx.Record(e.record(st)))
}

// secretsChanged is the event of storing or removing secrets. It names them, and no more.
const secretsChanged = "secrets_changed"

// ChangeSecrets stores each value under its name, and removes those whose value
// is empty. A secret decides whose account a server uses, so an admin signs;
// under --trust-config signer is nil.
func (a *Authority) ChangeSecrets(signer *signature.Signer, values map[string]string) error {
	st := statement{Event: secretsChanged}
	st.Stored, st.Removed = secretNames(values)
	return a.append(func(s *Snapshot) (e *entry, err error) {
		e = s.unsigned(st)
		if signer != nil {
			e, err = signed(s.positioned(st), *signer)
		}
		e.secrets = values
		return e, err
	}, nil)
}

func secretNames(values map[string]string) (stored, removed []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name] == "" {
			removed = append(removed, name)
		} else {
			stored = append(stored, name)
		}
	}
	return stored, removed
}
