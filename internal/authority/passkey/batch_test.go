package passkey_test

import (
	"fmt"
	"testing"

	"github.com/writehold/writehold/internal/authority/passkey"
	"github.com/writehold/writehold/internal/authority/passkey/passkeytest"
)

func TestOnePromptGivesEachStatementASignatureThatFitsNoOther(t *testing.T) {
	device := passkeytest.New(origin)
	var statements []string
	for size := 1; size <= 9; size++ {
		statements = append(statements, fmt.Sprintf(`{"call":%d}`, size))
		prompts := 0
		all, err := passkey.SignAll(statements, func(challenge []byte) (passkey.Assertion, error) {
			prompts++
			return device.Assert(challenge), nil
		})
		if err != nil || prompts != 1 || len(all) != size {
			t.Fatalf("%d statements took %d prompts and gave %d signatures: %v", size, prompts, len(all), err)
		}
		for i, armored := range all {
			a, _ := passkey.Unarmor(armored)
			for j, statement := range append(statements[:size:size], `{"call":0}`) {
				if err := device.Credential.Verify(a, statement); (err == nil) != (i == j) {
					t.Errorf("signature %d of %d, on statement %d: %v", i, size, j, err)
				}
			}
			if (a.Batch == nil) != (size == 1) {
				t.Errorf("one of %d signatures has the proof %v", size, a.Batch)
			}
		}
	}
}

func TestAProofFromAnotherBatchDoesNotCount(t *testing.T) {
	device := passkeytest.New(origin)
	first := func(statements ...string) passkey.Assertion {
		all, _ := passkey.SignAll(statements, func(c []byte) (passkey.Assertion, error) { return device.Assert(c), nil })
		a, _ := passkey.Unarmor(all[0])
		return a
	}
	signed, other := first("a", "b"), first("c", "b")
	for name, proof := range map[string]*passkey.Membership{"another's": other.Batch, "no": nil, "an empty": {}} {
		signed.Batch = proof
		if device.Credential.Verify(signed, "c") == nil || device.Credential.Verify(signed, "a") == nil {
			t.Errorf("it verifies with %s proof", name)
		}
	}
}
