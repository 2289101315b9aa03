// Package passkey checks WebAuthn assertions over statements.
//
// A passkey is believed because its owner signed its enrolment, never because
// of who made the device. So there is no attestation, and what is left of
// WebAuthn Level 3, section 7.2, needs only the standard library.
package passkey

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// A Credential is the public half of a passkey, and the one site where it counts.
type Credential struct {
	ID        []byte `json:"id"`
	PublicKey []byte `json:"public_key"` // a DER SubjectPublicKeyInfo
	Origin    string `json:"origin"`     // its host name is the relying party id
}

// An Assertion is what a browser returns when a passkey has signed.
type Assertion struct {
	ID                []byte `json:"id"`
	AuthenticatorData []byte `json:"authenticator_data"`
	ClientData        []byte `json:"client_data"`
	Signature         []byte `json:"signature"`

	Batch *Membership `json:"batch,omitzero"` // nil if it signed one statement alone
}

// Challenge returns what a passkey is asked to sign for a statement.
func Challenge(statement string) []byte {
	sum := sha256.Sum256([]byte(statement))
	return sum[:]
}

const armorPrefix = "passkey "

// Armor returns the assertion as it is stored in place of an SSHSIG signature.
func (a Assertion) Armor() string {
	text, _ := json.Marshal(a) // only bytes
	return armorPrefix + string(text)
}

// Unarmor reverses Armor. It reports false for any other kind of signature.
func Unarmor(armored string) (a Assertion, ok bool) {
	text, ok := strings.CutPrefix(armored, armorPrefix)
	return a, ok && json.Unmarshal([]byte(text), &a) == nil
}

// ParseOrigin returns an address as a browser writes its origin, if passkeys work there.
func ParseOrigin(address string) (string, error) {
	u, err := url.Parse(strings.ToLower(strings.TrimSuffix(address, "/")))
	if err != nil || u.Hostname() == "" || u.String() != u.Scheme+"://"+u.Host {
		return "", errors.New("the inbox's address is a scheme and a host with no path, such as https://inbox.example.com")
	}
	if _, err := netip.ParseAddr(u.Hostname()); err == nil {
		return "", errors.New("passkeys need a host name, not an IP address; use localhost or a DNS name")
	}
	switch {
	case u.Scheme == "https":
		return strings.TrimSuffix(u.String(), ":443"), nil
	case u.Scheme == "http" && u.Hostname() == "localhost":
		return strings.TrimSuffix(u.String(), ":80"), nil
	}
	return "", errors.New("passkeys need https, except on localhost")
}

// Fingerprint returns a digest of the key, in groups for comparing by eye.
func (c Credential) Fingerprint() string {
	sum := sha256.Sum256(c.PublicKey)
	text := hex.EncodeToString(sum[:8])
	return text[:4] + "-" + text[4:8] + "-" + text[8:12] + "-" + text[12:]
}

const maxID = 1023 // WebAuthn's own bound

// Check reports why c could never sign, if it could not.
func (c Credential) Check() error {
	if origin, err := ParseOrigin(c.Origin); err != nil {
		return err
	} else if origin != c.Origin || len(c.ID) == 0 || len(c.ID) > maxID {
		return errors.New("it is not a passkey as a browser makes one")
	}
	_, err := c.signed(nil, nil)
	return err
}

// signed reports whether c made a signature. It knows the three algorithms that the
// page asks for, ES256, Ed25519 and RS256, and fails for a key of any other.
func (c Credential) signed(message, signature []byte) (bool, error) {
	sum := sha256.Sum256(message)
	key, err := x509.ParsePKIXPublicKey(c.PublicKey)
	if err != nil { // key may then be a nil pointer of a known type
		return false, errors.New("its public key is damaged")
	}
	switch key := key.(type) {
	case ed25519.PublicKey:
		return ed25519.Verify(key, message, signature), nil
	case *ecdsa.PublicKey:
		if key.Curve == elliptic.P256() {
			return ecdsa.VerifyASN1(key, sum[:], signature), nil
		}
	case *rsa.PublicKey:
		if bits := key.N.BitLen(); bits >= 2048 && bits <= 8192 {
			return rsa.VerifyPKCS1v15(key, crypto.SHA256, sum[:], signature) == nil, nil
		}
	}
	return false, errors.New("its key is not P-256, Ed25519, or RSA of 2,048 to 8,192 bits")
}

// The authenticator's data begin with the digest of the relying party id, a
// byte of flags and a counter. The counter is not checked: synced passkeys leave
// it at zero, and a statement is good for one purpose anyway.
const (
	flagsAt      = sha256.Size
	minData      = flagsAt + 1 + 4
	userPresent  = 1 << 0
	userVerified = 1 << 2
	mayBackUp    = 1 << 3
	backedUp     = 1 << 4
)

// Verify checks that c signed statement on its own site, for a person whom the device had verified.
func (c Credential) Verify(a Assertion, statement string) error {
	var client struct {
		Type        string `json:"type"`
		Challenge   string `json:"challenge"`
		Origin      string `json:"origin"`
		CrossOrigin bool   `json:"crossOrigin"`
	}
	data, clientSum := a.AuthenticatorData, sha256.Sum256(a.ClientData)
	signed, keyErr := c.signed(slices.Concat(data, clientSum[:]), a.Signature)
	site, siteErr := url.Parse(c.Origin)
	if err := errors.Join(keyErr, siteErr, json.Unmarshal(a.ClientData, &client)); err != nil {
		return fmt.Errorf("the passkey's answer cannot be read: %w", err)
	}
	party := sha256.Sum256([]byte(site.Hostname()))
	challenge := base64.RawURLEncoding.EncodeToString(a.challengeFor(statement))
	switch {
	case len(data) < minData || !signed:
		return errors.New("the signature is not the passkey's")
	case client.Type != "webauthn.get" || challenge == "" || client.Challenge != challenge:
		return errors.New("the passkey signed something else")
	case client.Origin != c.Origin || client.CrossOrigin || !bytes.HasPrefix(data, party[:]):
		return fmt.Errorf("the passkey is enrolled for %s, and was used elsewhere", c.Origin)
	case data[flagsAt]&(userPresent|userVerified) != userPresent|userVerified:
		return errors.New("the passkey did not verify its owner with a fingerprint, face or PIN")
	case data[flagsAt]&(mayBackUp|backedUp) == backedUp:
		return errors.New("the passkey says both that it is backed up and that it cannot be; use another")
	}
	return nil
}
