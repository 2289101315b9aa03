// Package hosts finds, reads and edits the files in which agent hosts list
// their MCP servers. It starts no program and opens no connection.
//
// Find and Undo each return a Survey of files. Edits, such as Entry.Wrap, change
// a file in memory; nothing is written before File.Save.
//
// Any of these files may have come with a cloned repository, so pass their
// names, keys, diffs and errors through package escape before showing them.
package hosts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/aymanbagabas/go-udiff"
	"github.com/natefinch/atomic"

	"github.com/writehold/writehold/internal/lib/atomicfile"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/fspath"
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
	Managed bool   // it is an administrator's
	Plugin  string // the plugin of Claude Code that it came with, if any
	Entries []*Entry

	machine Machine
	target  string // Path without symbolic links
	saved   *splice.Doc
	doc     *splice.Doc
	journal journal
	undone  []string // the rounds that doc takes back
	absent  bool     // Save makes it
	made    []string // what the rounds in undone made: the file, then its folders
}

func open(m Machine, at location) (*File, error) {
	file := &File{Path: at.path, Host: at.host, Project: at.project, machine: m, target: fspath.Real(at.path)}
	text, err := readText(file.Path)
	if err != nil {
		return nil, err
	}
	file.doc, err = file.parse(text)
	if syntax, ok := errors.AsType[*splice.SyntaxError](err); ok {
		lines := strings.Split(text, "\n")
		if space := escape.OddSpace(lines[min(max(syntax.Line, 1), len(lines))-1]); space != "" {
			err = fmt.Errorf("%w; the line has %s, which pasting can bring, so type it again", err, space)
		}
	}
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

// newFile returns an empty file that is not yet on disk.
func newFile(m Machine, at location) *File {
	file := &File{Path: at.path, Host: at.host, machine: m, target: at.path, absent: true}
	if reached, differs := fspath.Elsewhere(at.path); differs {
		file.target = reached
	}
	file.doc, _ = file.parse("")
	file.saved = file.doc
	return file
}

// isScript reports a file of code, which has text and no values.
func isScript(path string) bool {
	return slices.Contains([]string{".js", ".ts", ".rules"}, filepath.Ext(path))
}

func (f *File) parse(text string) (*splice.Doc, error) {
	if isScript(f.Path) {
		return &splice.Doc{Text: text}, nil
	}
	if isTOML(f.Path) {
		return splice.Parse(splice.TOML, text)
	}
	return splice.Parse(splice.JSONC, text)
}

// isTOML also accepts copies such as config.toml.old.
func isTOML(path string) bool { return strings.Contains(baseName(path), ".toml") }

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
	if f.doc.Text != f.saved.Text || f.doc.Text == "" && f.made != nil {
		if err := f.write(backups); err != nil {
			return fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	err := removeRounds(f.undone...)
	f.saved, f.journal, f.undone, f.absent, f.made = f.doc, journal{}, nil, false, nil
	return err
}

func (f *File) write(backups string) (err error) {
	for path := f.target; f.absent && !exists(path) && path != filepath.Dir(path); path = filepath.Dir(path) {
		f.journal.Made = append(f.journal.Made, path)
	}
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
	switch now, err := readText(f.Path); {
	case f.absent && errors.Is(err, fs.ErrNotExist):
		return atomicfile.Save(f.target, []byte(f.doc.Text))
	case err != nil || now != f.saved.Text || fspath.Real(f.Path) != f.target:
		return errChanged
	case f.doc.Text == "" && f.made != nil:
		return os.Remove(f.target)
	}
	return atomic.WriteFile(f.target, strings.NewReader(f.doc.Text))
}

// A Survey is the host files of a machine.
type Survey struct {
	Files  []*File
	Broken []error // one for each file that is left alone, with its path, line and cause

	folders []string // that were made for the files of an Undo
}

// Find reads the files named by from or, without any, those of every host at
// user level and in the current project.
func Find(m Machine, from ...string) *Survey {
	var locations []location
	for _, path := range from {
		locations = append(locations, m.locate(path))
	}
	if len(from) == 0 {
		locations = append(m.userLocations(), m.projectLocations()...)
	}
	survey := m.openAll(locations, len(from) > 0)
	if len(from) == 0 {
		survey.addPlugins(m)
	}
	for _, entry := range survey.Entries() {
		for _, settings := range survey.Files {
			refused := slices.Contains(settings.doc.Root.Get("disabledMcpjsonServers").List(), entry.Key)
			entry.Disabled = entry.Disabled || refused && entry.File.Project != "" && settings.governs(entry)
		}
	}
	return survey
}

// openAll reads each file once, and passes over those that are missing unless a person named them.
func (m Machine) openAll(locations []location, named bool) *Survey {
	survey, seen := &Survey{}, map[string]bool{}
	for _, at := range locations {
		target := fspath.Real(at.path)
		if seen[target] {
			continue
		}
		seen[target] = true
		file, err := open(m, at)
		switch {
		case err == nil:
			survey.Files = append(survey.Files, file)
		case named || !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR):
			survey.Broken = append(survey.Broken, err)
		}
	}
	return survey
}

// Entries returns the entries of all files.
func (s *Survey) Entries() (entries []*Entry) {
	for _, file := range s.Files {
		entries = append(entries, file.Entries...)
	}
	return entries
}

// Changed returns the files that Save has work for.
func (s *Survey) Changed() (changed []*File) {
	for _, file := range s.Files {
		if file.doc.Text != file.saved.Text || len(file.undone) > 0 {
			changed = append(changed, file)
		}
	}
	return changed
}
