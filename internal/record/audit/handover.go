package audit

import (
	"encoding/hex"
	"fmt"

	"github.com/writehold/writehold/internal/store/statekey"
)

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
	// Having missed records, it cannot know which key was in force, so it only adds the new key to those that must sign.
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
