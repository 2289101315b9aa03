package shell

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/testenv"
)

// gitSetup leaves something for every kind of subcommand to change.
const gitSetup = `set -e
git init -q -b main . && git config user.name A && git config user.email a@example.com
echo 1 > a && git add a && git commit -qm one && git branch topic && git tag v1 && git notes add -m note
git remote add origin . && git update-ref refs/remotes/origin/main HEAD && git branch -qu origin/main
echo 2 > a && git commit -qam two && echo 3 > a && git diff > patch && git stash -q
touch -t 200001010000 a && git update-index --refresh && git status`

// gitReads returns the commands that are called reads, of those made of git's own subcommands and their flags.
func gitReads(run func(argv ...string) string) (reads [][]string) {
	isRead := func(argv []string) bool {
		script := ReadArgv(argv, reading.Place{})
		return !script.Changes && !script.External
	}
	operands := [][]string{{}, {"topic"}, {"v1"}, {"patch"}, {"HEAD", "refs/heads/topic"}, {"user.name", "B"}}
	for name := range strings.FieldsSeq(run("git", "--list-cmds=builtins")) {
		if name == "help" || program("git").named(name) == nil { // help starts a viewer
			continue
		}
		words := strings.Fields(run("git", name, "--git-completion-helper-all"))
		// After a flag such as --list or --dry-run, the same word may be called a read where alone it is not.
		starts := [][]string{{"git", name}}
		for _, word := range words {
			if strings.Contains(" list show --list --get --dry-run --check --stdout ", " "+word+" ") {
				starts = append(starts, []string{"git", name, word})
			}
		}
		for letter := 'a'; letter <= 'z'; letter++ {
			words = append(words, "-"+string(letter), strings.ToUpper("-"+string(letter)))
		}
		for _, start := range starts {
			for _, word := range words {
				if strings.HasSuffix(word, "=") {
					word += "topic"
				}
				for _, rest := range operands {
					if argv := slices.Concat(start, []string{word}, rest); isRead(argv) {
						reads = append(reads, argv)
					}
				}
			}
		}
	}
	return reads
}

func TestNoReadOfRealGitWrites(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the setup is written for GNU's programs")
	}
	git, folder := testenv.Program(t, "git"), filepath.Join(t.TempDir(), "scratch")
	run := func(argv ...string) string {
		command := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
		command.Dir = folder
		command.Env = []string{
			"PATH=" + filepath.Dir(git) + ":/usr/bin:/bin", "HOME=" + folder, "GIT_CONFIG_NOSYSTEM=1",
			"GIT_EDITOR=touch edited", "GIT_OPTIONAL_LOCKS=0",
		}
		output, _ := command.Output() // many fail, which is no matter
		return string(output)
	}
	setUp := func() string {
		if err := errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o700)); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(run("sh", "-c", gitSetup), "On branch main") {
			t.Fatal("the repository could not be set up")
		}
		return snapshot(folder)
	}
	setUp()
	reads := gitReads(run)
	if len(reads) < 1000 {
		t.Fatalf("only %d commands are reads", len(reads))
	}
	untouched := setUp()
	order := rand.New(rand.NewPCG(*commandSeed, 0)).Perm(len(reads))
	for _, i := range order[:min(len(order), *commandCount)] {
		run(reads[i]...)
		if snapshot(folder) != untouched {
			t.Errorf("this is called a read, and wrote: %s", strings.Join(reads[i], " "))
			untouched = setUp()
		}
	}
	t.Logf("ran %d of %d reads", min(len(order), *commandCount), len(reads))
}
