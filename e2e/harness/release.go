package harness

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/writehold/writehold/internal/testenv"
)

// releaseCommit is the release that users upgrade from.
const releaseCommit = "616839c31c334927532ff7d11b30b4be5ecb0434"

// Release returns the path of the released writehold, built from this repository's history.
func Release(t testing.TB) string {
	t.Helper()
	testenv.Slow(t)
	err := exec.Command("git", "cat-file", "-e", releaseCommit).Run()
	testenv.Need(t, "git, and a clone with commit "+releaseCommit, err)
	check(t, buildRelease())
	return executable(filepath.Join(binDir, "release"), "writehold")
}

var buildRelease = sync.OnceValue(func() error {
	return buildShared(releaseCommit, filepath.Join(binDir, "release"), func(root, shared string) error {
		source := shared + "-source" // always the same folder, or Go would compile it anew
		if err := unpackRelease(root, source); err != nil {
			return err
		}
		defer os.RemoveAll(source)
		return goBuild(source, shared, raceFlag(), "./cmd/writehold")
	})
})

func unpackRelease(repository, into string) error {
	archive, err := exec.Command("git", "-C", repository, "archive", "--format=zip", "-0", releaseCommit).Output()
	if err != nil {
		return fmt.Errorf("git archive: %w", err)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	if err := os.RemoveAll(into); err != nil { // what an interrupted run left
		return err
	}
	return os.CopyFS(into, files)
}

// Install puts a binary at a path of the World's own, in place of the one
// installed before, as an upgrade does. What names that path then starts the new one.
func (w *World) Install(binary string) {
	w.T.Helper()
	dir := filepath.Join(binDir, fmt.Sprintf("installed-%p", w)) // a link cannot leave its file system
	check(w.T, os.RemoveAll(dir))
	check(w.T, os.Mkdir(dir, 0o700))
	w.Binary = executable(dir, "writehold")
	check(w.T, os.Link(binary, w.Binary))
}
