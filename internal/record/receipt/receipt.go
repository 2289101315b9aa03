// Package receipt makes and checks the evidence of one call, which needs
// nothing but the store's public key.
package receipt

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store/statekey"
)

// A Receipt is one JSON object. Its last member is the store's signatures over
// every byte before that, which is what shows that no record was taken out.
type Receipt struct {
	Format     string    `json:"receipt"`
	CallID     string    `json:"call_id"`
	PublicKey  string    `json:"public_key"`
	LaterKeys  []string  `json:"later_keys,omitempty"` // those of the secrets since the first, which sign too
	IssuedAt   time.Time `json:"issued_at"`
	Checkpoint string    `json:"checkpoint"`
	Records    []Proven  `json:"records"`           // the call's own
	Context    []Proven  `json:"context,omitempty"` // the grants and delegations that it used, and whose the keys were
	View       *View     `json:"view,omitzero"`
}

// A Proven is a record, and the proof that it is in the checkpoint's tree.
type Proven struct {
	Line  string           `json:"line"`
	Proof tlog.RecordProof `json:"proof"`
}

// A View is the payloads that a call's digests stand for, as the very bytes that were digested.
type View struct {
	Salt      string `json:"salt"`
	Arguments string `json:"arguments"`
	Preview   string `json:"preview,omitzero"`
}

const (
	format          = "writehold receipt v1"
	signaturePrefix = ",\n  \"signature\": \""
	ending          = "\"\n}"

	// maxSize leaves room for the largest arguments and preview with every byte escaped.
	maxSize = 16 * wire.MaxMessage
)

// The first line keeps it apart from all else that the store's key signs.
func signedText(body []byte) []byte { return slices.Concat([]byte(format+"\n"), body) }

func (r *Receipt) keys() []string { return append([]string{r.PublicKey}, r.LaterKeys...) }

// sign returns the receipt's file.
func (r *Receipt) sign(key *statekey.Key) ([]byte, error) {
	secrets := key.Generations()
	r.LaterKeys = nil
	for _, secret := range secrets[1:] {
		r.LaterKeys = append(r.LaterKeys, secret.Public())
	}
	text, err := json.Marshal(r, jsontext.WithIndent("  "))
	if err != nil {
		return nil, err
	}
	body := bytes.TrimSuffix([]byte(escape.Block(string(text))), []byte("\n}"))
	var signatures []string
	for _, secret := range secrets {
		signatures = append(signatures, hex.EncodeToString(secret.Sign(signedText(body))))
	}
	return slices.Concat(body, []byte(signaturePrefix+strings.Join(signatures, " ")+ending+"\n")), nil
}

// Begins reports whether a file that opens with start is meant as a receipt.
func Begins(start []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(start, "{ \t\r\n"), []byte(`"receipt"`))
}

var errAltered = errors.New("it was altered: it is not what the store signed, byte for byte (a tool that reformats JSON does that too)")

// split takes a file apart. It passes over nothing but the way in which lines end.
func split(text []byte) (body, signature []byte, ended bool) {
	text = bytes.TrimRight(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), "\n")
	body, signature, _ = bytes.Cut(text, []byte(signaturePrefix))
	signature, ended = bytes.CutSuffix(signature, []byte(ending))
	return body, signature, ended
}

// open returns the receipt in a file, if every key that it names has signed it.
// One of them must be publicKey, unless that is empty.
func open(file io.Reader, publicKey string) (*Receipt, error) {
	text, err := io.ReadAll(io.LimitReader(audit.Text(file), maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxSize {
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxSize>>20)
	}
	body, signature, ended := split(text)
	r := new(Receipt)
	switch err := json.Unmarshal(slices.Concat(body, []byte("}")), r); {
	case err != nil || !ended:
		return nil, errAltered
	case r.Format != format:
		return nil, fmt.Errorf("it is not a %s; a newer writehold may have made it", format)
	case len(r.LaterKeys) > statekey.MaxRotations:
		return nil, errAltered
	}
	keys, signed := r.keys(), signedText(body)
	if !slices.EqualFunc(keys, strings.SplitN(string(signature), " ", len(keys)), func(key, one string) bool { return audit.SignedBy(key, signed, one) }) {
		return nil, errAltered
	}
	if publicKey != "" && !slices.Contains(keys, publicKey) {
		return nil, &audit.OtherKey{Store: r.PublicKey, Expected: publicKey}
	}
	return r, nil
}
