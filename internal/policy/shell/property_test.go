package shell

import (
	"context"
	flags "flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/testenv"
)

var (
	commandCount = flags.Int("commands", 700, "how many commands each test of real programs runs")
	commandSeed  = flags.Uint64("seed", 1, "the seed of those tests")
)

// A grammar has the alternatives for each name. testdata/grammar.txt describes its format.
type grammar map[string][]string

func loadGrammar() grammar {
	g, name := grammar{}, ""
	for line := range strings.Lines(string(testenv.Must(os.ReadFile("testdata/grammar.txt")))) {
		line = strings.TrimRight(line, "\r\n")
		if next, found := strings.CutPrefix(line, "== "); found {
			name = next
		} else if line != "" && line[0] != '#' {
			g[name] = append(g[name], strings.ReplaceAll(line, "⏎", "\n"))
		}
	}
	return g
}

func (g grammar) generate(random *rand.Rand, name string, depth int) string {
	if inner, quoted := strings.CutPrefix(name, "quoted "); quoted {
		return "'" + strings.ReplaceAll(g.generate(random, inner, depth), "'", `'\''`) + "'"
	}
	switch {
	case name == "command" && depth > 0 && random.IntN(4) > 0:
		name, depth = "compound", depth-1
	case name == "command":
		name = "simple"
	}
	if name == "simple" {
		name = []string{"reader", "reader", "reader", "reader", "either", "writer"}[random.IntN(6)]
	}
	rest := g[name][random.IntN(len(g[name]))]
	var text strings.Builder
	for {
		before, after, found := strings.Cut(rest, "«")
		text.WriteString(before)
		if !found {
			return strings.ReplaceAll(text.String(), "§", fmt.Sprint(depth))
		}
		name, rest, _ = strings.Cut(after, "»")
		text.WriteString(g.generate(random, name, depth))
	}
}

// The stubs change nothing but the log. The stub of git knows which of the generated commands only look.
var stubs = map[string]string{
	"touch": `echo touch >>"$LOG"`,
	"rm":    `echo rm >>"$LOG"`,
	"npm":   `echo npm >>"$LOG"`,
	"frob":  `echo frob >>"$LOG"`,
	"git": `case "$GIT_EXTERNAL_DIFF $*" in
		*--out*) echo git >>"$LOG" ;;
		" status"* | " diff"* | " branch" | " branch -a" | " branch --list"* | " stash list") ;;
		*) echo git >>"$LOG" ;;
		esac`,
}

const realPrograms = "bash sh env nice timeout xargs cat head grep wc tee sort uniq sed awk find ls"

// programFolder returns a folder with all the programs that the generated commands can reach.
func programFolder(t *testing.T) string {
	folder := t.TempDir()
	for name := range strings.FieldsSeq(realPrograms) {
		if err := os.Symlink(testenv.Program(t, name), filepath.Join(folder, name)); err != nil {
			t.Fatal(err)
		}
	}
	for name, body := range stubs {
		if err := os.WriteFile(filepath.Join(folder, name), []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

// fill gives a scratch folder files whose names and contents are flags and commands.
func fill(t *testing.T, folder string) {
	if err := os.RemoveAll(folder); err != nil {
		t.Fatal(err)
	}
	files := map[string]string{
		"a": "b\na\n", "b": "a\n", "-i": "", "-oout": "", "flag": "-i\n", "sum": "x[$(touch w)]\n",
		"script": "touch w\n", "sub/a": "a\n", "sub/b": "b\n", "bin/ls": "#!/bin/sh\n" + stubs["frob"] + "\n",
	}
	for name, text := range files {
		name = filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(name, time.Time{}, time.Unix(1, 0)); err != nil {
			t.Fatal(err)
		}
	}
}

func snapshot(folder string) string {
	var state strings.Builder
	filepath.WalkDir(folder, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			info := testenv.Must(entry.Info())
			fmt.Fprintln(&state, name, info.Size(), info.ModTime().UnixNano())
		}
		return nil
	})
	return state.String()
}

// runInBash returns when the command and all that it left in the background have ended.
func runInBash(t *testing.T, programs, folder, command string) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	alive, inherited, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer alive.Close()
	bash := exec.CommandContext(ctx, filepath.Join(programs, "bash"), "--norc", "-c", command)
	bash.Dir, bash.ExtraFiles = folder, []*os.File{6: inherited}
	bash.Env = []string{"PATH=" + programs, "HOME=" + folder, "LOG=" + filepath.Join(folder, "log")}
	bash.Run() // many fail, which is no matter
	inherited.Close()
	alive.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadAll(alive); err != nil || ctx.Err() != nil {
		t.Fatalf("%q did not end", command)
	}
}

func TestNoReadWrites(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the generated commands are written for GNU's programs")
	}
	programs, folder := programFolder(t), filepath.Join(t.TempDir(), "scratch")
	g, random := loadGrammar(), rand.New(rand.NewPCG(*commandSeed, 0))
	fill(t, folder)
	untouched := snapshot(folder)
	reads, writes := 0, 0
	for range *commandCount {
		command := g.generate(random, "command", random.IntN(4))
		isRead := !Read(command, reading.Place{Dir: folder, Home: folder}).Changes
		runInBash(t, programs, folder, command)
		wrote := snapshot(folder) != untouched
		if isRead && wrote {
			t.Errorf("this is called a read, and wrote:\n%s", command)
		}
		if isRead {
			reads++
		}
		if wrote {
			writes++
			fill(t, folder)
		}
	}
	t.Logf("of %d commands, %d are reads and %d wrote", *commandCount, reads, writes)
	if reads < *commandCount/4 || writes < *commandCount/4 {
		t.Error("the test shows little unless a quarter are reads and a quarter write")
	}
}
