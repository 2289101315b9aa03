package config

import (
	"errors"
	"fmt"
	"io/fs"
)

// A Draft is a policy file that is about to be edited. It may not exist yet.
type Draft struct {
	*File
	Path string
	Text []byte // nil if there is no file
}

// OpenDraft reads the file at path. Every value must be readable, but they need
// not agree yet: the edit may add the approver whom another value names.
func OpenDraft(path string) (*Draft, error) {
	text, err := readFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	source, problems := read(path, text)
	if len(problems) > 0 {
		return nil, fmt.Errorf("the policy file has to be mended first:\n%w", problems.Sorted())
	}
	return &Draft{source.File, path, text}, nil
}
