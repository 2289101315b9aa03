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

	"github.com/writehold/writehold/internal/testenv"
)

// binDir holds this package's copies of the programs. Main makes and removes it.
var binDir string

// Binary returns the path of writehold as the sources now are, with the race
// detector if the tests have it.
func Binary(t testing.TB) string { return program(t, "writehold") }

func program(t testing.TB, name string) string {
	t.Helper()
	if !core {
		testenv.Slow(t)
	}
	check(t, build())
	return executable(binDir, name)
}

func executable(dir, name string) string {
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(dir, name)
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out))), err
})

var build = sync.OnceValue(func() error {
	return buildShared("today", binDir, func(root, shared string) error {
		dependOnSources(root)
		if err := goBuild(root, shared, raceFlag(), "./cmd/writehold"); err != nil {
			return err
		}
		return goBuild(root, shared, "./e2e/harness/pipe")
	})
})

// buildShared has update bring programs up to date in a folder that all packages
// and runs share, so that only the first one links them: `go build` leaves a
// current file alone. Tests run copies, which a later build cannot change under them.
func buildShared(name, copies string, update func(root, shared string) error) error {
	if binDir == "" {
		return errors.New("call harness.Main from TestMain")
	}
	root, err := moduleRoot()
	if err != nil {
		return err
	}
	shared, err := keptFolder(name + root + raceFlag())
	if err != nil {
		return err
	}
	lock := flock.New(shared + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Unlock()
	if err := update(root, shared); err != nil {
		return err
	}
	// A child forked meanwhile would hold a copy open for writing, and Linux runs no such file.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.CopyFS(copies, os.DirFS(shared))
}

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

func raceFlag() string {
	info, ok := debug.ReadBuildInfo()
	return fmt.Sprint("-race=", ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
}
