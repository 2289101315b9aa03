package hosts

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// Tracked reports whether git tracks the file or what it links to. It reads the
// index itself, because git runs programs that a repository's config names.
func (f *File) Tracked() (bool, error) {
	if tracked, err := Tracked(f.Path); tracked || err != nil {
		return tracked, err
	}
	return Tracked(f.target)
}

// InRepository reports whether a file lies in a git work tree.
func InRepository(path string) bool {
	top, _ := repository(filepath.Dir(fspath.Real(path)))
	return top != ""
}

// repository returns the top of the work tree that holds dir and its git folder, if there is one.
func repository(dir string) (top, gitDir string) {
	for top = dir; ; top = filepath.Dir(top) {
		gitDir = filepath.Join(top, ".git")
		if link, err := readText(gitDir); err == nil { // a worktree or submodule
			return top, fspath.From(top, strings.TrimSpace(strings.TrimPrefix(link, "gitdir:")))
		}
		if _, err := os.Stat(gitDir); err == nil {
			return top, gitDir
		}
		if top == filepath.Dir(top) {
			return "", ""
		}
	}
}

var sha256Repository = lazyregexp.Compile(`(?im)^\s*objectformat\s*=\s*"?sha256`)

// Tracked is File.Tracked for one path.
func Tracked(path string) (bool, error) {
	top, gitDir := repository(filepath.Dir(path))
	if top == "" {
		return false, nil
	}
	name, err := filepath.Rel(top, path)
	if err != nil {
		return false, err
	}
	// Both files may be missing, and the index is then checked as a usual one.
	common, _ := readText(filepath.Join(gitDir, "commondir"))
	settings, _ := readText(filepath.Join(fspath.From(gitDir, strings.TrimSpace(common)), "config"))
	hashSize := sha1.Size
	if sha256Repository().MatchString(settings) {
		hashSize = sha256.Size
	}
	// A split index keeps most names in a shared one. Reading every one of those errs towards "tracked".
	shared, _ := fs.Glob(os.DirFS(gitDir), "sharedindex.*")
	for _, index := range append(shared, "index") {
		index = filepath.Join(gitDir, index)
		data, err := readText(index)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return false, err
		}
		found, ok := inIndex(data, hashSize, filepath.ToSlash(name))
		if !ok {
			return false, fmt.Errorf("%s is damaged or of an unknown version, so it cannot tell whether git tracks %s", index, path)
		} else if found {
			return true, nil
		}
	}
	return false, nil
}

// inIndex looks for a name in an index of version 2 to 4, as gitformat-index(5)
// describes them. It ignores letter case, as many file systems do.
func inIndex(data string, hashSize int, name string) (found, ok bool) {
	const headerSize, statSize, extendedFlag = 12, 40, 0x40
	if len(data) < headerSize || data[:7] != "DIRC\x00\x00\x00" || data[7] < 2 || data[7] > 4 {
		return false, false
	}
	compressed, rest, previous := data[7] == 4, data[headerSize:], ""
	for range binary.BigEndian.Uint32([]byte(data[8:headerSize])) {
		at, kept := statSize+hashSize+2, 0
		if len(rest) < at {
			return false, false
		}
		if rest[at-2]&extendedFlag != 0 {
			at += 2
		}
		if compressed { // a number says how much of the previous name to drop
			drop := -1
			for more := true; more; at++ {
				if at >= len(rest) || drop > len(previous) {
					return false, false
				}
				drop, more = (drop+1)<<7|int(rest[at]&0x7f), rest[at]&0x80 != 0
			}
			kept = len(previous) - drop
		}
		length := strings.IndexByte(rest[min(at, len(rest)):], 0)
		if length < 0 || kept < 0 {
			return false, false
		}
		previous = previous[:kept] + rest[at:at+length]
		// A sparse index lists a whole folder as one name.
		if strings.EqualFold(previous, name) || strings.HasSuffix(previous, "/") && strings.HasPrefix(name, previous) {
			return true, true
		}
		at += length + 1
		if !compressed {
			at = (at + 7) &^ 7
		}
		rest = rest[min(at, len(rest)):]
	}
	return false, true
}
