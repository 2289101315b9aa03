package authority

import (
	"crypto/ed25519"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/authority/passkey"
	"github.com/writehold/writehold/internal/authority/passkey/passkeytest"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store/statekey"
	"github.com/writehold/writehold/internal/testenv"
)

func FuzzLock(f *testing.F) {
	f.Add([]byte(`{"lock_version":1,"servers":{"a":[{"name":"(instructions)","instructions":"\u202e"},{"name":"t",` +
		`"annotations":{"title":"T"},"inputSchema":{"required":["b","a"],"properties":{"a":{"enum":[1.0,"x"]}}}}]}}`))
	f.Add([]byte("\xff\xfe{\x00\n\x00,\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		lock, err := parseLock(data)
		if err != nil {
			return
		}
		text := testenv.Must(lock.Text())
		again := testenv.Must(parseLock(text))
		for server, definitions := range lock {
			for _, d := range definitions {
				same := func(other *pin.Definition) bool { return other.Digest == d.Digest && other.SameButWording(d, nil) }
				if !slices.ContainsFunc(again[server], same) {
					t.Errorf("%s is not pinned by\n%s", d.Raw, text)
				}
			}
		}
	})
}

// Its keys are fixed, since each process of the fuzzer makes them anew.
func FuzzOnlyWhatWasSignedVerifies(f *testing.F) {
	signed := statement{Event: audit.PinsAccepted, Store: "s", Position: 1, Pins: []Pin{{"t", "v1:0"}}}.text()
	person, store := signature.RecoveryKey("dana"), testenv.Must(statekey.New(make([]byte, 32)))
	device := passkeytest.WithKey("https://inbox.test", ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	f.Add(signed, testenv.Must(person.Sign(signed)))
	f.Add(signed, testenv.Must(device.Sign(signed)))
	f.Add(signed, strings.TrimSuffix(string(Enclose(store, FromLaptop, []byte(signed))), signed))
	f.Add(`{"freezes":[{"agent":"a"}],"fleet":{},"passkey":{},"archive":{}}`, person.Public())
	f.Add(signed, `passkey {"client_data":"e30=","batch":{}}`)
	f.Fuzz(func(t *testing.T, text, proof string) {
		e := &entry{Statement: text}
		if st, err := e.parse(); err == nil {
			e.record(st).Body()
		}
		if key, err := signature.ParsePublic([]byte(proof)); err == nil {
			if again, err := signature.ParsePublic([]byte(key)); err != nil || again != key {
				t.Errorf("the key %q is read back as %q: %v", key, again, err)
			}
		}
		byKey := signature.Signature{Armored: proof}.Verify(person.Public(), text) == nil
		assertion, isPasskey := passkey.Unarmor(proof)
		byPasskey := isPasskey && device.Credential.Verify(assertion, text) == nil
		if (byKey || byPasskey) && text != signed {
			t.Errorf("a signature of %s counts for %s", signed, text)
		}
		envelope := Envelope(proof + text)
		_, err := envelope.Verify(FromLaptop, KeyInForce(store), StoreKey{len(text) % 3, proof})
		if err == nil && string(envelope.Message()) != signed {
			t.Errorf("a signature of %s counts for %s", signed, envelope.Message())
		}
	})
}
