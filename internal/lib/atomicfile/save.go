package atomicfile

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/writehold/writehold/internal/lib/fspath"
)

// Save replaces a file all at once, through a link if it is one. A new file is private, as is a new folder.
func Save(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return WriteFile(fspath.Real(path), bytes.NewReader(text))
}
