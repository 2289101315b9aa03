// Package harness drives the built writehold binary from outside, as a host, a
// person and an MCP server would. It imports nothing of the product.
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
//	func TestHeldWrite(t *testing.T) {
//		w := harness.New(t)
//		ledger := w.Ledger("ledger")
//		w.Signed(`
//			approvers:
//			  dana: {key: {{key "dana"}}}
//			approval: {wait: 0s}
//			servers:
//			  ledger:
//			    {{launch "ledger"}}`)
//		host := w.Run("ledger")
//		id := host.Call("post_entry", `{"amount":5}`).Held()
//		w.As("dana", "approve", id).OK()
//		host.Wait(id).OK()
//		ledger.WantCalls("post_entry", 1)
//	}
//
// JSON travels as strings, byte for byte. Methods that wait or check fail the
// test, so call them from the test's goroutine; Host.Begin starts calls that
// overlap.
package harness

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait. Only a failing test uses it up.
const Patience = time.Minute

var binDir string

// Main runs a package's tests and then removes the programs built for them.
func Main(m *testing.M) {
	// These tests mostly wait for other processes. -parallel still overrides this.
	flag.Set("test.parallel", fmt.Sprint(3*runtime.GOMAXPROCS(0)))
	binDir = os.Getenv("WRITEHOLD_TEST_BIN")
	if binDir != "" { // a folder that keeps them, so that the next run need not link
		os.Exit(m.Run())
	}
	var err error
	if binDir, err = os.MkdirTemp("", "writehold-bin-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	os.RemoveAll(binDir)
	os.Exit(code)
}

// Binary returns the path of writehold, built once for this test run, with the
// race detector if the tests have it.
func Binary(t testing.TB) string { return program(t, "writehold") }

func program(t testing.TB, name string) string {
	t.Helper()
	if err := build(); err != nil {
		t.Fatal(err)
	}
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(binDir, name)
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out))), err
})

var build = sync.OnceValue(func() error {
	if binDir == "" {
		return fmt.Errorf("call harness.Main from TestMain")
	}
	root, err := moduleRoot()
	if err != nil {
		return err
	}
	dependOnSources(root)
	race := fmt.Sprint("-race=", raceEnabled())
	for _, args := range [][]string{{race, "./cmd/writehold"}, {"./e2e/harness/pipe"}} {
		cmd := exec.Command("go", append([]string{"build", "-buildvcs=false", "-o", binDir}, args...)...)
		cmd.Dir = root
		if out, err := cmd.CombinedOutput(); err != nil {
			os.Stderr.Write(out) // once, not in every test
			return fmt.Errorf("%v: %w", cmd, err)
		}
	}
	return nil
})

// dependOnSources opens the product's folders. `go test` notes what a test
// opens, and would otherwise reuse a cached pass after the product has changed.
func dependOnSources(root string) {
	os.Stat(filepath.Join(root, "go.mod"))
	for _, dir := range []string{"cmd", "internal"} {
		filepath.WalkDir(filepath.Join(root, dir), func(string, fs.DirEntry, error) error { return nil })
	}
}

func raceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Eventually polls until done reports true, and fails the test after Patience.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// Contains fails the test unless text holds every one of parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.4000s", part, text)
		}
	}
}

// Lacks fails the test if text holds any of parts.
func Lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q must not be in:\n%.4000s", part, text)
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
