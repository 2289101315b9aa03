package hosts

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/natefinch/atomic"

	"github.com/writehold/writehold/internal/setup/hosts/splice"
)

// maxFileSize leaves room for the history that Claude Code keeps beside its servers.
const maxFileSize = 64 << 20

// errChanged reports that another program wrote a file after it was read.
var errChanged = errors.New("it changed after it was read, and was left as it is; run the command again")

// A File is one host file and the edits that wait to be saved in it.
type File struct {
	Path    string
	Host    Host
	Project string // the folder that it belongs to; empty at user level
	Entries []*Entry

	machine Machine
	target  string // Path without symbolic links
	saved   *splice.Doc
	doc     *splice.Doc
	journal journal
	undone  []string // the rounds that doc takes back
}

func open(m Machine, at location) (*File, error) {
	file := &File{Path: at.path, Host: at.host, Project: at.project, machine: m, target: resolve(at.path)}
	text, err := readText(file.Path)
	if err != nil {
		return nil, err
	}
	file.doc, err = file.parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path, err)
	}
	if kind := file.doc.Root.Kind(); file.doc.Root != nil && kind != splice.Object {
		return nil, fmt.Errorf("%s: line 1: a host's file is one object, in { and }", file.Path)
	}
	if file.Host == "" {
		file.Host = hostOf(file.doc.Root)
	}
	file.saved = file.doc
	file.Entries = file.entriesIn(file.doc)
	return file, nil
}

func (f *File) parse(text string) (*splice.Doc, error) {
	if isTOML(f.Path) {
		return splice.Parse(splice.TOML, text)
	}
	return splice.Parse(splice.JSONC, text)
}

// isTOML also accepts copies such as config.toml.old.
func isTOML(path string) bool { return strings.Contains(baseName(path), ".toml") }

// resolve follows symbolic links as far as the file exists.
func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// readText refuses what could block or fill memory: a repository can link to anything.
func readText(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a plain file", path)
	case info.Size() > maxFileSize:
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileSize>>20)
	}
	data, err := os.ReadFile(path)
	return string(data), err
}

// edit changes the object at path, or on an error nothing.
func (f *File) edit(path []string, edit func(*splice.Editor)) error {
	doc, err := f.doc.Edit(path, edit)
	if err != nil {
		return fmt.Errorf("%s: %s: %w", f.Path, strings.Join(path, "."), err)
	}
	f.doc = doc
	return nil
}

// Diff returns the unsaved edits as a unified diff, with secrets masked in every line.
func (f *File) Diff() string {
	masked := func(doc *splice.Doc) string {
		return strings.ReplaceAll(doc.Redact(func(label, text string, inArray bool) string {
			if inArray {
				label = flagName(label)
			}
			return f.Host.mask(label, text)
		}), "\r\n", "\n")
	}
	return udiff.Unified(f.Path, f.Path, masked(f.saved), masked(f.doc))
}

// Save writes the edits in one step, keeping the file's mode and the links to
// it. First it puts what Undo needs in the folder backups. Saving a file from
// Undo deletes its backups instead, since they may hold secrets.
func (f *File) Save(backups string) error {
	if f.doc.Text != f.saved.Text {
		if err := f.write(backups); err != nil {
			return fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	err := removeRounds(f.undone...)
	f.saved, f.journal, f.undone = f.doc, journal{}, nil
	return err
}

func (f *File) write(backups string) (err error) {
	if len(f.undone) == 0 {
		// A crash after this leaves a round that never happened, in which Undo finds nothing to take back.
		name, backupErr := f.backUp(backups)
		if backupErr != nil {
			return fmt.Errorf("no backup could be made, so it was left as it is: %w", backupErr)
		}
		defer func() {
			if err != nil {
				err = errors.Join(err, removeRounds(name))
			}
		}()
	}
	// Hosts take no lock, so the most that can be done is to look at the last moment.
	if now, err := readText(f.Path); err != nil || now != f.saved.Text || resolve(f.Path) != f.target {
		return errChanged
	}
	return atomic.WriteFile(f.target, strings.NewReader(f.doc.Text))
}
