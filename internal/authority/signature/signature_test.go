package signature_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/testenv"
)

func TestSignatureHoldsForOneKeyAndStatement(t *testing.T) {
	key, file, err := signature.NewKey("test", []byte("a passphrase"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := signature.ParseKey(file, nil); !errors.Is(err, signature.ErrLocked) {
		t.Errorf("without the passphrase: %v", err)
	}
	if _, err := signature.ParseKey(file, []byte("another")); !errors.Is(err, signature.ErrWrongPassphrase) {
		t.Errorf("with another passphrase: %v", err)
	}
	saved := "\ufeff" + strings.ReplaceAll(string(file), "\n", "\r\n")
	unlocked, err := signature.ParseKey([]byte(saved), []byte("a passphrase"))
	if err != nil {
		t.Fatal(err)
	}
	signed, err := signature.Signer{Approver: "a", Key: unlocked}.Sign("pay 10")
	if err != nil || signed.Verify(key.Public(), "pay 10") != nil {
		t.Fatalf("it does not verify: %v", err)
	}
	if signed.Verify(key.Public(), "pay 100") == nil || signed.Verify(signature.RecoveryKey("x").Public(), "pay 10") == nil || signed.Verify("", "pay 10") == nil {
		t.Error("it verifies for another statement or key")
	}
	if printed := fmt.Sprintf("%v %#v", key, key); printed != "[private key] [private key]" {
		t.Errorf("the key prints as %s", printed)
	}
}

func TestOpenSSHVerifiesOurSignatures(t *testing.T) {
	testenv.Program(t, "ssh-keygen")
	key := signature.RecoveryKey(signature.NewRecoveryCode())
	signed, err := signature.Signer{Approver: "a", Key: key}.Sign("pay 10")
	dir := t.TempDir()
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "signers"), []byte("a "+key.Public()), 0o600),
		os.WriteFile(filepath.Join(dir, "signature"), []byte(signed.Armored), 0o600)); err != nil {
		t.Fatal(err)
	}
	verify := exec.Command("ssh-keygen", "-Y", "verify", "-f", "signers", "-I", "a", "-n", signature.Namespace, "-s", "signature")
	verify.Dir, verify.Stdin = dir, strings.NewReader("pay 10")
	if output, err := verify.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func TestRecoveryCodeSurvivesBeingWrittenDown(t *testing.T) {
	want := signature.RecoveryKey("ABOIC-22222").Public()
	if signature.RecoveryKey(" a801c 22222\r\n").Public() != want || signature.RecoveryKey("ABOIC-22223").Public() == want {
		t.Error("the code's spelling matters, or its content does not")
	}
}
