// Package testenv decides which tests a machine runs, and has what any test may
// need. Only tests import it, and it imports nothing of the product.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Need ends a test that lacks something, which a non-nil err shows. It skips the
// test and says why, except under CI=true, where every test must run and so it fails.
func Need(t testing.TB, what string, err error) {
	t.Helper()
	if err == nil {
		return
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s: %v", what, err)
	}
	t.Skipf("this test needs %s: %v", what, err)
}

// Program returns the path of a program that the test needs. See Need.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	Need(t, name, err)
	return path
}

// Slow skips a test under `go test -short`.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("this test is slow, and -short leaves it out")
	}
}
