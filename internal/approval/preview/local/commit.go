package local

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval/preview"
)

const (
	maxListed    = 500    // files of one commit
	maxAllListed = 2_000  // files of all the commits together
	maxCommitted = 50_000 // files that are looked at for one commit
)

var errSecondCommit = errors.New("the command makes another commit first, and what that leaves is not known yet")

// A selection is the files that git add or git commit takes from the work tree.
type selection struct {
	*repository
	pathspecs          []string // none means all
	untracked, ignored bool
}

// An entry is a file as HEAD has it, and as the commit would. Each is a mode and an id, or empty for no file.
type entry struct{ before, after string }

func (w *walk) commit(ctx context.Context, r *repository, before *pending, words []word, step *preview.GitStep) error {
	o, err := commitSyntax.parse("commit", words)
	switch {
	case err != nil:
		return err
	case o.has("--dry-run"):
		return errors.New("it is a dry run")
	case strings.Contains(o.given["--fixup"].text, "reword:"):
		return errors.New("writehold does not follow git commit --fixup=reword")
	case before.unmade > 0:
		if !o.has("--amend") {
			before.unmade++
		}
		return errSecondCommit
	}
	before.unmade, before.amended = 1, o.has("--amend")
	step.Branch, err = r.branch(ctx, before)
	if err == nil {
		step.Head, err = r.commitOf(ctx, "HEAD")
	}
	if err != nil {
		return err
	}
	if before.amended && step.Head != "" {
		last, err := w.commits(ctx, r, step.Head+"^!")
		if err != nil || last.Count != 1 {
			return cmp.Or(err, errors.New("the commit to amend could not be read"))
		}
		step.Amends = &last.Newest[0]
	}
	entries, err := w.entries(ctx, r, step.Head, before.adds, o)
	step.Files = w.filesOf(r, entries)
	return err
}

// branch returns the name of the branch that HEAD would be on, or "" if it is detached.
func (r *repository) branch(ctx context.Context, before *pending) (string, error) {
	if before.newBranch != "" {
		return before.newBranch, nil
	}
	ref, err := r.ask(ctx, "symbolic-ref", "--quiet", "HEAD")
	return strings.TrimPrefix(ref, heads), err
}

// entries returns what the index would hold that differs from head, after the adds and the commit's own options.
func (w *walk) entries(
	ctx context.Context, r *repository, head string, adds []selection, o options,
) (map[string]entry, error) {
	entries, err := r.staged(ctx, head)
	if err != nil {
		return nil, err
	}
	for _, add := range adds {
		if _, err := w.take(ctx, add, entries); err != nil {
			return nil, err
		}
	}
	switch {
	case o.has("-a"):
		_, err = w.take(ctx, selection{repository: r}, entries)
	case o.operands != nil:
		var named map[string]bool
		named, err = w.take(ctx, selection{repository: r, pathspecs: o.operands}, entries)
		maps.DeleteFunc(entries, func(path string, _ entry) bool { return !named[path] && !o.has("-i") })
	case o.has("-o"):
		clear(entries)
	}
	return entries, err
}

func (r *repository) staged(ctx context.Context, head string) (entries map[string]entry, err error) {
	if head == "" { // there is no commit yet, so it is compared with the empty tree
		if head, err = r.ask(ctx, "hash-object", "-t", "tree", "--stdin"); err != nil {
			return nil, err
		}
	}
	listing, err := r.ask(ctx, "diff-index", "--cached", "--raw", "-z", "--no-abbrev", "--no-renames",
		"--ita-invisible-in-index", "--ignore-submodules=dirty", head, "--")
	entries = map[string]entry{}
	for pair := range slices.Chunk(split(listing, "\x00"), 2) {
		if f := strings.Fields(strings.TrimPrefix(pair[0], ":")); len(pair) == 2 && len(f) == 5 {
			entries[pair[1]] = entry{object(f[0], f[2]), object(f[1], f[3])}
		}
	}
	return entries, err
}

const noMode = "000000"

func object(mode, id string) string {
	if mode == noMode {
		return ""
	}
	return mode + " " + id
}

// take puts the work tree's state of the selected files into entries. It returns the paths that match.
func (w *walk) take(ctx context.Context, s selection, entries map[string]entry) (map[string]bool, error) {
	// Git would look into a submodule by starting itself there, under settings that have not been turned off.
	args := []string{"status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=dirty", "-uno"}
	if s.untracked || s.pathspecs != nil {
		args = append(args, "-uall")
	}
	if s.untracked && s.ignored {
		args = append(args, "--ignored")
	}
	listing, err := s.ask(ctx, slices.Concat(args, []string{"--"}, s.pathspecs)...)
	lines := split(listing, "\x00")
	if len(lines) > maxCommitted {
		return nil, fmt.Errorf("it takes more than the limit of %d files", maxCommitted)
	}
	matched := map[string]bool{}
	for _, line := range lines {
		var path string
		var e entry
		switch f := strings.SplitN(line, " ", 9); {
		case f[0] == "?" || f[0] == "!":
			path = strings.TrimSuffix(line[2:], "/")
			matched[path] = true
			if !s.untracked {
				continue
			}
			e = entry{entries[path].before, w.inWorkTree(s.repository, path, "")}
		case f[0] == "1" && len(f) == 9 && strings.HasSuffix(f[1], "."): // the index has it as it is
			path, e = f[8], entry{object(f[3], f[6]), object(f[4], f[7])}
		case f[0] == "1" && len(f) == 9:
			path, e = f[8], entry{object(f[3], f[6]), w.inWorkTree(s.repository, f[8], f[5])}
		case f[0] == "u" && strings.Count(line, " ") >= 10:
			path = strings.SplitN(line, " ", 11)[10]
			e = entry{entries[path].before, w.inWorkTree(s.repository, path, f[6])}
		default:
			continue
		}
		entries[path], matched[path] = e, true
	}
	return matched, err
}

// inWorkTree returns a file as git would store it, so that staging it later changes nothing. Mode may be empty.
func (w *walk) inWorkTree(r *repository, name, mode string) string {
	path := filepath.Join(r.top, filepath.FromSlash(name))
	info, err := os.Lstat(path)
	if mode == noMode || err != nil {
		return ""
	}
	if mode == "" {
		mode = modeOf(info)
	}
	var text string
	if info.Mode()&fs.ModeSymlink != 0 {
		text, _ = os.Readlink(path)
	} else if c := w.readResolved(path, w.isCredential(path)); c.why == "" {
		text = c.text
	} else {
		return object(mode, c.version)
	}
	hash := sha1.New()
	if r.setting("extensions.objectformat") == "sha256" {
		hash = sha256.New()
	}
	fmt.Fprintf(hash, "blob %d\x00%s", len(text), text)
	return object(mode, fmt.Sprintf("%x", hash.Sum(nil)))
}

func modeOf(info fs.FileInfo) string {
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		return "120000"
	case info.Mode()&0o100 != 0:
		return "100755"
	}
	return "100644"
}

func (w *walk) filesOf(r *repository, entries map[string]entry) (files preview.GitFiles) {
	version := sha256.New()
	for _, path := range slices.Sorted(maps.Keys(entries)) {
		e, state := entries[path], "modified"
		switch {
		case e.before == e.after:
			continue
		case e.before == "":
			state = "added"
		case e.after == "":
			state = "deleted"
		}
		fmt.Fprintf(version, "%s\x00%s\x00", path, e.after)
		w.list(&files, r, path, state)
	}
	files.Version = fmt.Sprintf("sha256:%x", version.Sum(nil))
	return files
}

// list counts a file of a commit. Past the limit it names only credential files, which matter most.
func (w *walk) list(files *preview.GitFiles, r *repository, path, state string) {
	files.Count++
	credential := state != "deleted" && w.isCredential(filepath.Join(r.top, path))
	if len(files.First) < maxListed && w.listed < maxAllListed || credential && w.listed < 2*maxAllListed {
		w.listed++
		files.First = append(files.First, preview.GitFile{Path: path, State: state, Credential: credential})
	}
}
