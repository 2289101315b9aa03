// Package remote lets people decide on a gateway's calls, and administer it, from another machine.
//
// There is no session and no token. Each request carries a signature by the
// approver's key that is good once, and a decision is the same signed statement
// as any other, which the approver's own machine draws up.
package remote

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/approval"
)

// Prefix begins every path of the API.
const Prefix = "/api/v1/"

// A proof is the Authorization of one request.
type proof struct {
	Key       string `json:"key"`
	Time      int64  `json:"time"`
	Nonce     string `json:"nonce"`
	Signature string `json:"signature"`
}

const scheme = "Writehold-Key"

// statement is not JSON, so it can never pass for a decision. It names the
// host, so one gateway cannot pass a request on to another.
func (p proof) statement(method, host, path string, body []byte) string {
	return fmt.Sprintf("writehold request v1\n%s\n%s\n%s\n%x\n%d\n%s", method, hostName(host), path, sha256.Sum256(body), p.Time, p.Nonce)
}

func hostName(host string) string { return strings.TrimSuffix(strings.ToLower(host), ":443") }

func parseProof(header string) (p proof, ok bool) {
	encoded, ok := strings.CutPrefix(header, scheme+" ")
	text, err := base64.RawURLEncoding.DecodeString(encoded)
	return p, ok && err == nil && json.Unmarshal(text, &p) == nil
}

// Shown is a call as a gateway shows it to one approver.
type Shown struct {
	View     *approval.View `json:"view"`
	Payload  []byte         `json:"payload,omitzero"` // base64, as the digests cover the very bytes; nil once erased
	Salt     string         `json:"salt"`
	Store    string         `json:"store"`
	Approver string         `json:"approver"`      // whose key asked
	Seat     approval.Seat  `json:"seat,omitzero"` // for whom they would answer
}

type decision struct {
	Statement string `json:"statement"`
	Signature string `json:"signature"`
	// UntoldOfSend says that the signer was shown nobody's request to send the call.
	UntoldOfSend bool `json:"untold_of_send,omitzero"`
}

// An Outcome is a call after a decision.
type Outcome struct {
	Call  approval.Summary `json:"call"`
	Needs []approval.Need  `json:"needs,omitempty"`
	Send  bool             `json:"send,omitzero"`
}

type failure struct {
	Error string `json:"error"`
}

// lenient lets through what a server once answered, as the store does.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
