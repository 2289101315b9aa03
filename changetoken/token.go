// Package changetoken lets an MCP server accept only the writes that a
// writehold gateway has allowed.
//
// The gateway sends each such call with a change token: a JWT that is valid for
// seconds, for one tool of one server, with exactly those arguments, once. A
// [Verifier] checks and redeems tokens, and a [Guard] puts one in front of a
// server's tools. For a server on the official Go SDK, see package mcpsdk.
//
// Whatever cannot be checked is refused. The format is described in
// docs/reference/change-tokens.md, and testdata/vectors.json has cases for other languages.
package changetoken

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// Where a token travels.
const (
	Header  = "Writehold-Change-Token"     // of an HTTP request
	MetaKey = "dev.writehold/change-token" // in the _meta of a request on any other transport
)

// Type is the typ of a token's header, which sets it apart from other JWTs.
const Type = "writehold-change+jwt"

// MaxLifetime is the longest that a token may claim to be valid for.
const MaxLifetime = 2 * time.Minute

const (
	algorithm = "EdDSA"
	maxLength = 16 << 10
)

// Claims are what the gateway vouches for.
type Claims struct {
	Issuer    string `json:"iss"`
	Audience  string `json:"aud"`
	IssuedAt  int64  `json:"iat"` // in seconds since 1970
	ExpiresAt int64  `json:"exp"`
	// ID is what may be redeemed once. A call whose server asks for more input
	// takes several requests, each with a token and an ID of its own.
	ID string `json:"jti"`

	CallID    string   `json:"call_id"` // for `writehold trace`; store it with what the call writes
	Tool      string   `json:"tool"`
	Arguments string   `json:"arguments_sha256"` // see Digest
	Agent     string   `json:"agent"`
	For       string   `json:"sub"`       // the person for whom the agent acts
	Approvers []string `json:"approvers"` // empty if a rule allowed the call
}

type header struct {
	Algorithm string `json:"alg"`
	Type      string `json:"typ"`
	KeyID     string `json:"kid"`
}

var encoding = base64.RawURLEncoding

// Digest returns the SHA-256 of a call's arguments, in unpadded base64url. They
// are the very bytes of the request, from the opening brace to the closing one.
func Digest(arguments []byte) string {
	sum := sha256.Sum256(arguments)
	return encoding.EncodeToString(sum[:])
}

// Sign makes a token. The gateway uses it, and so can a server's tests.
func Sign(key ed25519.PrivateKey, claims Claims) (string, error) {
	head, _ := json.Marshal(header{algorithm, Type, KeyID(key.Public().(ed25519.PublicKey))}) // only ASCII
	body, err := json.Marshal(claims)
	if err != nil {
		return "", err
	}
	signed := encoding.EncodeToString(head) + "." + encoding.EncodeToString(body)
	return signed + "." + encoding.EncodeToString(ed25519.Sign(key, []byte(signed))), nil
}

// parts are a token taken apart. Nothing in them has been verified.
type parts struct {
	header            header
	signed            string
	claims, signature []byte
}

func split(token string) (p parts, ok bool) {
	if len(token) > maxLength || strings.Count(token, ".") != 2 {
		return p, false
	}
	var decoded [3][]byte
	for i, text := range strings.Split(token, ".") {
		// Encoding it again refuses the other spellings that the decoder forgives.
		decoded[i], _ = encoding.DecodeString(text)
		if encoding.EncodeToString(decoded[i]) != text {
			return p, false
		}
	}
	p = parts{signed: token[:strings.LastIndexByte(token, '.')], claims: decoded[1], signature: decoded[2]}
	// A header with further members, such as crit or jku, is not one of ours.
	err := json.Unmarshal(decoded[0], &p.header, json.RejectUnknownMembers(true))
	return p, err == nil && p.header.Algorithm == algorithm && p.header.Type == Type
}
