package credential

import (
	"bytes"
	b64 "encoding/base64"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
)

// A chopper gives a text in pieces of random sizes.
type chopper struct {
	text   io.Reader
	random *rand.Rand
}

func (c chopper) Read(p []byte) (int, error) {
	return c.text.Read(p[:1+c.random.IntN(min(len(p), 60))])
}

func TestAStreamIsMaskedWhereverItIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var held Held
		secrets := []string{"aaab-aaab-" + strings.Repeat("x", random.IntN(40)), "Zq7/" + strings.Repeat("k9", 2+random.IntN(40))}
		held.Add(secrets...)
		var text, want string
		for range 6 {
			secret := secrets[random.IntN(2)]
			filler := strings.Repeat(" ", random.IntN(9)) + secret[:random.IntN(4)] + "."
			text, want = text+filler+secret, want+filler+strings.Repeat("*", len(secret))
		}
		if got, _ := io.ReadAll(held.Masking(chopper{strings.NewReader(text + " aaa"), random}, false)); string(got) != want+" aaa" {
			t.Fatalf("%q became %q", text, got)
		}
		got, _ := io.ReadAll(held.Masking(chopper{strings.NewReader(text), random}, true))
		if len(got) != len(text) || bytes.Contains(got, []byte(secrets[0][3:10])) || bytes.Contains(got, []byte("k9k9")) {
			t.Fatalf("in a conversation %q became %q", text, got)
		}
		basic := b64.StdEncoding.EncodeToString([]byte(strings.Repeat("u", random.IntN(7)) + ":" + secrets[0]))
		if masked := held.Mask(basic); strings.Count(masked, "*") < len(secrets[0]) {
			t.Fatalf("%q became %q", basic, masked)
		}
	}
}

func BenchmarkMasking(b *testing.B) {
	var held Held
	held.Add("ghp_0123456789abcdefghijklmnopqrstuvwxyz", "ghp_zyxwvutsrqponmlkjihgfedcba9876543210")
	download, buffer := make([]byte, 16<<10), make([]byte, 16<<10)
	rand.NewChaCha8([32]byte{}).Read(download)
	b.SetBytes(int64(len(download)))
	for b.Loop() {
		held.Masking(bytes.NewReader(download), false).Read(buffer)
	}
}
