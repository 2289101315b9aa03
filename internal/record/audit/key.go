package audit

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// ErrOtherStore reports evidence that belongs to another key than the expected one.
var ErrOtherStore = errors.New("it is not signed by the expected key")

// An OtherKey is evidence that is sound by itself, and lacks the signature that its reader expects.
type OtherKey struct{ Store, Expected string }

func (e *OtherKey) Error() string {
	return fmt.Sprintf("%v: it names %s, and has no signature of %s", ErrOtherStore, e.Store, e.Expected)
}

func (e *OtherKey) Unwrap() error { return ErrOtherStore }

// SignedBy reports whether signature is publicKey's over text. Both are in lower-case hex.
func SignedBy(publicKey string, text []byte, signature string) bool {
	key, _ := hex.DecodeString(publicKey)
	raw, _ := hex.DecodeString(signature)
	return len(key) == ed25519.PublicKeySize && hex.EncodeToString(raw) == signature && ed25519.Verify(key, text, raw)
}

// originPrefix and the store's public key name its log in a checkpoint.
const originPrefix = "writehold/"

// NoteKey returns a store's public key as the tools for signed notes take it.
func NoteKey(publicKey string) (string, error) {
	key, err := hex.DecodeString(publicKey)
	if err != nil {
		return "", err
	}
	return note.NewEd25519VerifierKey(originPrefix+publicKey, key)
}

// ParseKey reads a store's public key in hex, or as NoteKey writes it.
func ParseKey(text string) (string, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if _, err := note.NewVerifier(text); err == nil {
		typed, _ := base64.StdEncoding.DecodeString(strings.SplitN(text, "+", 3)[2])
		return hex.EncodeToString(typed[1:]), nil
	}
	if key, err := hex.DecodeString(text); err == nil && len(key) == ed25519.PublicKeySize {
		return hex.EncodeToString(key), nil
	}
	return "", errors.New("a store's public key is 64 hex digits, as `writehold status` prints it")
}

func noteVerifier(publicKey string) (note.Verifier, error) {
	key, err := NoteKey(publicKey)
	if err != nil {
		return nil, err
	}
	return note.NewVerifier(key)
}
