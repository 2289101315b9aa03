package statekey

import (
	"crypto/sha256"
	"encoding/hex"
)

// A Digester makes the digests of a call's payloads. A Key is one for every call.
type Digester interface {
	Digest(callID string, payload []byte) string
}

// A Disclosed salt makes the digests of its one call, without the key.
type Disclosed string

// Sound reports whether it has a salt's length. With any other, the start of a payload could pass for salt.
func (salt Disclosed) Sound() bool { return len(salt) == 32 }

// Digest returns hex(SHA-256(salt, payload)).
func (salt Disclosed) Digest(_ string, payload []byte) string {
	var sum [sha256.Size]byte
	h := sha256.New()
	h.Write([]byte(salt))
	h.Write(payload)
	return hex.EncodeToString(h.Sum(sum[:0]))
}
