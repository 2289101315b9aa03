package audit

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/writehold/writehold/internal/store/statekey"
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

// KeyRotated is the event of a hand-over from one secret of the store's key to the next.
//
// The first public key goes on naming the store. Every secret so far signs what
// leaves it, so a reader may hold any one's public key, and only that secret can
// deceive them. A file with a hand-over in it must be signed by the key that it names.
const KeyRotated = "key_rotated"

func handOverText(store, next string) []byte {
	return fmt.Appendf(nil, "writehold hand-over v1\n%s\n%s\n", store, next)
}

// HandOver returns the record in which one secret names the next.
func HandOver(store string, from, to statekey.Generation) *Record {
	r := &Record{Event: KeyRotated, PublicKey: to.Public(), HandOver: hex.EncodeToString(from.Sign(handOverText(store, to.Public())))}
	r.Reason = fmt.Sprintf("secret %d of the key is in force", to.Number+1)
	return r
}

// follow checks a hand-over against the key that was in force before it.
func (v *Verifier) follow(line []byte) error {
	from := v.InForce
	if from == "" && v.After == 0 && v.Absent == 0 {
		from = v.PublicKey
	}
	entry, err := ParseEntry(line)
	// Having missed records, it cannot know which key was in force, so it only adds the new key
	// to those that must sign.
	if err != nil || from != "" && !SignedBy(from, handOverText(v.PublicKey, entry.PublicKey), entry.HandOver) {
		return &Fault{entry.Seq, "hands the log over to a key that the one before it did not name"}
	}
	v.InForce = entry.PublicKey
	return nil
}

// countersigned reports whether a checkpoint has the signature of the key in force.
func (v *Verifier) countersigned(checkpoint string) bool {
	if v.InForce == "" {
		return true
	}
	_, err := openNote(checkpoint, v.InForce)
	return err == nil
}

// ClosedBy checks that publicKey, which may be any secret's, signed the last file's
// checkpoint. That covers every record before it, whichever keys signed earlier files.
func (v *Verifier) ClosedBy(publicKey string) error {
	if _, err := openNote(v.closedWith, publicKey); err != nil {
		return &OtherKey{v.PublicKey, publicKey}
	}
	return nil
}
