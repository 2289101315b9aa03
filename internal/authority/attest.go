package authority

import (
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store/statekey"
)

// An attestation is the store's key saying that somebody gave an answer. That is
// worth only as much as the key is out of the agent's reach. It is written
// slack:WORKSPACE:USER:HEX, or oidc:LOGIN:HEX where LOGIN is JSON.
const slackPrefix, oidcPrefix = "slack:", "oidc:"

// A SlackAttester attests for a Slack user.
type SlackAttester struct {
	Key             *statekey.Key
	Workspace, User string
}

// Sign returns the attestation of statement.
func (a SlackAttester) Sign(statement string) (string, error) {
	return attest(a.Key, slackPrefix+a.Workspace+":"+a.User, statement), nil
}

// A LoginAttester attests for somebody who signed in at the issuer.
type LoginAttester struct {
	Key   *statekey.Key
	Login config.Login
}

// Sign returns the attestation of statement.
func (a LoginAttester) Sign(statement string) (string, error) {
	login, err := json.Marshal(a.Login)
	return attest(a.Key, oidcPrefix+string(login), statement), err
}

func attest(key *statekey.Key, who, statement string) string {
	return fmt.Sprintf("%s:%x", who, key.Sign(attestedText(who, statement)))
}

// Its first line keeps it apart from all else that the same key signs.
func attestedText(who, statement string) []byte {
	if login, ok := strings.CutPrefix(who, oidcPrefix); ok {
		return fmt.Appendf(nil, "writehold oidc attestation v1\n%s\n%s", login, statement)
	}
	workspace, user := slackUser(who)
	return fmt.Appendf(nil, "writehold slack attestation v1\n%s\n%s\n%s", workspace, user, statement)
}

func slackUser(who string) (workspace, user string) {
	workspace, user, _ = strings.Cut(strings.TrimPrefix(who, slackPrefix), ":")
	return workspace, user
}

// Attested reports whether signed is the gateway's word for a person, and not their own signature.
func Attested(signed signature.Signature) bool {
	return strings.HasPrefix(signed.Armored, slackPrefix) || strings.HasPrefix(signed.Armored, oidcPrefix)
}

// attested returns whom an attestation stands for today, if it can carry the statement.
func (s *Snapshot) attested(signed signature.Signature, statement string) (m config.Member, err error) {
	var about struct {
		Event   string `json:"event"`
		Verdict string `json:"verdict"`
	}
	end := strings.LastIndex(signed.Armored, ":") // every prefix has one
	who := signed.Armored[:end]
	key, keyErr := hex.DecodeString(s.store)
	proof, proofErr := hex.DecodeString(signed.Armored[end+1:])
	if errors.Join(keyErr, proofErr, json.Unmarshal([]byte(statement), &about)) != nil ||
		len(key) != ed25519.PublicKeySize || !ed25519.Verify(key, attestedText(who, statement), proof) {
		return m, errors.New("the attestation is not this store's")
	}
	if login, ok := strings.CutPrefix(who, oidcPrefix); ok {
		m, err = s.signedIn(login, about.Event)
	} else if about.Event != audit.Decision || about.Verdict != "approve" && about.Verdict != "reject" {
		err = errors.New("a Slack identity can only approve or reject a call")
	} else {
		name, _ := s.File.SlackApprover(slackUser(who))
		m = s.File.Listed(name)
	}
	if err == nil && (m.Name == "" || m.Name != signed.Approver) {
		err = fmt.Errorf("the policy in force does not take that account for %s", signed.Approver)
	}
	return m, err
}

// loginEvents are the statements that a sign-in may make. A change of policy is
// not among them, so the admins' quorum is always one of keys.
var loginEvents = []string{audit.Decision, audit.ServerTrusted, audit.TrustRevoked, audit.PinsAccepted, audit.Unfrozen, audit.Delegated}

func (s *Snapshot) signedIn(text, event string) (config.Member, error) {
	var login config.Login
	if json.Unmarshal([]byte(text), &login) != nil || !slices.Contains(loginEvents, event) {
		return config.Member{}, errors.New("this takes a key or a passkey; a sign-in cannot sign it")
	}
	return SignedIn(s.File, login)
}

// MemberOf returns whom Signatory will take a signer for. It has no role if that is nobody.
func (s *Snapshot) MemberOf(signer signature.Signer) config.Member {
	if attester, signedIn := signer.Key.(LoginAttester); signedIn {
		m, _ := SignedIn(s.File, attester.Login)
		return m
	}
	return s.Keyholder(signer.Approver)
}
