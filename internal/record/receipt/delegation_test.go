package receipt

import (
	"testing"
	"time"
)

func TestADelegatesDecisionNeedsItsGiversSignature(t *testing.T) {
	now := time.Now()
	for name, change := range map[string]func(given *Signer){
		"":                 func(*Signer) {},
		"another giver":    func(given *Signer) { given.Approver = "lena" },
		"another delegate": func(given *Signer) { given.Delegate = "raj" },
		"another id":       func(given *Signer) { given.Delegation = "d2" },
		"ended":            func(given *Signer) { given.Until = now },
		"made afterwards":  func(given *Signer) { given.Seq = 3 },
	} {
		given := Signer{Seq: 1, Approver: "dana", Delegation: "d1", Delegate: "kim", Until: now.Add(time.Hour)}
		change(&given)
		decision := Signer{Seq: 2, Approver: "kim", Verdict: "approve", Delegation: "d1", For: "dana", SignedAt: now}
		if err := (&Verified{Signers: []Signer{given, decision}}).checkDelegates(); (err == nil) != (name == "") {
			t.Errorf("%q: got %v", name, err)
		}
	}
}
