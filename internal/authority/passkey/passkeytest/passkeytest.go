// Package passkeytest is a passkey in software, for tests that have no browser.
package passkeytest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/url"

	"github.com/writehold/writehold/internal/authority/passkey"
)

// A Device signs as a browser and an authenticator do together.
type Device struct {
	Credential passkey.Credential

	// What it claims when it signs.
	Origin, Party, Type string
	Flags               byte

	key crypto.Signer
}

// New returns a P-256 passkey for origin.
func New(origin string) *Device {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return WithKey(origin, key)
}

// WithKey is New with the given key.
func WithKey(origin string, key crypto.Signer) *Device {
	public, _ := x509.MarshalPKIXPublicKey(key.Public())
	site, _ := url.Parse(origin)
	const presentAndVerified = 0b101
	return &Device{passkey.Credential{ID: []byte(rand.Text()), PublicKey: public, Origin: origin}, origin, site.Hostname(), "webauthn.get", presentAndVerified, key}
}

// Assert signs a challenge.
func (d *Device) Assert(challenge []byte) passkey.Assertion {
	client := fmt.Appendf(nil, `{"type":%q,"challenge":%q,"origin":%q}`, d.Type, base64.RawURLEncoding.EncodeToString(challenge), d.Origin)
	party, clientSum := sha256.Sum256([]byte(d.Party)), sha256.Sum256(client)
	data := append(party[:], d.Flags, 0, 0, 0, 0)
	message, hash := append(data[:len(data):len(data)], clientSum[:]...), crypto.Hash(0)
	if _, whole := d.key.(ed25519.PrivateKey); !whole {
		sum := sha256.Sum256(message)
		message, hash = sum[:], crypto.SHA256
	}
	signature, _ := d.key.Sign(rand.Reader, message, hash)
	return passkey.Assertion{ID: d.Credential.ID, AuthenticatorData: data, ClientData: client, Signature: signature}
}

// Sign makes a Device the Key of a signature.Signer.
func (d *Device) Sign(statement string) (string, error) {
	return d.Assert(passkey.Challenge(statement)).Armor(), nil
}
