package receipt

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/passkey"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/audit"
)

// A Signer is one person's word for a call, a grant or a delegation, and what it rests on.
type Signer struct {
	Seq      int64 // the record that holds it
	Approver string
	Verdict  string // on the call, or empty if they signed Grant or a delegation
	Grant    string
	Key      string // the fingerprint of their OpenSSH key; empty if the store only attests that they signed in
	Passkey  string // the fingerprint of the passkey that Key enrolled, if they used one
	NamedIn  int64  // the policy's record that says Key is theirs; 0 if only the store's acceptance does

	Delegation string    // that they signed, or under which they decided
	For        string    // for whom they decided under it
	Delegate   string    // if they signed it: to whom,
	Until      time.Time // and until when
	SignedAt   time.Time // of a decision
}

// counted returns the signatures of a record that had force when it was written.
func counted(e *audit.Entry) []signature.Signature {
	return slices.DeleteFunc(slices.Clone(e.Signatures), func(s signature.Signature) bool { return !slices.Contains(e.Approvers, s.Approver) })
}

// namesKeys reports whether records of an event say whose a key is.
func namesKeys(event string) bool {
	return event == audit.PolicyApplied || event == audit.KeyRecovered || event == audit.PasskeyAdded
}

// signerOf checks one of e's signatures against the earlier records among
// known, which are in the log's order. It returns those that it relied on.
func signerOf(e *audit.Entry, signed signature.Signature, known []*audit.Entry) (s Signer, relied []*audit.Entry, err error) {
	known = slices.DeleteFunc(slices.Clone(known), func(k *audit.Entry) bool { return k.Seq >= e.Seq || !namesKeys(k.Event) })
	slices.Reverse(known)
	if assertion, ok := passkey.Unarmor(signed.Armored); ok {
		s, relied, err = byPasskey(e, signed.Approver, assertion, known)
	} else if parsed, notSSH := sshsig.Unarmor([]byte(signed.Armored)); notSSH == nil {
		s, relied, err = byKey(e, signed, parsed.PublicKey, known)
	} else if !authority.Attested(signed) {
		err = errors.New("it is of an unknown kind")
	}
	s.Seq, s.Approver, s.Verdict = e.Seq, signed.Approver, e.Answer()
	if e.Event == audit.Granted {
		s.Grant = e.ID
	}
	s.noteDelegation(e)
	return s, relied, err
}

func byKey(e *audit.Entry, signed signature.Signature, key ssh.PublicKey, newestFirst []*audit.Entry) (Signer, []*audit.Entry, error) {
	s, own := Signer{Key: ssh.FingerprintSHA256(key)}, string(bytes.TrimSpace(ssh.MarshalAuthorizedKey(key)))
	for _, policy := range newestFirst {
		statement, _ := wire.ParseObject([]byte(policy.Statement))
		switch {
		case policy.Event == audit.PasskeyAdded:
			continue
		case policy.ApproverKeys[signed.Approver] == own:
			s.NamedIn = policy.Seq
		case statement.True("trust_config") && policy.ApproverKeys != nil:
			continue // during a rolling update, a replica may still have an older file
		case policy.ApproverKeys != nil:
			return s, nil, fmt.Errorf("the policy of record %d gives %s another key", policy.Seq, signed.Approver)
		}
		// A policy's record that lists no keys leaves it at the store's word.
		return s, []*audit.Entry{policy}, signed.Verify(own, e.Statement)
	}
	return s, nil, fmt.Errorf("no policy makes that key %s's", signed.Approver)
}

func byPasskey(e *audit.Entry, approver string, assertion passkey.Assertion, newestFirst []*audit.Entry) (Signer, []*audit.Entry, error) {
	for i, added := range newestFirst {
		var enrolment struct {
			Passkey authority.Passkey `json:"passkey"`
		}
		p := &enrolment.Passkey
		if added.Event != audit.PasskeyAdded || json.Unmarshal([]byte(added.Statement), &enrolment) != nil || !bytes.Equal(p.ID, assertion.ID) {
			continue
		}
		if p.Approver != approver || len(added.Signatures) != 1 || added.Signatures[0].Approver != approver {
			break
		}
		parsed, err := sshsig.Unarmor([]byte(added.Signatures[0].Armored))
		if err != nil {
			break
		}
		s, relied, err := byKey(added, added.Signatures[0], parsed.PublicKey, newestFirst[i:])
		s.Passkey = p.Fingerprint()
		return s, append(relied, added), errors.Join(err, p.Verify(assertion, e.Statement))
	}
	return Signer{}, nil, fmt.Errorf("%s's key did not enrol that passkey", approver)
}
