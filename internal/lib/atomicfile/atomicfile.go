// Package atomicfile writes files that outlast a loss of power.
package atomicfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/natefinch/atomic"

	"github.com/writehold/writehold/internal/lib/fspath"
)

// WriteFile replaces a file in one step. It keeps the mode of the old one; a new one is private.
func WriteFile(path string, content io.Reader) error {
	if err := atomic.WriteFile(path, content); err != nil {
		return err
	}
	return SyncName(path)
}

// SyncName makes a new or renamed file's name last, where the system allows that.
func SyncName(path string) error {
	folder, err := os.Open(filepath.Dir(path))
	if errors.Is(err, fs.ErrPermission) { // a drop box cannot be opened
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(SyncFolder(folder), folder.Close())
}

// SyncFolder is SyncName for all the names in an open folder.
func SyncFolder(folder *os.File) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	err := folder.Sync()
	// Some network file systems sync no folders.
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	return err
}

// Save replaces a file all at once, through a link if it is one. A new file is private, as is a new folder.
func Save(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return WriteFile(fspath.Real(path), bytes.NewReader(text))
}

// SaveShared is Save for a file that holds no secret, and that other users have to read if it is new.
func SaveShared(path string, data []byte) error {
	_, missing := os.Stat(path)
	if err := Save(path, data); err != nil || missing == nil {
		return err
	}
	return os.Chmod(path, 0o644)
}
