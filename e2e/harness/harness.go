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
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait. Only a failing test uses it up.
const Patience = time.Minute

// core says that the package's tests run under -short too.
var core bool

// MainOfCore is Main for a package whose tests `go test -short` runs.
func MainOfCore(m *testing.M) {
	core = true
	Main(m)
}

// Main runs a package's tests and then removes the programs built for them.
// Under -short, each test that needs the binary is skipped.
func Main(m *testing.M) {
	// These tests mostly wait for other processes. -parallel still overrides this.
	flag.Set("test.parallel", fmt.Sprint(3*runtime.GOMAXPROCS(0)))
	var err error
	if binDir, err = os.MkdirTemp("", "writehold-bin-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	for _, end := range slices.Backward(atEnd.ends) {
		end()
	}
	os.RemoveAll(binDir)
	os.Exit(code)
}

var atEnd struct {
	sync.Mutex
	ends []func()
}

// afterTests is Cleanup for what all of a package's tests share.
func afterTests(end func()) {
	atEnd.Lock()
	defer atEnd.Unlock()
	atEnd.ends = append(atEnd.ends, end)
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
