package git

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
)

// maxRead is the size of the largest object that is read into memory.
const maxRead = 8 << 20

// A set holds ids.
type set map[string]bool

func (s set) has(id string) bool { return s[id] }

func (s set) add(ids []string) {
	for _, id := range ids {
		s[id] = true
	}
}

func (s set) sorted() []string { return slices.Sorted(maps.Keys(s)) }

// objects reads those of a push and of the mirror, and fills the mirror from the site. It serves one job.
type objects struct {
	*scratch
	ctx    context.Context
	remote *remote

	reader    *exec.Cmd // git cat-file, once it is needed
	questions io.WriteCloser
	answers   *bufio.Reader
	commits   map[string]*commit
	snapshots set // commits that were fetched alone
	fetched   bool
}

func (s *scratch) open(ctx context.Context, r *remote) (*objects, error) {
	o := &objects{scratch: s, ctx: ctx, remote: r, commits: map[string]*commit{}, snapshots: set{}}
	return o, os.MkdirAll(filepath.Join(s.mirror, "pack"), 0o700)
}

func (o *objects) close() {
	if o.reader != nil {
		o.reader.Process.Kill()
		o.reader.Wait()
	}
	if o.fetched {
		o.trimMirrors()
	}
}

// An object has no data if it is over maxRead.
type object struct {
	kind string
	size int64
	data []byte
}

func (o *objects) read(id string) (found object, err error) {
	if o.reader == nil {
		if err := o.startReader(); err != nil {
			return found, err
		}
	}
	fmt.Fprintln(o.questions, id)
	line, err := o.answers.ReadString('\n')
	fields := strings.Fields(line)
	if err != nil || len(fields) != 3 {
		return found, fmt.Errorf("the object %s is neither in the push nor to be had from the site", phrase.Short(id))
	}
	found.kind = fields[1]
	found.size, _ = strconv.ParseInt(fields[2], 10, 64)
	if found.size <= maxRead {
		found.data = make([]byte, found.size)
	}
	if _, err := io.ReadFull(o.answers, found.data); err != nil {
		return found, err
	}
	_, err = io.CopyN(io.Discard, o.answers, found.size-int64(len(found.data))+1)
	return found, err
}

func (o *objects) startReader() (err error) {
	cmd := o.git(o.ctx, o.withMirror(), "cat-file", "--batch")
	o.questions, err = cmd.StdinPipe()
	if err != nil {
		return err
	}
	answers, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		o.reader, o.answers = cmd, bufio.NewReader(answers)
	}
	return err
}

// fetch returns the ids of what the site sent.
func (o *objects) fetch(w wish) (ids set, err error) {
	o.fetched = true
	err = o.remote.fetch(o.ctx, w, func(pack io.Reader) error {
		ids, err = o.keep(o.ctx, pack)
		return err
	})
	return ids, err
}

// need fetches, in one request, those of the objects that are not here.
func (o *objects) need(ids set) error {
	delete(ids, "")
	if len(ids) == 0 {
		return nil
	}
	var listing strings.Builder
	check := o.git(o.ctx, o.withMirror(), "cat-file", "--batch-check", "--buffer")
	if err := run(check, asLines(ids.sorted()), &listing); err != nil {
		return err
	}
	var missing []string
	for line := range strings.Lines(listing.String()) {
		if id, isMissing := strings.CutSuffix(line, " missing\n"); isMissing {
			missing = append(missing, id)
		}
	}
	if missing == nil {
		return nil
	}
	_, err := o.fetch(wish{wants: missing, alone: true})
	return err
}

// needCommits is need for commits whose files will be compared. The original protocol
// gives no tree or file by its id, so there each commit is fetched with all of its own.
func (o *objects) needCommits(ids set) error {
	if err := o.remote.learnCapabilities(o.ctx); err != nil || o.remote.version2 {
		return cmp.Or(err, o.need(ids))
	}
	maps.DeleteFunc(ids, func(id string, _ bool) bool { return id == "" || o.snapshots[id] })
	if len(ids) == 0 {
		return nil
	}
	maps.Copy(o.snapshots, ids)
	_, err := o.fetch(wish{wants: ids.sorted(), alone: true})
	return err
}

func asLines(ids []string) io.Reader { return strings.NewReader(strings.Join(ids, "\n") + "\n") }

// readAs returns the data of an object that must be of one kind.
func (o *objects) readAs(kind, id string) ([]byte, error) {
	switch found, err := o.read(id); {
	case err != nil:
		return nil, err
	case found.kind != kind:
		return nil, fmt.Errorf("%s is a %s, where a %s must be", phrase.Short(id), found.kind, kind)
	case found.size > maxRead:
		return nil, overLimit("the %s %s is over the limit of %d MiB", kind, phrase.Short(id), maxRead>>20)
	default:
		return found.data, nil
	}
}

// A commit is as much of one as walking needs.
type commit struct {
	tree    string
	parents []string
}

func (o *objects) commit(id string) (*commit, error) {
	if c := o.commits[id]; c != nil {
		return c, nil
	}
	data, err := o.readAs("commit", id)
	if err != nil {
		return nil, err
	}
	c := parseCommit(data, o.format)
	if c == nil {
		return nil, fmt.Errorf("the commit %s is damaged", phrase.Short(id))
	}
	o.commits[id] = c
	return c, nil
}

// parseCommit returns nil for a damaged one. As for git, parents are only those lines that follow the tree at once.
func parseCommit(data []byte, f format) *commit {
	c := &commit{}
	c.tree, data = cutID(data, "tree ", f)
	for c.tree != "" && bytes.HasPrefix(data, []byte("parent ")) {
		var parent string
		parent, data = cutID(data, "parent ", f)
		if parent == "" {
			return nil
		}
		c.parents = append(c.parents, parent)
	}
	header, _, _ := bytes.Cut(data, []byte("\n\n"))
	if c.tree == "" || bytes.Contains(header, []byte("\nparent ")) || bytes.Contains(header, []byte("\ntree ")) {
		return nil // another program than git might believe those lines
	}
	return c
}

// cutID reads a first line that names an object. The id is empty if there is no such line.
func cutID(data []byte, key string, f format) (id string, rest []byte) {
	line, rest, _ := bytes.Cut(data, []byte("\n"))
	value, found := bytes.CutPrefix(line, []byte(key))
	if !found || len(value) != f.digits() || !f.isID(string(value)) {
		return "", nil
	}
	return string(value), rest
}

// An entry is a name's place in a tree. The zero entry is of a name that is not there.
type entry struct {
	mode uint32
	id   string
}

// The kinds of entry, as the high bits of a mode.
const modeKind, modeFolder, modeFile, modeLink, modeSubmodule = 0o170000, 0o40000, 0o100000, 0o120000, 0o160000

// tree returns a tree's entries, and none for the empty id.
func (o *objects) tree(id string) (map[string]entry, error) {
	if id == "" {
		return nil, nil
	}
	data, err := o.readAs("tree", id)
	if err != nil {
		return nil, err
	}
	entries := parseTree(data, o.format)
	if entries == nil {
		return nil, fmt.Errorf("the tree %s is damaged, or has a name twice", phrase.Short(id))
	}
	return entries, nil
}

// parseTree returns nil for a tree in which one entry could hide another.
func parseTree(data []byte, f format) map[string]entry {
	entries, size := map[string]entry{}, f.digits()/2
	for len(data) > 0 {
		head, rest, _ := bytes.Cut(data, []byte{0})
		octal, name, _ := strings.Cut(string(head), " ")
		mode, err := strconv.ParseUint(octal, 8, 16)
		known := slices.Contains([]uint64{modeFolder, modeFile, modeLink, modeSubmodule}, mode&modeKind)
		ambiguous := name == "" || strings.Contains(name, "/") || entries[name].id != ""
		if err != nil || !known || len(rest) < size || ambiguous {
			return nil
		}
		entries[name], data = entry{uint32(mode), hex.EncodeToString(rest[:size])}, rest[size:]
	}
	return entries
}
