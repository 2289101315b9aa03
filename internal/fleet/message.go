package fleet

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/store/statekey"
)

// The paths at the company's gateway. Both take a request in an authority.Envelope, and give an Answer in one.
const (
	JoinPath = "/fleet/v1/join" // also needs a bearer token
	SyncPath = "/fleet/v1/sync"
)

// Sizes are in bytes.
const (
	maxMessage = 4 << 20
	maxBatch   = 1 << 20 // of records, past which no more are added
	maxRecord  = 1 << 20
	maxReport  = 256 << 10
	maxText    = 500

	batchRecords = 500
)

// A request is what a laptop says. Without a Turn it only asks, and changes nothing.
type request struct {
	Store string             `json:"store"` // the first public key of the laptop's store
	Key   authority.StoreKey `json:"key"`   // its newest
	Nonce string             `json:"nonce"`

	// Seen is the Epoch of an earlier answer. The gateway holds the request for a while, unless that has moved.
	Seen int64 `json:"seen,omitzero"`

	// Turn is from the last answer, and is good once. So a request that is repeated, by anybody, counts once.
	Turn    string       `json:"turn,omitzero"`
	After   Head         `json:"after,omitzero"` // where its log stood before Records
	Records []wire.Value `json:"records,omitempty"`
	Fault   string       `json:"fault,omitzero"` // why its log cannot be read
	Report  wire.Value   `json:"report,omitzero"`
	Machine string       `json:"machine,omitzero"` // when it joins
	Word    `json:",embed"`

	more bool // its log goes on after Records
}

// A Word is what a laptop says of its membership.
type Word struct {
	Baseline string `json:"applies,omitzero"`
	Problem  string `json:"problem,omitzero"`
	Left     bool   `json:"left,omitzero"`
}

// A Head is a record's place in a laptop's log, and its hash.
type Head struct {
	Seq  int64  `json:"seq"`
	Hash string `json:"hash"`
}

// An Answer is the company's orders, and what it has of the laptop. The laptop keeps no count of its own,
// so after a lost answer, or a restore on either side, it goes on from where the company really is.
type Answer struct {
	authority.Orders `json:",embed"`

	Nonce  string `json:"nonce"` // the request's, so that no earlier answer passes for this one
	Epoch  int64  `json:"epoch"`
	Person string `json:"person"`
	// Removed refuses the laptop, which is told nothing that follows. It obeys the orders all the same.
	Removed bool `json:"removed,omitzero"`

	Turn      string `json:"turn"`
	Has       Head   `json:"has"`
	Heard     Word   `json:"heard"`
	Fault     string `json:"fault,omitzero"`
	ReportDue bool   `json:"report_due,omitzero"`
}

// idOf returns the id of the laptop whose store has that first public key.
func idOf(store string) string {
	sum := sha256.Sum256([]byte(store))
	return hex.EncodeToString(sum[:10])
}

func encode(message any) []byte {
	// Its raw parts have been checked, and must keep the bytes that their hashes cover.
	text, _ := json.Marshal(message, jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
	return text
}

func enclose(key *statekey.Key, purpose string, message any) []byte {
	return []byte(authority.Enclose(key, purpose, encode(message)))
}
