package git

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/program"
)

// The bounds of what is kept of a site's repositories, and of one answer of the site.
const (
	maxMirror      = 1 << 30
	maxMirrorFiles = 600
	maxMirrorAge   = 14 * 24 * time.Hour
	maxFetched     = 256 << 20
	abandonedAfter = 24 * time.Hour // a scratch repository, whose gateway must have died
)

// A scratch is a repository that holds one push's pack for as long as its request lasts. Writehold writes
// all of its settings, and git gets none from anywhere else, so nothing in a push can make git start a program.
type scratch struct {
	cache, dir string
	mirror     string // a folder of objects that came from the site itself, which outlasts the push
	format     format
	answered   map[string]set // what lies between commits, which force and each preview ask alike
}

func newScratch(cache string, r *remote) (*scratch, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return nil, errors.New("writehold needs the git program to read a push. Install git where the gateway runs")
	}
	name := fmt.Sprintf("%.16x", sha256.Sum256([]byte(r.host+r.path+" "+string(r.format))))
	s := &scratch{cache: cache, mirror: filepath.Join(cache, "git-mirror", name), format: r.format}
	s.answered = map[string]set{}
	s.removeAbandoned()
	var err error
	s.dir, err = os.MkdirTemp(cache, "git-push-")
	if err != nil {
		return nil, err
	}
	settings := "[core]\nrepositoryformatversion=1\nbare=true\nbigFileThreshold=8m\ndeltaBaseCacheLimit=32m\n" +
		"fsync=none\n[pack]\nthreads=2\nwindowMemory=32m\ndeltaCacheSize=32m\nwriteReverseIndex=false\n" +
		"[extensions]\nobjectFormat=" + string(s.format) + "\n"
	err = errors.Join(
		os.MkdirAll(filepath.Join(s.objects(), "pack"), 0o700),
		os.Mkdir(filepath.Join(s.dir, "refs"), 0o700),
		os.WriteFile(filepath.Join(s.dir, "HEAD"), []byte("ref: refs/heads/none\n"), 0o600),
		os.WriteFile(filepath.Join(s.dir, "config"), []byte(settings), 0o600))
	if err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

func (s *scratch) objects() string { return filepath.Join(s.dir, "objects") }

func (s *scratch) remove() { os.RemoveAll(s.dir) }

// git prepares a subcommand, which sees only the push's own objects unless variables say otherwise.
func (s *scratch) git(ctx context.Context, variables []string, args ...string) *exec.Cmd {
	cmd := program.Command(ctx, s.dir, append([]string{"git"}, args...)...)
	cmd.WaitDelay = time.Second
	cmd.Env = append([]string{
		"GIT_DIR=" + s.dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_ATTR_NOSYSTEM=1",
		"GIT_ALLOW_PROTOCOL=", "GIT_NO_REPLACE_OBJECTS=1", "LC_ALL=C", "PATH=" + os.Getenv("PATH"),
	}, variables...)
	return cmd
}

// withMirror lets a subcommand see the mirror too. The path is relative, since the variable is a list.
func (s *scratch) withMirror() []string {
	return []string{"GIT_ALTERNATE_OBJECT_DIRECTORIES=../git-mirror/" + filepath.Base(s.mirror)}
}

func run(cmd *exec.Cmd, input io.Reader, output io.Writer) error {
	var complaint bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, output, &complaint
	err := cmd.Run()
	if err == nil {
		return nil
	}
	said, _, _ := strings.Cut(complaint.String(), "\n")
	return fmt.Errorf("git %s failed: %s", cmd.Args[1], phrase.Clip(cmp.Or(said, err.Error()), 300))
}

// index stores a pack in a folder of objects, and returns their ids. Git works out each id from the content.
func (s *scratch) index(ctx context.Context, folder string, pack io.Reader) (set, error) {
	var output bytes.Buffer
	cmd := s.git(ctx, []string{"GIT_OBJECT_DIRECTORY=" + folder}, "index-pack", "--stdin")
	if err := run(cmd, pack, &output); err != nil {
		return nil, err
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(output.String(), "pack\t"), "\n")
	index, err := os.ReadFile(filepath.Join(folder, "pack", "pack-"+name+".idx"))
	const idsAt = 8 + 256*4 // after a header, and running counts of which the last is the total
	if err != nil || len(index) < idsAt {
		return nil, cmp.Or(err, errPack)
	}
	size, count := s.format.digits()/2, int(binary.BigEndian.Uint32(index[idsAt-4:]))
	ids := make(set, count)
	for id := range slices.Chunk(index[idsAt:min(len(index), idsAt+count*size)], size) {
		ids[hex.EncodeToString(id)] = true
	}
	return ids, nil
}

// keep adds a pack of the site's to the mirror.
func (s *scratch) keep(ctx context.Context, pack io.Reader) (set, error) {
	limited := &io.LimitedReader{R: pack, N: maxFetched}
	ids, err := s.index(ctx, s.mirror, limited)
	if err != nil && limited.N == 0 {
		err = fmt.Errorf("the site would send more than the limit of %d MiB for it", maxFetched>>20)
	}
	return ids, err
}

// trimMirrors removes the oldest files of the site's mirrors until they are within bounds.
// That needs no lock: whoever misses an object fetches it again.
func (s *scratch) trimMirrors() {
	type file struct {
		path string
		fs.FileInfo
	}
	var files []file
	for _, path := range s.glob("git-mirror/*/pack/*") {
		if info, err := os.Stat(path); err == nil {
			files = append(files, file{path, info})
		}
	}
	slices.SortFunc(files, func(a, b file) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for i, f := range files {
		total += f.Size()
		if total > maxMirror || i >= maxMirrorFiles || time.Since(f.ModTime()) > maxMirrorAge {
			os.Remove(f.path)
		}
	}
}

func (s *scratch) removeAbandoned() {
	for _, dir := range s.glob("git-push-*") {
		if info, err := os.Stat(dir); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			os.RemoveAll(dir)
		}
	}
}

func (s *scratch) glob(pattern string) (paths []string) {
	names, _ := fs.Glob(os.DirFS(s.cache), pattern)
	for _, name := range names {
		paths = append(paths, filepath.Join(s.cache, name))
	}
	return paths
}
