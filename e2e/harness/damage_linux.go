package harness

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
)

// torn returns what a power cut may leave of a file: any mixture of what was synced and what was written since.
func torn(random *rand.Rand, synced, written []byte) []byte {
	size := max(len(synced), len(written))
	left := append(slices.Clone(synced), make([]byte, size-len(synced))...)
	var changed []int
	for i := range written {
		if written[i] != left[i] {
			changed = append(changed, i)
		}
	}
	if len(changed) == 0 {
		return synced
	}
	if random.IntN(2) == 0 { // the disk wrote in order, and stopped within a write
		end := changed[random.IntN(len(changed))]
		copy(left, written[:end])
		return left[:max(end, len(synced))]
	}
	const sector = 512
	lostOneIn := 2 << random.IntN(8)
	for at := 0; at < len(written); at += sector { // it wrote sectors in an order of its own
		if random.IntN(lostOneIn) > 0 {
			copy(left[at:], written[at:min(at+sector, len(written))])
		}
	}
	return left
}

// damage harms a file where it had been synced: it is deleted, cut short, or has a bit flipped or a block zeroed.
func damage(random *rand.Rand, path string) error {
	content, err := readIfThere(path)
	if err != nil || len(content) == 0 {
		return err
	}
	switch at := random.IntN(len(content)); random.IntN(4) {
	case 0:
		return os.Remove(path)
	case 1:
		content = content[:at]
	case 2:
		content[at] ^= 1 << random.IntN(8)
	default:
		clear(content[at:min(at+4096, len(content))])
	}
	return os.WriteFile(path, content, 0o600)
}

func readIfThere(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}
