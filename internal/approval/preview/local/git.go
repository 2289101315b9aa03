package local

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/program"
)

const (
	gitPatience  = 10 * time.Second // for all that one preview asks of git
	maxGitOutput = 32 << 20
)

// A repository asks git questions. Whoever can write its files can name programs in its settings, so it
// uses only subcommands that show no content and check no signature, and turns off every other way to start one.
type repository struct {
	dir, top string // git always runs in dir: from anywhere else it might find other settings
	settings map[string][]string
	guards   []string // options that go before every subcommand
}

var gitEnvironment = []string{
	"GIT_OPTIONAL_LOCKS=0",     // the index is not written
	"GIT_ALLOW_PROTOCOL=",      // no remote is reached, not even for an object that a partial clone lacks
	"GIT_NO_LAZY_FETCH=1",      // nor is a fetch started
	"GIT_NO_REPLACE_OBJECTS=1", // a push sends the true commits
	"GIT_TERMINAL_PROMPT=0",
	"LC_ALL=C",
}

// openRepository finds the repository that holds dir.
func openRepository(ctx context.Context, dir string) (*repository, error) {
	dir, known := fspath.Resolve(filepath.FromSlash(dir))
	if info, err := os.Stat(dir); !known || err != nil || !info.IsDir() {
		return nil, errors.New("its folder does not exist yet, or it is not certain where that is")
	}
	r := &repository{dir: dir, settings: map[string][]string{}}
	r.guards = []string{"--no-pager", "-c", "core.fsmonitor=", "-c", "core.hooksPath=" + os.DevNull}
	top, err := r.ask(ctx, "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, err
	}
	listing, err := r.ask(ctx, "config", "--list", "-z")
	if err != nil {
		return nil, err
	}
	if !fspath.Inside(dir, filepath.FromSlash(top)) {
		return nil, errors.New("the repository's files are not where its folder is")
	}
	r.top = filepath.FromSlash(top)
	for _, entry := range split(listing, "\x00") {
		key, value, hasValue := strings.Cut(entry, "\n")
		if !hasValue {
			value = "true"
		}
		if strings.HasPrefix(key, "filter.") && r.settings[key] == nil {
			if strings.Contains(key, "=") { // -c would cut the name there
				return nil, errors.New("the repository has a filter that cannot be turned off")
			}
			r.guards = append(r.guards, "-c", key+"=")
		}
		r.settings[key] = append(r.settings[key], value)
	}
	return r, nil
}

// setting returns the value that counts. Git lists a key in lower case, but for the name in its middle.
func (r *repository) setting(key string) string {
	values := r.settings[key]
	if values == nil {
		return ""
	}
	return values[len(values)-1]
}

func (r *repository) isSet(key string) bool {
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(r.setting(key)))
}

// ask returns what a subcommand prints, without its last newline. Whatever
// comes from the call must follow "--", or have been seen not to start with a dash.
func (r *repository) ask(ctx context.Context, args ...string) (string, error) {
	return r.askAbout(ctx, "", args...)
}

func (r *repository) askAbout(ctx context.Context, input string, args ...string) (string, error) {
	git := program.Command(ctx, "", slices.Concat([]string{"git"}, r.guards, args)...)
	var output, complaint bounded
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_CONFIG=") // it would hide the filters from git config alone
	})
	git.Dir, git.Env, git.WaitDelay = r.dir, append(inherited, gitEnvironment...), time.Second
	git.Stdin, git.Stdout, git.Stderr = strings.NewReader(input), &output, &complaint
	switch err := git.Run(); {
	case err == nil:
		return strings.TrimSuffix(output.text.String(), "\n"), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("git did not answer within %s", gitPatience)
	case output.full:
		return "", fmt.Errorf("git's answer is over the limit of %d MiB", maxGitOutput>>20)
	default:
		said, _, _ := strings.Cut(complaint.text.String(), "\n")
		if git.ProcessState.ExitCode() == 1 && said == "" {
			return "", nil // how --quiet says that there is no such thing
		}
		return "", fmt.Errorf("git %s failed: %s", args[0], phrase.Clip(cmp.Or(said, err.Error()), 300))
	}
}

// commitOf returns the commit that a revision names, or "" if there is none.
func (r *repository) commitOf(ctx context.Context, revision string) (string, error) {
	if strings.HasPrefix(revision, "-") || strings.HasPrefix(revision, "^") {
		return "", nil
	}
	id, err := r.ask(ctx, "rev-parse", "--quiet", "--verify", revision+"^{commit}")
	if strings.Trim(id, "0123456789abcdef") != "" {
		return "", nil
	}
	return id, err
}

// bounded keeps what a program prints, and fails past the limit.
type bounded struct {
	text bytes.Buffer
	full bool
}

func (b *bounded) Write(p []byte) (int, error) {
	b.full = b.text.Len()+len(p) > maxGitOutput
	if b.full {
		return 0, bytes.ErrTooLarge
	}
	return b.text.Write(p)
}

// split cuts a list whose items each end in a separator, which the last may have lost.
func split(list, separator string) []string {
	if list == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(list, separator), separator)
}
