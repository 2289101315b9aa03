package files

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/writehold/writehold/internal/approval/preview/local"
	"github.com/writehold/writehold/internal/lib/fspath"
)

// A state is what is at a path. The zero state is that of nothing.
type state struct {
	Folder bool        `json:"folder,omitzero"`
	Digest string      `json:"digest,omitzero"` // of a file's bytes
	Mode   fs.FileMode `json:"mode,omitzero"`
	Owner  owner       `json:"owner,omitzero"`
}

type owner struct {
	User  int `json:"user"`
	Group int `json:"group"`
}

func (s state) exists() bool { return s.Folder || s.isFile() }
func (s state) isFile() bool { return s.Digest != "" }

func digest(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// These follow a file's name.
var (
	errLink     = errors.New("is reached through a link that was not there")
	errSpecial  = errors.New("is a link, or neither a file nor a folder")
	errShared   = errors.New("has another name too, as a hard link")
	errTooLarge = fmt.Errorf("is over the limit of %d MiB", local.MaxFile>>20)
	errReplaced = errors.New("was replaced while writehold read it")
)

var realHome = sync.OnceValue(func() string {
	home, _ := os.UserHomeDir()
	return fspath.Real(home)
})

// openFolder opens one name at a time and follows no link. An agent in a sandbox can swap a
// folder for a link at any moment, and this process would follow it to files outside.
func openFolder(path string) (*os.Root, error) {
	if path == filepath.Dir(path) || path == realHome() { // its user may not be able to open the folders above it
		return os.OpenRoot(path)
	}
	above, err := openFolder(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer above.Close()
	named, err := above.Lstat(filepath.Base(path))
	if err != nil {
		return nil, err
	}
	if !named.IsDir() {
		return nil, errLink
	}
	folder, err := above.OpenRoot(filepath.Base(path))
	if err != nil {
		return nil, err
	}
	if opened, err := folder.Stat("."); err != nil || !os.SameFile(named, opened) {
		folder.Close()
		return nil, errLink
	}
	return folder, nil
}

// at runs do on a path's last name, in the folder that holds it.
func at(path string, do func(folder *os.Root, name string) error) error {
	folder, err := openFolder(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return do(folder, filepath.Base(path))
}

// look returns what is at a path that has no links, with the bytes of a file.
func look(path string) (s state, content []byte, err error) {
	err = at(path, func(folder *os.Root, name string) error {
		info, err := folder.Lstat(name)
		if err != nil {
			return err
		}
		var names uint64
		s.Owner, names = ownerOf(info)
		s.Mode = info.Mode() & (fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky)
		switch {
		case info.IsDir():
			s.Folder = true
			return nil
		case !info.Mode().IsRegular():
			return errSpecial
		case names > 1: // a new file in its place would leave the other name as the call made it
			return errShared
		case info.Size() > local.MaxFile:
			return errTooLarge
		}
		content, err = read(folder, name, info)
		s.Digest = digest(content)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return state{}, nil, nil
	}
	return s, content, unreadable(err)
}

// read does not wait for a pipe that has taken the file's place.
func read(folder *os.Root, name string, info fs.FileInfo) ([]byte, error) {
	file, err := folder.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if opened, err := file.Stat(); err != nil || !os.SameFile(info, opened) {
		return nil, errReplaced
	}
	content := make([]byte, info.Size()+1)
	if n, _ := io.ReadFull(file, content); int64(n) != info.Size() {
		return nil, errReplaced
	}
	return content[:info.Size()], nil
}

// list returns the paths of what a folder holds, up to one more than a call may have.
func list(path string) (paths []string, err error) {
	folder, err := openFolder(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, unreadable(err)
	}
	defer folder.Close()
	file, err := folder.Open(".")
	if err != nil {
		return nil, unreadable(err)
	}
	defer file.Close()
	names, err := file.Readdirnames(local.MaxEdited + 1)
	for _, name := range names {
		paths = append(paths, filepath.Join(path, name))
	}
	if err == io.EOF {
		return paths, nil
	}
	return paths, unreadable(err)
}

// unreadable words an error of the system so that it follows a file's name.
func unreadable(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot be read: %w", failed.Err)
	}
	return err
}
