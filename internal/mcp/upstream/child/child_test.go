//go:build unix

package child

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// stubborn ignores the end of its input and SIGTERM, and so does its own child.
// Both hold the file named by $0 open until they die.
const stubborn = `trap '' TERM; exec 3>"$0"; sleep 60 & echo ready >&3; wait`

var plainPath = []string{"PATH=/usr/bin:/bin"}

// With this variable set the test binary stands in for writehold.
const parentVariable = "CHILD_TEST_WITNESS"

func TestMain(m *testing.M) {
	if witness := os.Getenv(parentVariable); witness != "" {
		p, _ := Start([]string{"sh", "-c", stubborn, witness}, plainPath, "", nil, nil)
		io.Copy(io.Discard, os.Stdin)
		p.Stop()
		return
	}
	os.Exit(m.Run())
}

func TestGroupEndsWithItsParent(t *testing.T) {
	for name, end := range map[string]func(*exec.Cmd, io.Closer){
		"by Stop":    func(_ *exec.Cmd, input io.Closer) { input.Close() },
		"by SIGKILL": func(parent *exec.Cmd, _ io.Closer) { parent.Process.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "witness")
			if err := exec.Command("mkfifo", path).Run(); err != nil {
				t.Fatal(err)
			}
			parent := exec.Command(os.Args[0])
			parent.Env = append(os.Environ(), parentVariable+"="+path)
			input, _ := parent.StdinPipe()
			if err := parent.Start(); err != nil {
				t.Fatal(err)
			}
			defer parent.Wait()
			witness, err := os.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			defer witness.Close()
			lines := bufio.NewScanner(witness)
			if !lines.Scan() {
				t.Fatal("the child did not start")
			}
			end(parent, input)
			gone := make(chan bool, 1)
			go func() { gone <- lines.Scan() }()
			select {
			case <-gone:
			case <-time.After(30 * time.Second):
				t.Fatal("the group is still running")
			}
		})
	}
}

func TestChildHasItsOwnEnvironmentAndEndsWithItsInput(t *testing.T) {
	t.Setenv("OURS", "leaked")
	dir := t.TempDir()
	if err := os.Symlink("/bin/sh", filepath.Join(dir, "only-here")); err != nil {
		t.Fatal(err)
	}
	for _, env := range [][]string{nil, {"PATH=" + dir}} {
		program := "/bin/sh"
		if env != nil {
			program = "only-here"
		}
		p, err := Start([]string{program, "-c", `trap '' TERM; echo "[$OURS]" only-*; echo words >&2; read _; exit 7`}, env, dir, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		line, _ := bufio.NewReader(p.Stdout).ReadString('\n')
		p.Stop()
		if line != "[] only-here\n" || p.ExitStatus() != "exit status 7" || p.StderrTail() != "words" {
			t.Errorf("%q, %q, %q", line, p.ExitStatus(), p.StderrTail())
		}
	}
}

func TestTailDropsAWordThatItCuts(t *testing.T) {
	var kept tail
	io.WriteString(&kept, strings.Repeat("s", 2*tailSize)+" the end\n")
	if kept.String() != "… the end" {
		t.Errorf("%q", kept.String())
	}
}
