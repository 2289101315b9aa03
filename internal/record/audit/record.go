// Package audit defines the record's format and verifies it.
//
// A record is one line of JSON that begins with its seq and ends with prev and
// hash. The hash is SHA-256 of the line up to, and not including, `,"hash":`.
// So the bytes are what is protected, and checking them needs no JSON parser.
package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A Record says that one thing happened.
type Record struct {
	// Event is one of the constants below, or the state that a call entered.
	Event     string `json:"event"`
	call.Call `json:",embed"`

	ForCall    string                `json:"for_call,omitzero"`   // the call that a grant's or a staged change's record is about
	Used       int                   `json:"used,omitzero"`       // how often a grant has been used
	Delegate   string                `json:"delegate,omitzero"`   // of a delegation, whose giver is the record's For
	Statement  string                `json:"statement,omitzero"`  // what people signed
	Signatures []signature.Signature `json:"signatures,omitzero"` // over Statement
	Viewer     Viewer                `json:"viewer,omitzero"`
	PublicKey  string                `json:"public_key,omitzero"` // the store's, in its first record and in a hand-over
	HandOver   string                `json:"hand_over,omitzero"`  // the signature of the key before that one

	ApproverKeys map[string]string `json:"approver_keys,omitempty"` // under a revision that takes effect

	// In a company's log, the records about a laptop are filed under its id.
	Machine  string     `json:"machine,omitzero"`
	Reported wire.Value `json:"reported,omitzero"` // one record of its own log
}

// A Viewer is who opened a call, and how that is known.
type Viewer struct {
	Name string `json:"name"`
	Via  string `json:"via"`
}

// The events that are not a call entering a state.
const (
	StoreCreated      = "store_created"
	Read              = "read"          // a request that changes nothing was answered
	Decision          = "decision"      // one person signed; the call may still need others
	Replayed          = "replayed"      // a twin was given this call's rejection or outcome
	Joined            = "joined"        // a twin began to wait for this call
	AnsweredLate      = "answered_late" // an outcome came after its call had been given up on, and changed no state
	RanUnjudged       = "ran_unjudged"  // a requester made this call in the place of an intent that had been judged
	PolicySigned      = "policy_signed"
	PolicyApplied     = "policy_applied"
	KeyRecovered      = "key_recovered"
	PasskeyAdded      = "passkey_added"
	PasskeyRemoved    = "passkey_removed"
	ServerTrusted     = "server_trusted"
	TrustRevoked      = "trust_revoked"
	PinsAccepted      = "pins_accepted"
	PinsRevoked       = "pins_revoked"
	DefinitionChanged = "definition_changed"
	GrantSigned       = "grant_signed" // one person signed; the grant still needs others
	Granted           = "granted"
	GrantUsed         = "grant_used"
	GrantRevoked      = "grant_revoked"
	Delegated         = "delegated" // an approver lets another decide for them, for a time
	DelegationRevoked = "delegation_revoked"
	Staged            = "staged"
	Submitted         = "submitted"       // a staged change became a call
	Labelled          = "labelled"        // a run got a label
	ClearingSigned    = "clearing_signed" // one person signed; clearing the labels still needs others
	LabelsCleared     = "labels_cleared"
	RefusalsCounted   = "refusals_counted" // of a requester whose refusals were too many to record
	DetailsErased     = "details_erased"
	Disclosed         = "disclosed" // a call's payloads went into a receipt
	Archived          = "archived"  // an admin signed for old records to move to a file
	Frozen            = "frozen"
	Unfrozen          = "unfrozen"
	PersonRemoved     = "person_removed" // what somebody had was ended, since the policy no longer has them
	Opened            = "opened"         // somebody was shown a call's arguments, preview or result
	LoginMade         = "login_made"     // a person connected an account at a server
	LoginEnded        = "login_ended"
	LoginLinkMade     = "login_link_made" // a one-time link, with which a person connects accounts
	TokenKeyMade      = "token_key_made"  // the first key for change tokens, or a rotation
	TokenRedeemed     = "token_redeemed"
	TokenReused       = "token_reused" // a second redemption was refused
)

// The events of a fleet: first in a laptop's log, and then in the company's.
const (
	FleetJoined = "fleet_joined"
	FleetOrders = "fleet_orders" // the company's baseline, freezes or key have changed
	FleetLeft   = "fleet_left"

	LaptopJoined  = "laptop_joined"
	LaptopRecord  = "laptop_record"
	LaptopFault   = "laptop_fault" // its log is not the one that it had sent
	LaptopLeft    = "laptop_left"
	LaptopRemoved = "laptop_removed"

	LaptopForgotten = "laptop_forgotten"
)

// An Entry is a Record with its place in the log.
type Entry struct {
	Seq    int64     `json:"seq"`
	Time   time.Time `json:"time"`
	Record `json:",embed"`
	Prev   string `json:"prev"`
	Hash   string `json:"hash"`
}

// ParseEntry reads one line of the log. It does not verify it.
func ParseEntry(line []byte) (*Entry, error) {
	entry := new(Entry)
	return entry, json.Unmarshal(line, entry)
}

// Subject returns server.tool, or as much of it as the record has.
func (e *Entry) Subject() string { return strings.Trim(e.Server+"."+e.Name(), ".") }

// Answer returns what a person said in a decision's record, and nothing for any other.
func (e *Entry) Answer() string {
	if e.Event != Decision {
		return ""
	}
	statement, _ := wire.ParseObject([]byte(e.Statement))
	return statement.Text("verdict")
}

// A Head is the latest record's place and hash.
type Head struct {
	Seq  int64
	Hash string
}

// Genesis is the head of an empty log.
var Genesis = Head{Hash: strings.Repeat("0", hashLength)}

const (
	hashLength = 2 * sha256.Size
	seqPrefix  = `{"seq":`
	prevPrefix = `,"prev":"`
	hashPrefix = `,"hash":"`
	usualLine  = 2 << 10
	timeLayout = "2006-01-02T15:04:05.000000Z"
)

var records = sync.Pool{New: func() any { return new(Record) }}

// Body encodes r. It is apart from Append so that it can run outside the store's one writer.
func (r *Record) Body() []byte {
	// Marshal puts what it is given on the heap, and a Record is over a kilobyte.
	held := records.Get().(*Record)
	defer records.Put(held)
	*held = *r
	// Invalid UTF-8 in a name becomes U+FFFD: it must not keep a call off the record.
	body, err := json.Marshal(held, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		panic(err) // a record holds only strings, times, and JSON that has been parsed
	}
	return body
}

// Append returns the line that puts body after h, and moves h to it.
func (h *Head) Append(body []byte, now time.Time) string {
	h.Seq++
	line := make([]byte, 0, usualLine) // which stays on the stack
	line = strconv.AppendInt(append(line, seqPrefix...), h.Seq, 10)
	line = now.UTC().AppendFormat(append(line, `,"time":"`...), timeLayout)
	line = append(append(line, `",`...), body[1:len(body)-1]...)
	line = append(append(append(line, prevPrefix...), h.Hash...), '"')
	sum := sha256.Sum256(line)
	h.Hash = hex.EncodeToString(sum[:])
	return string(append(append(append(line, hashPrefix...), h.Hash...), `"}`...))
}

// Every record opens with its seq, time and event, and then its call's id if it
// has one. None of these needs escaping, so they can be read without a parser.

// member returns the text of a record's nth member, if it has that name.
func member(line []byte, n int, name string) []byte {
	for range n {
		_, line, _ = bytes.Cut(line, []byte(`,"`))
	}
	rest, named := bytes.CutPrefix(line, []byte(name))
	if !named {
		return nil
	}
	text, _, _ := bytes.Cut(rest, []byte(`"`))
	return text
}

// TimeOf returns when a record was written.
func TimeOf(line []byte) (t time.Time) {
	t.UnmarshalText(member(line, 1, `time":"`)) // it stays zero for what is no record
	return t
}

// EventOf returns a record's event.
func EventOf(line []byte) []byte { return member(line, 2, `event":"`) }

// CallOf returns the id that a record is filed under, or nil.
func CallOf(line []byte) []byte { return member(line, 3, `call_id":"`) }

// SeqOf returns a record's place in the log, or 0.
func SeqOf(line []byte) int64 {
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(line, []byte(seqPrefix)), []byte(","))
	seq, _ := strconv.ParseInt(string(digits), 10, 64)
	return seq
}
