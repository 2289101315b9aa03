package audit

import (
	"encoding/hex"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/store/statekey"
)

// A signedHead is what a store keeps every few seconds, so that a rewrite can
// be placed between two of them. It needs no tree, and never leaves the store.
type signedHead struct {
	Event     string `json:"event"`
	Time      string `json:"time"`
	Records   int64  `json:"records"`
	Prev      string `json:"prev"` // the hash of the last of them
	PublicKey string `json:"public_key"`
	Signature string `json:"signature"`
}

// Sign returns head with the store's signature, as one line.
func Sign(key *statekey.Key, head Head, now time.Time) []byte {
	h := signedHead{Event: "checkpoint", Time: now.UTC().Format(timeLayout), Records: head.Seq, Prev: head.Hash, PublicKey: key.Public()}
	h.Signature = hex.EncodeToString(key.Sign(h.signedText()))
	line, _ := json.Marshal(h) // ASCII strings and a number
	return line
}

func (h *signedHead) signedText() []byte {
	return fmt.Appendf(nil, "writehold checkpoint v1\n%d\n%s\n%s\n", h.Records, h.Prev, h.Time)
}

// SignedHead checks that a line from Sign signs the log as far as it has been read.
func (v *Verifier) SignedHead(line []byte) error {
	var h signedHead
	err := json.Unmarshal(line, &h, json.RejectUnknownMembers(true))
	if err != nil || h.PublicKey != v.PublicKey || !SignedBy(v.PublicKey, h.signedText(), h.Signature) {
		return &Fault{v.Seq, "is followed by a head that the store's key did not sign"}
	}
	if err := v.Reaches(Head{h.Records, h.Prev}); err != nil {
		return err
	}
	v.Signed = h.Records
	return nil
}
