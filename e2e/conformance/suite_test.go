// Package conformance runs the official MCP conformance suite against the built
// writehold binary: as a server to hosts, and as a client of servers.
package conformance

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

func TestMain(m *testing.M) { harness.Main(m) }

const legacy, modern = "2025-11-25", "2026-07-28"

// suite returns the command that starts the conformance suite.
func suite(t *testing.T) []string {
	t.Helper()
	command := harness.Node(t, "node_modules/@modelcontextprotocol/conformance/dist/index.js")
	err := exec.Command(command[0], "-e", "process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)").Run()
	testenv.Need(t, "Node 22 or later first on PATH", err)
	_, err = os.Stat(command[1])
	testenv.Need(t, "`npm install` in e2e/node", err)
	return command
}

// build compiles a main package and returns the program's path.
func build(t *testing.T, pkg string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), filepath.Base(pkg))
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, pkg).CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", pkg, err, out)
	}
	return program
}

// A check is one finding of a scenario.
type check struct{ ID, Status, ErrorMessage, Description string }

func (c check) failed() bool { return c.Status == "FAILURE" }

func (c check) String() string {
	return c.Status + " " + c.ID + ": " + c.Description + " " + c.ErrorMessage
}

// An outcome is what one scenario found.
type outcome struct {
	checks []check
	stderr string // of the client, in a client scenario
}

func (o outcome) count(status string) (n int) {
	for _, c := range o.checks {
		if c.Status == status {
			n++
		}
	}
	return n
}

// resultFolder matches what the suite puts around a scenario's name.
var resultFolder = regexp.MustCompile(`-\d{4}-\d\d-\d\dT[\d-]+Z$`)

// run runs the suite and returns each scenario's outcome. The suite's exit code
// is of no use: it ignores the scenarios that a revision does not score.
func run(t *testing.T, command []string, args ...string) map[string]outcome {
	t.Helper()
	dir := t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], slices.Concat(command[1:], args, []string{"--output-dir", dir})...)
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	out, exit := cmd.CombinedOutput()

	outcomes := map[string]outcome{}
	results := os.DirFS(dir)
	err := fs.WalkDir(results, ".", func(path string, _ fs.DirEntry, err error) error {
		folder, ok := strings.CutSuffix(path, "/checks.json")
		if err != nil || !ok {
			return err
		}
		text, err := fs.ReadFile(results, path)
		if err != nil {
			return err
		}
		stderr, _ := fs.ReadFile(results, folder+"/stderr.txt") // only client scenarios have one
		found := outcome{stderr: string(stderr)}
		err = json.Unmarshal(text, &found.checks)
		outcomes[strings.TrimPrefix(resultFolder.ReplaceAllString(folder, ""), "server-")] = found
		return err
	})
	if err != nil || ctx.Err() != nil || len(outcomes) == 0 {
		t.Fatalf("the suite did not finish (%v, %v):\n%s", exit, err, out)
	}
	return outcomes
}
