package passkey

import (
	"fmt"

	"golang.org/x/mod/sumdb/tlog"
)

// A Membership shows that a statement is one of several that a passkey signed at once.
// It is a proof in the RFC 6962 tree of those statements, so it discloses none of the others.
type Membership struct {
	Index int64            `json:"index"`
	Size  int64            `json:"size"`
	Root  tlog.Hash        `json:"root"`
	Proof tlog.RecordProof `json:"proof"`
}

// challenge is that of a text which is no JSON, and so can be no statement.
func (m *Membership) challenge() []byte {
	return Challenge(fmt.Sprintf("writehold batch v1\n%d\n%s\n", m.Size, m.Root))
}

// SignAll has a passkey sign any number of statements in one step. It returns an armored
// signature for each, which verifies without the others. Ask prompts the person.
func SignAll(statements []string, ask func(challenge []byte) (Assertion, error)) (armored []string, err error) {
	challenge, members := Challenge(statements[0]), []*Membership{nil}
	if len(statements) > 1 {
		members, err = memberships(statements)
		if err != nil {
			return nil, err
		}
		challenge = members[0].challenge()
	}
	assertion, err := ask(challenge)
	if err != nil {
		return nil, err
	}
	for _, member := range members {
		assertion.Batch = member
		armored = append(armored, assertion.Armor())
	}
	return armored, nil
}

func memberships(statements []string) (members []*Membership, err error) {
	var stored []tlog.Hash
	tree := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	for i, statement := range statements {
		hashes, err := tlog.StoredHashes(int64(i), []byte(statement), tree)
		if err != nil {
			return nil, err
		}
		stored = append(stored, hashes...)
	}
	size := int64(len(statements))
	root, err := tlog.TreeHash(size, tree)
	if err != nil {
		return nil, err
	}
	for i := range size {
		proof, err := tlog.ProveRecord(size, i, tree)
		if err != nil {
			return nil, err
		}
		members = append(members, &Membership{Index: i, Size: size, Root: root, Proof: proof})
	}
	return members, nil
}

// challengeFor returns what the passkey must have signed for a to stand for a statement, or nil if nothing would do.
func (a Assertion) challengeFor(statement string) []byte {
	m := a.Batch
	switch {
	case m == nil:
		return Challenge(statement)
	case m.Size > maxBatch,
		tlog.CheckRecord(m.Proof, m.Size, m.Root, m.Index, tlog.RecordHash([]byte(statement))) != nil:
		return nil
	}
	return m.challenge()
}

// maxBatch is far more than a person signs at once. It keeps a made-up size out of the tree's arithmetic.
const maxBatch = 1 << 20
