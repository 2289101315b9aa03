// Package statekey holds the secrets of a store and all that derives from them.
//
// They are kept outside the database, so that a copy of the database reveals
// no payload, and whoever can only write to it cannot forge a record.
//
// A key begins as one secret, and each rotation adds one. Whatever has to stay
// equal for the store's life derives from the first. Whatever protects new
// data derives from the one in force.
package statekey

import (
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/chacha20poly1305"
)

// Size is the length of a secret in bytes.
const Size = 32

// A Key seals payloads, salts digests and signs the record.
type Key struct {
	source Source
	first  *secret

	mu      sync.Mutex // held to change the two below
	secrets atomic.Pointer[[]*secret]
	inForce atomic.Int64 // an index into secrets
}

// A secret is kept only as what derives from it.
type secret struct {
	aead    cipher.AEAD
	signing ed25519.PrivateKey
	public  string
	macs    sync.Pool // of hash.Hash
}

// New derives a Key from one secret.
func New(bytes []byte) (*Key, error) {
	s, err := derive(bytes)
	if err != nil {
		return nil, err
	}
	return newKey(Source{}, []*secret{s}), nil
}

// Prepare has Ed25519 work out its tables now, which would otherwise delay the first Key by a millisecond.
func Prepare() { ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) }

func newKey(source Source, secrets []*secret) *Key {
	k := &Key{source: source, first: secrets[0]}
	k.secrets.Store(&secrets)
	return k
}

func derive(bytes []byte) (*secret, error) {
	if len(bytes) != Size {
		return nil, fmt.Errorf("it has %d bytes, not %d", len(bytes), Size)
	}
	derived, err := hkdf.Key(sha256.New, bytes, nil, "writehold state key v1", 3*Size)
	if err != nil {
		return nil, err
	}
	aead, err := chacha20poly1305.NewX(derived[:Size])
	if err != nil {
		return nil, err
	}
	s := &secret{aead: aead, signing: ed25519.NewKeyFromSeed(derived[Size : 2*Size])}
	s.public = hex.EncodeToString(s.signing.Public().(ed25519.PublicKey))
	s.macs.New = func() any { return hmac.New(sha256.New, derived[2*Size:]) }
	return s, nil
}

// Format keeps the key out of anything that is printed.
func (k *Key) Format(f fmt.State, _ rune) { fmt.Fprint(f, "[state key]") }

func (k *Key) current() *secret {
	i := k.inForce.Load() // first, since secrets grows before this does
	return (*k.secrets.Load())[i]
}

// Seal encrypts plain so that it opens only under the same label.
func (k *Key) Seal(label string, plain []byte) []byte {
	aead := k.current().aead
	nonce := make([]byte, aead.NonceSize(), aead.NonceSize()+len(plain)+aead.Overhead())
	rand.Read(nonce)
	return aead.Seal(nonce, nonce, plain, []byte(label))
}

// ErrSealBroken reports sealed data that was altered, moved, or made with another key.
var ErrSealBroken = errors.New("it does not open under this store's key")

// Open reverses Seal, whichever secret was in force then.
func (k *Key) Open(label string, sealed []byte) ([]byte, error) {
	known := *k.secrets.Load()
	plain, err := open(known, label, sealed)
	if err != nil { // another process may have rotated the key a moment ago
		return open(k.reread()[len(known):], label, sealed)
	}
	return plain, nil
}

func open(secrets []*secret, label string, sealed []byte) ([]byte, error) {
	for _, s := range slices.Backward(secrets) {
		if n := s.aead.NonceSize(); len(sealed) >= n {
			if plain, err := s.aead.Open(nil, sealed[:n], sealed[n:], []byte(label)); err == nil {
				return plain, nil
			}
		}
	}
	return nil, ErrSealBroken
}

// Tag returns a keyed digest of the parts, as 32 hex digits. Equal parts give
// equal tags for the store's life, but without the key nobody can test a guess at them.
func (k *Key) Tag(purpose string, parts ...[]byte) string { return k.first.tag(purpose, parts...) }

// Stamp is Tag under the secret in force. It is for proof that writehold made
// something, such as a cookie, which must not outlast a rotation.
func (k *Key) Stamp(purpose string, parts ...[]byte) string {
	return k.current().tag(purpose, parts...)
}

func (s *secret) tag(purpose string, parts ...[]byte) string {
	mac := s.macs.Get().(hash.Hash)
	defer s.macs.Put(mac)
	mac.Reset()
	scratch := append(make([]byte, 0, 64), purpose...)
	for _, part := range parts {
		mac.Write(binary.BigEndian.AppendUint64(scratch, uint64(len(part))))
		mac.Write(part)
	}
	return hex.EncodeToString(mac.Sum(scratch[:0])[:16])
}

// Salt returns the salt of one call's digests. Disclosing it lets someone check
// that call's payloads against the record, and no other's.
func (k *Key) Salt(callID string) string { return k.Tag("salt", []byte(callID)) }

// Digest returns hex(SHA-256(salt, payload)) for one call.
func (k *Key) Digest(callID string, payload []byte) string {
	return Disclosed(k.Salt(callID)).Digest(callID, payload)
}

// Sign signs with the first secret. What leaves the store needs the signatures of all its Generations.
func (k *Key) Sign(text []byte) []byte { return ed25519.Sign(k.first.signing, text) }

// Public returns the key that verifies what Sign signs, in hex. It names the store for life.
func (k *Key) Public() string { return k.first.public }
