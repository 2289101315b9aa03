package authority

import (
	"encoding/hex"
	"errors"
	"strings"

	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store/statekey"
)

// A StoreKey is the public half of one secret of a store's key.
type StoreKey struct {
	Number int    `json:"number"` // of the rotations that led to it
	Public string `json:"public"`
}

// KeyInForce returns the newest StoreKey of a key.
func KeyInForce(key *statekey.Key) StoreKey {
	secret := key.InForce()
	return StoreKey{secret.Number, secret.Public()}
}

// An Envelope is a message between a laptop and its company: a line of signatures, and then JSON.
//
// Every secret of the sender's key signs, oldest first. So a reader can check it with
// whichever one they know, and go on to the newest, after which the older ones count no more.
type Envelope string

// The purposes keep either side's messages from passing for the other's, or for anything else that the key signs.
const (
	FromLaptop  = "writehold laptop v1\n"
	FromCompany = "writehold company v1\n"
)

// Enclose signs a message.
func Enclose(key *statekey.Key, purpose string, message []byte) Envelope {
	var signatures []string
	for _, secret := range key.Generations() {
		signatures = append(signatures, hex.EncodeToString(secret.Sign(append([]byte(purpose), message...))))
	}
	return Envelope(strings.Join(signatures, " ") + "\n" + string(message))
}

// Message returns the JSON, whoever has signed it.
func (e Envelope) Message() []byte {
	_, message, _ := strings.Cut(string(e), "\n")
	return []byte(message)
}

// ErrOtherSigner reports a message that lacks the signature of the key that its reader has pinned.
var ErrOtherSigner = errors.New("it is not signed by the pinned key")

// Verify checks that the pinned key has signed, and returns the one to pin from now on. Newest is by the message.
func (e Envelope) Verify(purpose string, pinned, newest StoreKey) (StoreKey, error) {
	line, message, _ := strings.Cut(string(e), "\n")
	signatures, text := strings.SplitN(line, " ", statekey.MaxRotations+2), []byte(purpose+message)
	signedBy := func(k StoreKey) bool {
		return k.Number >= 0 && k.Number < len(signatures) && audit.SignedBy(k.Public, text, signatures[k.Number])
	}
	switch {
	case !signedBy(pinned):
		return pinned, ErrOtherSigner
	case newest.Number > pinned.Number && signedBy(newest):
		return newest, nil
	}
	return pinned, nil
}
