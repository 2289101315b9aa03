package passkey_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/authority/passkey"
	"github.com/writehold/writehold/internal/authority/passkey/passkeytest"
)

const origin = "http://localhost:20001"

func TestEachAlgorithmSignsOneStatement(t *testing.T) {
	p256, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	_, ed, _ := ed25519.GenerateKey(nil)
	rsa2048, _ := rsa.GenerateKey(rand.Reader, 2048)
	for _, key := range []crypto.Signer{p256, ed, rsa2048} {
		device := passkeytest.WithKey(origin, key)
		armored, _ := device.Sign("this")
		a, ok := passkey.Unarmor(armored)
		if err := device.Credential.Verify(a, "this"); !ok || err != nil {
			t.Errorf("%T: %v", key, err)
		}
		if device.Credential.Verify(a, "that") == nil {
			t.Errorf("%T: the signature fits another statement", key)
		}
		a.AuthenticatorData[36]++
		if device.Credential.Verify(a, "this") == nil {
			t.Errorf("%T: altered data passed", key)
		}
	}
	p224, _ := ecdsa.GenerateKey(elliptic.P224(), rand.Reader)
	if passkeytest.WithKey(origin, p224).Credential.Check() == nil {
		t.Error("a P-224 key may be enrolled")
	}
	mistyped := passkeytest.New(origin).Credential
	mistyped.PublicKey[len(mistyped.PublicKey)-1]++
	if mistyped.Check() == nil {
		t.Error("a point that is not on the curve may be enrolled")
	}
}

func TestAssertionIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		alter func(*passkeytest.Device)
		want  string
	}{
		"another port":      {func(d *passkeytest.Device) { d.Origin = "http://localhost:20002" }, "elsewhere"},
		"another party":     {func(d *passkeytest.Device) { d.Party = "example.com" }, "elsewhere"},
		"a registration":    {func(d *passkeytest.Device) { d.Type = "webauthn.create" }, "something else"},
		"only a touch":      {func(d *passkeytest.Device) { d.Flags = 0b001 }, "did not verify"},
		"nobody is present": {func(d *passkeytest.Device) { d.Flags = 0b100 }, "did not verify"},
		"impossible backup": {func(d *passkeytest.Device) { d.Flags = 0b10101 }, "backed up"},
		"another key":       {func(d *passkeytest.Device) { d.Credential = passkeytest.New(origin).Credential }, "not the passkey's"},
	} {
		device := passkeytest.New(origin)
		c.alter(device)
		if err := device.Credential.Verify(device.Assert(passkey.Challenge("s")), "s"); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if passkeytest.New(origin).Credential.Verify(passkey.Assertion{ClientData: []byte("{}")}, "s") == nil {
		t.Error("an empty assertion passed")
	}
}

func TestParseOrigin(t *testing.T) {
	for address, want := range map[string]string{
		"https://Inbox.Example.com:443/": "https://inbox.example.com",
		origin:                           origin,
		"http://inbox.example.com":       "",
		"http://127.0.0.1:20001":         "",
		"https://example.com/inbox":      "",
		"https://me@example.com":         "",
		"example.com":                    "",
	} {
		if got, err := passkey.ParseOrigin(address); got != want || (err == nil) != (want != "") {
			t.Errorf("%s: %q, %v", address, got, err)
		}
	}
}
