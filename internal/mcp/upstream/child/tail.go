package child

import (
	"bytes"
	"io"
	"sync"
)

const tailSize = 2048

// A tail keeps the last tailSize bytes written to it.
type tail struct {
	copyTo io.Writer // nil for nowhere

	mu   sync.Mutex
	text []byte
	cut  bool
}

// Write never fails: a child must not die because nobody reads its log.
func (t *tail) Write(text []byte) (int, error) {
	t.mu.Lock()
	t.text = append(t.text, text...)
	if excess := len(t.text) - tailSize; excess > 0 {
		t.text, t.cut = append(t.text[:0], t.text[excess:]...), true
	}
	t.mu.Unlock()
	if t.copyTo != nil {
		t.copyTo.Write(text)
	}
	return len(text), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := bytes.TrimSpace(t.text)
	if !t.cut {
		return string(text)
	}
	// Half a word could be half a secret, which nobody could recognise and hide.
	if i := bytes.IndexAny(text, " \n"); i >= 0 {
		return "…" + string(text[i:])
	}
	return "…"
}
