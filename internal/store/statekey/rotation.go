package statekey

import (
	"crypto/ed25519"
	"crypto/subtle"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/atomicfile"
)

// MaxRotations keeps a checkpoint, which every secret signs, within the 100
// signatures that readers of signed notes take, with room for witnesses.
const MaxRotations = 80

// A Generation is one of a key's secrets, by the number of rotations that lead to it.
type Generation struct {
	Number int
	key    *Key
	secret *secret
}

// Generation returns the secret that is in force after so many rotations.
func (k *Key) Generation(number int) (Generation, error) {
	secrets := *k.secrets.Load()
	if number >= len(secrets) {
		secrets = k.reread()
	}
	if number < 0 || number >= len(secrets) {
		return Generation{}, fmt.Errorf("%s has no secret %d", k.source, number+1)
	}
	return Generation{number, k, secrets[number]}, nil
}

// InForce returns the latest Generation that this process has seen in force.
func (k *Key) InForce() Generation {
	number := int(k.inForce.Load())
	return Generation{number, k, (*k.secrets.Load())[number]}
}

// Generations returns every secret up to the one in force, oldest first.
func (k *Key) Generations() []Generation {
	all := make([]Generation, k.inForce.Load()+1)
	for number := range all {
		all[number] = Generation{number, k, (*k.secrets.Load())[number]}
	}
	return all
}

// Stamp is Key.Stamp under this secret.
func (g Generation) Stamp(purpose string, parts ...[]byte) string {
	return g.secret.tag(purpose, parts...)
}

// Sign signs with this secret.
func (g Generation) Sign(text []byte) []byte { return ed25519.Sign(g.secret.signing, text) }

// Public returns the key that verifies what Sign signs, in hex.
func (g Generation) Public() string { return g.secret.public }

// Adopt has the key seal and stamp under this secret from now on. There is no way back.
func (g Generation) Adopt() {
	g.key.mu.Lock()
	defer g.key.mu.Unlock()
	g.key.inForce.Store(max(g.key.inForce.Load(), int64(g.Number)))
}

// reread takes in the secrets that have been added to the key's file, and returns all.
func (k *Key) reread() []*secret {
	k.mu.Lock()
	defer k.mu.Unlock()
	known := *k.secrets.Load()
	if k.source.File == "" {
		return known
	}
	same := func(a, b *secret) bool { return subtle.ConstantTimeCompare(a.signing, b.signing) == 1 }
	if found, _ := k.source.secrets(); len(found) > len(known) && slices.EqualFunc(found[:len(known)], known, same) {
		k.secrets.Store(&found)
		return found
	}
	return known
}

// Extend adds a fresh secret to the key's file. It is not yet in force.
func (k *Key) Extend() error {
	words, err := k.source.words()
	if err != nil {
		return err
	}
	path, err := filepath.EvalSymlinks(k.source.File)
	if err != nil {
		return err
	}
	return Save(path, append(words, NewSecret())...)
}

// Save writes a key's file in one step.
func Save(path string, secrets ...string) error {
	return atomicfile.WriteFile(path, strings.NewReader(strings.Join(secrets, "\n")+"\n"))
}
