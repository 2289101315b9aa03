package launch_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/testenv"
)

func TestVariablesStandForTextWithinTheirWord(t *testing.T) {
	t.Setenv("DATABASE", "staging")
	for _, test := range []struct {
		written, run string
		fits         bool
	}{
		{"srv --db=${DB}.sqlite", "srv --db=prod.sqlite", true},
		{"srv ${A}/x/${B}", "srv 1/x/2", true},
		{"srv ${A}/x/${B}", "srv 1/y/2", false},
		{"srv a${A}a", "srv a", false},
		{"srv ${DB}", "srv prod --unsafe", false},
		{"srv", "other", false},
		{"srv ${env:DATABASE}", "srv ${env:DATABASE}", true},
		{"srv ${env:DATABASE}", "srv staging", true},
		{"srv ${env:DATABASE}", "srv production", false},
	} {
		written, run := launch.Shape{Command: strings.Fields(test.written)}, launch.Shape{Command: strings.Fields(test.run)}
		if written.Fits(run) != test.fits {
			t.Errorf("%q fits %q: want %t", test.run, test.written, test.fits)
		}
	}
	remote := launch.Shape{URL: "https://u:${SECRET}@example.com/mcp?key=${KEY}"}
	if !remote.Fits(launch.Shape{URL: "https://u:p@example.com/mcp?key=a/b"}) || remote.Fits(launch.Shape{URL: "https://u:p@other.example/@example.com/mcp?key=k"}) {
		t.Error("a variable in a URL does not keep to its part")
	}
	plain := launch.Shape{Command: []string{"srv"}}
	if plain.Fits(launch.Shape{Command: plain.Command, Env: []string{"NODE_OPTIONS"}}) {
		t.Error("a launch with a further variable fits")
	}
}

func TestTrustFollowsWorktreesButNotPretenders(t *testing.T) {
	testenv.Program(t, "git")
	root := launch.Real(t.TempDir())
	in := func(path string) string { return filepath.Join(root, path) }
	for _, line := range []string{"init project", "-C project -c user.name=t -c user.email=t@example.com commit --allow-empty -m first", "-C project worktree add ../beside"} {
		git := exec.Command("git", strings.Fields(line)...)
		git.Dir, git.Env = root, []string{"HOME=" + root, "PATH=" + os.Getenv("PATH")}
		if output, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git %s: %s", line, output)
		}
	}
	for _, dir := range []string{"project/sub", "beside/sub", "project-two", "pretender"} {
		os.MkdirAll(in(dir), 0o700)
	}
	os.WriteFile(in("pretender/.git"), []byte("gitdir: ../project/.git/worktrees/beside\n"), 0o600)
	for dir, want := range map[string]bool{"project": true, "project/sub": true, "beside": true, "beside/sub": true, "project-two": false, "pretender": false, ".": false} {
		if launch.Within(in("project"), in(dir)) != want {
			t.Errorf("%s is within the project: want %t", dir, want)
		}
	}
}
