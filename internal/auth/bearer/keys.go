package bearer

import (
	"context"
	"crypto/rsa"
	"errors"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// keysFresh is how long a key that the issuer has withdrawn may still pass.
	keysFresh = 5 * time.Minute
	// keysKept is how long keys are used while the issuer cannot be reached.
	keysKept = time.Hour
	// fetchPause keeps tokens with made-up key ids from flooding the issuer.
	fetchPause   = 10 * time.Second
	fetchTimeout = 10 * time.Second
	maxKeys      = 100
)

// keys are what an issuer published at one time.
type keys struct {
	list      []jose.JSONWebKey
	fetchedAt time.Time
}

// open returns what one of the keys has signed, or nil. A key or an address in the token's header counts for nothing.
func (k *keys) open(signature *jose.JSONWebSignature) []byte {
	header := signature.Signatures[0].Header
	for _, key := range k.list {
		if header.KeyID != "" && key.KeyID != header.KeyID || key.Algorithm != "" && key.Algorithm != header.Algorithm {
			continue
		}
		if payload, err := signature.Verify(key.Key); err == nil {
			return payload
		}
	}
	return nil
}

// A keyring follows one issuer's keys. It fetches only when a token needs it to.
type keyring struct {
	fetch func(context.Context) ([]byte, error)
	warn  func(error)

	mu       sync.Mutex
	latest   *keys
	triedAt  time.Time
	failing  bool          // the last fetch failed
	fetching chan struct{} // closed when the fetch under way ends; nil if none is
}

// current returns the keys to verify with, or nil if there are none that are
// recent enough. With again set it asks the issuer even if they are fresh.
func (r *keyring) current(ctx context.Context, again bool) (_ *keys, failing bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !again && r.within(keysFresh) {
		return r.latest, r.failing
	}
	if r.fetching == nil && wallClock().Sub(r.triedAt).Abs() >= fetchPause {
		r.fetching = make(chan struct{})
		go r.refresh()
	}
	// An issuer that is known to be down holds up only those whom the old keys do not serve.
	if done := r.fetching; done != nil && (again || !r.failing || !r.within(keysKept)) {
		r.mu.Unlock()
		select {
		case <-done:
		case <-ctx.Done():
		}
		r.mu.Lock()
	}
	if !r.within(keysKept) {
		return nil, true
	}
	return r.latest, r.failing
}

// wallClock has no monotonic reading, since that clock stops while a machine sleeps.
func wallClock() time.Time { return time.Now().Round(0) }

func (r *keyring) within(age time.Duration) bool {
	return r.latest != nil && wallClock().Sub(r.latest.fetchedAt) < age
}

func (r *keyring) refresh() {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	var list []jose.JSONWebKey
	document, err := r.fetch(ctx)
	if err == nil {
		list, err = parseKeys(document)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.triedAt = wallClock()
	if err == nil {
		r.latest = &keys{list, r.triedAt}
	} else if !r.failing {
		r.warn(err)
	}
	close(r.fetching)
	r.fetching, r.failing = nil, err != nil
}

// parseKeys keeps the public signing keys of a JWKS, and passes over any other (RFC 7517, section 5).
func parseKeys(document []byte) (list []jose.JSONWebKey, err error) {
	var set struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if json.Unmarshal(document, &set) != nil || set.Keys == nil || len(set.Keys) > maxKeys {
		return nil, errors.New("what it publishes is not a JWKS of at most 100 keys")
	}
	for _, raw := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) != nil || !key.IsPublic() || key.Use != "" && key.Use != "sig" {
			continue
		}
		if public, isRSA := key.Key.(*rsa.PublicKey); !isRSA || public.N.BitLen() >= 2048 {
			list = append(list, key)
		}
	}
	return list, nil
}
