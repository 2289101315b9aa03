package store

import (
	"errors"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

// On SQLite it takes another process, which e2e/operations has.
func TestSessionThatHoldsPostgreSQLIsNamed(t *testing.T) {
	dir := t.TempDir()
	s, other := openTest(t, dir), openTest(t, dir)
	must(t, other.Hindrance())
	if !s.Shared() {
		return
	}
	release, done := make(chan struct{}), make(chan error)
	go func() { done <- s.Update(func(*Tx) error { <-release; return nil }) }()
	func() {
		defer close(release)
		harness.Eventually(t, "the holder to be named", func() bool { return errors.Is(other.Hindrance(), ErrHeld) })
	}()
	must(t, errors.Join(<-done, other.Hindrance()))
}
