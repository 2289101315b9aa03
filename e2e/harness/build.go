package harness

import (
	"crypto/sha256"
	"errors"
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
	"syscall"
	"testing"

	"github.com/gofrs/flock"
)

// binDir holds this package's copies of the programs. Main makes and removes it.
var binDir string

// Binary returns the path of writehold as the sources now are, with the race
// detector if the tests have it.
func Binary(t testing.TB) string { return program(t, "writehold") }

func program(t testing.TB, name string) string {
	t.Helper()
	check(t, build())
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(binDir, name)
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out))), err
})

// build brings the programs up to date in a folder that all packages share, so
// that only the first one links them: `go build` leaves a current file alone.
// The tests run copies, which a later build cannot change under them.
var build = sync.OnceValue(func() error {
	if binDir == "" {
		return errors.New("call harness.Main from TestMain")
	}
	root, err := moduleRoot()
	if err != nil {
		return err
	}
	dependOnSources(root)
	race := fmt.Sprint("-race=", raceEnabled())
	shared, err := keptFolder(root + race)
	if err != nil {
		return err
	}
	lock := flock.New(shared + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Unlock()
	if err := goBuild(root, shared, race, "./cmd/writehold"); err != nil {
		return err
	}
	if err := goBuild(root, shared, "./e2e/harness/pipe"); err != nil {
		return err
	}
	// A child forked meanwhile would hold a copy open for writing, and Linux runs no such file.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.CopyFS(binDir, os.DirFS(shared))
})

// keptFolder returns a folder for one kind of build, which outlasts the test run.
// It is in the user's cache, or below WRITEHOLD_TEST_BIN if that is set.
func keptFolder(kind string) (string, error) {
	parent := os.Getenv("WRITEHOLD_TEST_BIN")
	if parent == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		parent = filepath.Join(cache, "writehold-tests")
	}
	dir := filepath.Join(parent, fmt.Sprintf("%.8x", sha256.Sum256([]byte(kind))))
	return dir, os.MkdirAll(dir, 0o700)
}

func goBuild(module, into string, args ...string) error {
	cmd := exec.Command("go", append([]string{"build", "-buildvcs=false", "-o", into}, args...)...)
	cmd.Dir = module
	if out, err := cmd.CombinedOutput(); err != nil {
		os.Stderr.Write(out) // once, not in every test
		return fmt.Errorf("%v: %w", cmd, err)
	}
	return nil
}

// dependOnSources opens the product's folders. `go test` notes what a test
// opens, and would otherwise reuse a cached pass after the product has changed.
func dependOnSources(root string) {
	os.Stat(filepath.Join(root, "go.mod"))
	for _, dir := range []string{"cmd", "internal", "changetoken"} {
		filepath.WalkDir(filepath.Join(root, dir), func(string, fs.DirEntry, error) error { return nil })
	}
}

func raceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
