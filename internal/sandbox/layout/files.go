package layout

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxFile is the size of the largest file of settings that is read.
const maxFile = 64 << 20

// within compares clean absolute paths as text.
func within(path, folder string) bool {
	rest, found := strings.CutPrefix(path, strings.TrimSuffix(folder, "/"))
	return found && (rest == "" || rest[0] == '/')
}

// typeOf does not follow a link. What does not exist is irregular.
func typeOf(path string) fs.FileMode {
	info, err := os.Lstat(path)
	if err != nil {
		return fs.ModeIrregular
	}
	return info.Mode().Type()
}

func exists(path string) bool { return typeOf(path) != fs.ModeIrregular }
func isLink(path string) bool { return typeOf(path) == fs.ModeSymlink }

// readFile is not held up by a pipe or an endless file, which the inside may have put in a file's place.
func readFile(path string) (string, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	return readAll(file)
}

// readBelow is readFile for a file whose path the inside controls from folder on. No link leads it out of there.
func readBelow(folder, path string) (string, error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return "", err
	}
	defer root.Close()
	file, err := root.OpenFile(strings.TrimPrefix(path, folder+"/"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	return readAll(file)
}

func readAll(file *os.File) (string, error) {
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxFile {
		return "", fmt.Errorf("%s is not a plain file of at most %d MiB", file.Name(), maxFile>>20)
	}
	var text strings.Builder
	text.Grow(int(info.Size()))
	_, err = io.CopyN(&text, file, info.Size())
	return text.String(), err
}

// writeFile makes a private file, and the folders above it.
func writeFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o600)
}

// removeAll also removes folders that their owner may not write to, as Go's module cache and overlayfs make them.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	filepath.WalkDir(path, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}

// firstLink returns the first link on the way from a folder to a path below it, or "".
func firstLink(folder, path string) string {
	for name := range strings.SplitSeq(strings.TrimPrefix(path, folder+"/"), "/") {
		folder += "/" + name
		if isLink(folder) {
			return folder
		}
	}
	return ""
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func modeOf(path string) fs.FileMode {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Mode().Perm()
}

// create makes a file, unless something has its name.
func create(path, text string) bool {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return false
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close()) == nil
}
