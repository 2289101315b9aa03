// Package signature makes and checks people's signatures.
//
// They are SSHSIG, so that `ssh-keygen -Y verify -n writehold` checks them too.
// There is no ssh-agent support on purpose: a coding agent has the same shell.
package signature

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

// Namespace keeps a signature made for git or a file from counting here.
const Namespace = "writehold"

// A Signature is one approver's over some statement.
type Signature struct {
	Approver string `json:"approver"`
	Armored  string `json:"signature"`
}

// Verify checks that s was made over statement by publicKey, an authorized_keys line.
func (s Signature) Verify(publicKey, statement string) error {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(publicKey))
	if err != nil {
		return fmt.Errorf("%s has no key in the policy", s.Approver)
	}
	parsed, err := sshsig.Unarmor([]byte(s.Armored))
	if err == nil {
		err = sshsig.Verify(strings.NewReader(statement), parsed, key, sshsig.HashSHA512, Namespace)
	}
	if err != nil {
		return fmt.Errorf("the signature is not %s's: %w", s.Approver, err)
	}
	return nil
}

// A Key is an unlocked private key.
type Key struct{ signer ssh.Signer }

// Format keeps the key out of anything that is printed.
func (k Key) Format(f fmt.State, _ rune) { fmt.Fprint(f, "[private key]") }

// Public returns the public key as the policy holds it.
func (k Key) Public() string { return publicText(k.signer.PublicKey()) }

// Sign returns the armored signature of statement.
func (k Key) Sign(statement string) (string, error) {
	signed, err := sshsig.Sign(strings.NewReader(statement), k.signer, sshsig.HashSHA512, Namespace)
	if err != nil {
		return "", err
	}
	return string(sshsig.Armor(signed)), nil
}

// A Signer is a way to sign, and the approver that it signs as.
type Signer struct {
	Approver string
	// Key may take as long as a person does, so no lock is held while it signs.
	Key interface {
		Sign(statement string) (armored string, err error)
	}
}

// Sign signs statement.
func (s Signer) Sign(statement string) (Signature, error) {
	armored, err := s.Key.Sign(statement)
	return Signature{s.Approver, armored}, err
}

// A BatchKey can sign several statements while troubling its owner only once.
type BatchKey interface {
	SignAll(statements []string) (armored []string, err error)
}

// SignAll returns a signature for each statement, or for none.
func (s Signer) SignAll(statements []string) (signatures []Signature, err error) {
	if key, ok := s.Key.(BatchKey); ok {
		all, err := key.SignAll(statements)
		for _, armored := range all {
			signatures = append(signatures, Signature{s.Approver, armored})
		}
		return signatures, err
	}
	for _, statement := range statements {
		signed, err := s.Sign(statement)
		if err != nil {
			return nil, err
		}
		signatures = append(signatures, signed)
	}
	return signatures, nil
}

// NewKey makes a key and the OpenSSH file that holds it. An empty passphrase
// leaves the file unencrypted.
func NewKey(comment string, passphrase []byte) (Key, []byte, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return Key{}, nil, err
	}
	var block *pem.Block
	if len(passphrase) == 0 {
		block, err = ssh.MarshalPrivateKey(private, comment)
	} else {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(private, comment, passphrase)
	}
	if err != nil {
		return Key{}, nil, err
	}
	signer, err := ssh.NewSignerFromKey(private)
	return Key{signer}, pem.EncodeToMemory(block), err
}

// Errors of ParseKey.
var (
	ErrLocked          = errors.New("the key needs its passphrase")
	ErrWrongPassphrase = errors.New("wrong passphrase; try again, or replace the key with `writehold recover NAME`")
)

// ParseKey reads a private key file. With a nil passphrase an encrypted one gives ErrLocked.
func ParseKey(file, passphrase []byte) (Key, error) {
	file = withoutBOM(file)
	signer, err := ssh.ParsePrivateKey(file)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); !locked {
		return Key{signer}, err
	}
	if passphrase == nil {
		return Key{}, ErrLocked
	}
	signer, err = ssh.ParsePrivateKeyWithPassphrase(file, passphrase)
	if err != nil {
		return Key{}, ErrWrongPassphrase
	}
	return Key{signer}, nil
}

// ParsePublic reads a .pub file and returns the key as the policy holds it.
func ParsePublic(file []byte) (string, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey(withoutBOM(file))
	if err != nil {
		return "", errors.New("it is not an OpenSSH public key, which is one line such as: ssh-ed25519 AAAA…")
	}
	return publicText(key), nil
}

func withoutBOM(file []byte) []byte { return bytes.TrimPrefix(file, []byte("\ufeff")) }

func publicText(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

// NewRecoveryCode returns a code of 125 random bits, in groups for writing down.
func NewRecoveryCode() string {
	text := rand.Text()
	return strings.Join([]string{text[:5], text[5:10], text[10:15], text[15:20], text[20:25]}, "-")
}

// RecoveryKey returns the key that a recovery code stands for, however the
// code is spaced or capitalised. Only its public half is ever stored.
func RecoveryKey(code string) Key {
	// The code's alphabet has no 0, 1 or 8, so these can only be misread letters.
	code = strings.NewReplacer("-", "", " ", "", "0", "O", "1", "I", "8", "B").Replace(strings.ToUpper(strings.TrimSpace(code)))
	seed := sha256.Sum256([]byte("writehold recovery v1\n" + code))
	signer, _ := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(seed[:])) // fails only for other key types
	return Key{signer}
}
