package authority

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/record/audit"
)

// A Gateway is the statements of a store that this process cannot open.
type Gateway interface {
	Since(epoch int64) (Page, error) // is Authority.Since there
	Append(Addition) error           // is Authority.Append there
}

// A Page is some of a store's statements, in order.
type Page struct {
	Store   string   `json:"store"`
	Epoch   int64    `json:"epoch"` // how many the store has
	Entries []string `json:"entries"`
}

// An Addition is a statement that an admin has signed on another machine, with what its digests and names stand for.
type Addition struct {
	Epoch       int64             `json:"epoch"` // that it begins
	Entry       *entry            `json:"entry"`
	Definitions []*pin.Definition `json:"definitions,omitempty"`
	Secrets     map[string]string `json:"secrets,omitempty"`
}

// Mirror follows a gateway's statements. It checks each as any process does, so what a signer is shown as
// in force is not the gateway's word, and whatever they sign is drawn up here. It cannot Put a policy.
func Mirror(gateway Gateway, options Options) (*Authority, error) {
	a := &Authority{gateway: gateway, options: options, stored: emptySnapshot("", false)}
	_, err := a.Refresh()
	return a, err
}

// wakeups never moves in a mirror, which asks again only when it is refreshed.
func (a *Authority) wakeups() uint64 {
	if a.gateway != nil {
		return 0
	}
	return a.store.Wakeups()
}

func (a *Authority) catchUpWithGateway() (*Snapshot, error) {
	for {
		page, err := a.gateway.Since(a.stored.Epoch)
		if err != nil {
			return nil, err
		}
		if a.stored.Epoch == 0 {
			a.stored = emptySnapshot(page.Store, false)
		}
		for _, text := range page.Entries {
			next, err := a.stored.afterText([]byte(text))
			if err != nil {
				return nil, fmt.Errorf("statement %d of the gateway has no force: %w", a.stored.Epoch+1, err)
			}
			a.stored = next
		}
		if a.stored.Epoch == page.Epoch {
			return a.stored, nil
		}
		if len(page.Entries) == 0 {
			return nil, errors.New("the gateway's store was put back to an earlier state meanwhile")
		}
	}
}

// pageBytes is the size at which a Page ends.
const pageBytes = 8 << 20

// Since returns the first of the statements after an epoch.
func (a *Authority) Since(epoch int64) (page Page, err error) {
	page.Store = a.store.Key.Public()
	page.Epoch, err = a.store.Epoch()
	for size := 0; err == nil && epoch < page.Epoch && size < pageBytes; epoch++ {
		var text []byte
		text, err = a.store.Statement(epoch + 1)
		page.Entries, size = append(page.Entries, string(text)), size+len(text)
	}
	return page, err
}

// fromMirrors are the events that a mirror may add. The others need no signature, or rest on something else.
var fromMirrors = []string{
	audit.ServerTrusted, audit.TrustRevoked, audit.PinsAccepted, audit.PinsRevoked, audit.Unfrozen, secretsChanged,
}

// asOfMirror returns s with only the fields that those events have, since another could change what it means.
func (s statement) asOfMirror() statement {
	return statement{
		Event: s.Event, Store: s.Store, Position: s.Position, Under: s.Under, Restore: s.Restore,
		Server: s.Server, Fingerprint: s.Fingerprint, Folder: s.Folder, Pins: s.Pins, Surveyed: s.Surveyed,
		Freezes: s.Freezes, Stored: s.Stored, Removed: s.Removed,
	}
}

// Append stores what a mirror has drawn up, if an admin has signed it for this very place.
func (a *Authority) Append(added Addition) error {
	if added.Entry == nil || len(added.Entry.Signatures) != 1 {
		return errors.New("that is not a statement with one signature")
	}
	e := &entry{Statement: added.Entry.Statement, Signatures: added.Entry.Signatures, Shape: added.Entry.Shape}
	e.secrets = added.Secrets
	st, err := e.parse()
	stored, removed := secretNames(added.Secrets)
	switch {
	case err != nil, !slices.Contains(fromMirrors, st.Event), st.asOfMirror().text() != e.Statement:
		return errors.New("this gateway takes no such statement from another machine")
	case !slices.Equal(stored, st.Stored), !slices.Equal(removed, st.Removed):
		return errors.New("the secrets are not those that were signed")
	case st.Event != secretsChanged && len(e.secrets) > 0:
		return errors.New("only a change of secrets carries any")
	case st.Event == audit.PinsAccepted, st.Event == audit.PinsRevoked:
		err = a.refuseLocked(st.Server)
	}
	if err := cmp.Or(err, checkDefinitions(st.Pins, added.Definitions)); err != nil {
		return err
	}
	return a.append(func(s *Snapshot) (*entry, error) {
		if s.Epoch+1 != added.Epoch {
			return nil, ErrOvertaken
		}
		return e, s.checkAdmin(e)
	}, added.Definitions)
}
