package audit

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/writehold/writehold/internal/store/statekey"
)

// A Checkpoint is a store's signed word for the root of its tree at one size.
// Its text is a C2SP tlog-checkpoint in a C2SP signed-note.
type Checkpoint struct {
	PublicKey string
	Size      int64
	Root      tlog.Hash
}

func (c Checkpoint) body() string {
	return fmt.Sprintf("%s%s\n%d\n%s\n", originPrefix, c.PublicKey, c.Size, c.Root)
}

type noteSigner struct {
	note.Verifier // for the key's name and id
	sign          func([]byte) []byte
}

func (s noteSigner) Sign(text []byte) ([]byte, error) { return s.sign(text), nil }

// Checkpoint signs t with every secret so far. The caller must know t to follow from the sealed head.
func (t Tree) Checkpoint(key *statekey.Key) string {
	// Nothing here can fail for Ed25519 keys and a text that ends its line.
	var signers []note.Signer
	for _, secret := range key.Generations() {
		verifier, _ := noteVerifier(secret.Public())
		signers = append(signers, noteSigner{verifier, secret.Sign})
	}
	text, _ := note.Sign(&note.Note{Text: Checkpoint{key.Public(), t.Seq, t.Root()}.body()}, signers...)
	return string(text)
}

// openNote returns the body of a note that publicKey has signed.
func openNote(text, publicKey string) (string, error) {
	verifier, err := noteVerifier(publicKey)
	if err != nil {
		return "", err
	}
	opened, err := note.Open([]byte(text), note.VerifierList(verifier))
	if err != nil {
		return "", err
	}
	_, err = base64.StdEncoding.Strict().DecodeString(opened.Sigs[0].Base64)
	return opened.Text, err
}

var errNotCheckpoint = errors.New("it is not a checkpoint as `writehold audit checkpoint` prints one")

// OpenCheckpoint checks that text is signed by publicKey, or if that is empty
// by the key that it names. Witnesses' signatures are passed over.
func OpenCheckpoint(text, publicKey string) (c Checkpoint, err error) {
	lines := strings.SplitN(text, "\n", 4)
	if len(lines) < 4 {
		return c, errNotCheckpoint
	}
	c.PublicKey = strings.TrimPrefix(lines[0], originPrefix)
	c.Size, _ = strconv.ParseInt(lines[1], 10, 64)
	c.Root, _ = tlog.ParseHash(lines[2])
	if _, err := noteVerifier(c.PublicKey); err != nil || c.Size < 1 {
		return c, errNotCheckpoint
	}
	if publicKey != "" && c.PublicKey != publicKey {
		return c, fmt.Errorf("%w: the checkpoint names %s, not %s", ErrOtherStore, c.PublicKey, publicKey)
	}
	if body, err := openNote(text, c.PublicKey); err != nil || body != c.body() {
		return c, errors.New("the checkpoint was altered: the store's key did not sign it")
	}
	return c, nil
}

// ReadCheckpoints returns the checkpoints in a file: notes one after another,
// a webhook's messages one to a line, or an export or archive.
func ReadCheckpoints(file io.Reader, publicKey string) (all []Checkpoint, err error) {
	var text strings.Builder // of the note being read
	signed, number, began := false, 0, 0
	end := func() error {
		if text.Len() == 0 {
			return nil
		}
		c, err := OpenCheckpoint(text.String(), publicKey)
		if err != nil {
			return fmt.Errorf("line %d: %w", began, err)
		}
		all, publicKey, signed = append(all, c), c.PublicKey, false
		text.Reset()
		return nil
	}
	lines := Lines(file)
	for lines.Scan() {
		number++
		line := lines.Bytes()
		isSignature, isJSON := bytes.HasPrefix(line, []byte("— ")), bytes.HasPrefix(line, []byte("{"))
		if signed && !isSignature || isJSON || text.Len() > maxNote {
			if err := end(); err != nil {
				return nil, err
			}
		}
		if text.Len() == 0 {
			began = number
		}
		switch {
		case bytes.HasPrefix(line, []byte(seqPrefix)), bytes.HasPrefix(line, []byte(continuesPrefix)):
		case isJSON:
			text.WriteString(cmp.Or(noteIn(line), "none"))
		case len(line) > 0 || text.Len() > 0:
			fmt.Fprintf(&text, "%s\n", line)
			signed = isSignature
		}
	}
	if err := cmp.Or(lines.Err(), end()); err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, errors.New("it holds no checkpoint; `writehold audit checkpoint` prints one")
	}
	return all, nil
}

// maxNote is far more than a checkpoint with every witness's signature.
const maxNote = 1 << 20

// noteIn returns the checkpoint in an export's last line or a webhook's message.
func noteIn(line []byte) string {
	var message struct {
		Note string `json:"note"`
		Data struct {
			Note string `json:"note"`
		} `json:"data"`
	}
	if json.Unmarshal(line, &message) != nil {
		return ""
	}
	return cmp.Or(message.Note, message.Data.Note)
}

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
	return encode(h)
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
