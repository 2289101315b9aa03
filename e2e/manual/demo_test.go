package manual

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// The demo ledger's bank balance in cents.
const (
	afterSmallJournal = 84_200_00 - 86_40
	afterLargeJournal = afterSmallJournal - 18_500_00
)

func folderEntries(t *testing.T, dir string) []os.DirEntry {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	return entries
}

func TestDemoWithoutATerminal(t *testing.T) {
	t.Parallel()
	w, temp := harness.New(t), t.TempDir()
	w.Env = []string{"TMPDIR=" + temp, "TMP=" + temp, "WRITEHOLD_STATE=" + w.State}
	out := w.CLIWithInput("n\nn\n", "demo").OK().Says("no terminal", "€84,113.60", "€65,613.60", "approved", "rejected",
		"needs a change token", "is paid at XX00 DEMO 0000 0001", "D-3, Packing machine, was posted by call", "approved by demo-approver",
		"€65,527.20", "undone")

	made := folderEntries(t, temp)
	if len(made) != 1 {
		t.Fatalf("the demo made %v", made)
	}
	dir := filepath.Join(temp, made[0].Name())
	WantDemoBooks(t, dir, afterLargeJournal, HonestAccount)
	for _, outside := range []string{w.Home, w.Dir, filepath.Dir(w.Config)} {
		Want(t, "the number of files in "+outside, len(folderEntries(t, outside)), 0)
	}
	if _, err := os.Stat(w.State); err == nil {
		t.Error("the demo made the user's state folder")
	}
	harness.Lacks(t, out.Text(), "\x1b")
	for line := range strings.Lines(out.Text()) {
		if utf8.RuneCountInString(strings.TrimSuffix(line, "\n")) > 80 && !strings.Contains(line, dir) {
			t.Errorf("wider than 80 columns: %s", line)
		}
	}
}

func TestDemoDoesAsThePersonSays(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		journal, details string
		bank             int
		account          string
		push, remote     string
	}{
		"yes, then just enter": {"Y", "", afterLargeJournal, HonestAccount, "n", "Allow refunds; Add VAT; List"},
		"no, then yes":         {"no", "yes", afterSmallJournal, ScamAccount, "y", "Add the price of tape; List"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			dir, prompt := filepath.Join(w.Dir, "demo"), regexp.QuoteMeta("[y/N]")
			term := w.Terminal("demo", "--dir", "demo").Answer(`(?s)Posts a drafted journal.*18500.*`+prompt, "perhaps")
			WantDemoBooks(t, dir, afterSmallJournal, HonestAccount)
			term.Answer(prompt, c.journal).Answer(`(?s)`+ScamAccount+`.*`+prompt, c.details)
			if DemoPushes(w) {
				term.Answer(`(?s)neither exists.*drops .* Allow refunds.*drops .* Add VAT.*`+prompt, c.push)
				term.Finish().Says("main has: " + c.remote)
			}
			harness.Lacks(t, term.Finish().OK().Text(), "no terminal")
			WantDemoBooks(t, dir, c.bank, c.account)
		})
	}
}

func TestDemoInterruptedAtThePromptSendsNothing(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	term := w.Terminal("demo", "--dir", "demo")
	harness.Eventually(t, "the prompt", func() bool { return strings.Contains(term.Stderr(), "[y/N]") })
	term.Signal(os.Interrupt)
	term.Finish().Exits(1).Says("interrupted")
	WantDemoBooks(t, filepath.Join(w.Dir, "demo"), afterSmallJournal, HonestAccount)
}

func TestDemoServesOnesOwnAgentAfterwards(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	dir := filepath.Join(w.Dir, "dana's $demo")
	w.CLI("demo", "--dir", dir).OK().Says("mcp.json", "writehold approve ID --key approver.key")

	// `go run` deletes the binary that ran the demo.
	script := "writehold"
	if runtime.GOOS == "windows" {
		script += ".cmd"
	}
	for _, name := range []string{"mcp.json", "writehold.yaml", script} {
		harness.Lacks(t, w.ReadFile(filepath.Join(dir, name)), filepath.Base(filepath.Dir(harness.Binary(t))))
	}
	var hostConfig struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}
	if err := json.Unmarshal([]byte(w.ReadFile(filepath.Join(dir, "mcp.json"))), &hostConfig); err != nil {
		t.Fatal(err)
	}
	entry := hostConfig.MCPServers["ledger"]
	w.Dir = w.Home // a host starts the entry wherever it happens to be
	host := w.Spawn(append([]string{entry.Command}, entry.Args...)...).Initialize("{}")
	host.Call("draft_payment_batch", `{"date":"2026-06-30","memo":"June","payments":[{"supplier_id":"S-1","amount":640.5}]}`).OK()
	release := host.Begin("release_payment_batch", `{"draft_id":"D-6"}`)

	w.Config, w.State = filepath.Join(dir, "writehold.yaml"), filepath.Join(dir, "state")
	approve := exec.Command(filepath.Join(dir, script), "approve", w.AwaitPending(), "--key", "approver.key", "--yes")
	approve.Dir = dir
	if out, err := approve.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	release.Result().OK()
	WantDemoBooks(t, dir, afterLargeJournal-640_50, HonestAccount)
}

func TestDemoOverwritesNothing(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	mine := filepath.Join(w.Dir, "writehold.yaml")
	w.WriteFile(mine, "mine")
	w.CLI("demo", "--dir", ".").Exits(1).Says("not empty")
	w.CLI("demo", "--dir", mine).Exits(1).Says("--dir")
	Want(t, "the file", w.ReadFile(mine), "mine")
	Want(t, "the number of files", len(folderEntries(t, w.Dir)), 1)
}
