package hosts

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/writehold/writehold/internal/lib/atomicfile"
)

// A round is one Save of one file. The backups folder has a folder for each
// file, and in it for each round NUMBER.before (the file as it was),
// NUMBER.after and, written last, NUMBER.json.
type round struct {
	Path    string  `json:"path"`
	Host    Host    `json:"host"`
	Project string  `json:"project,omitempty"`
	Journal journal `json:"journal"`

	name          string // without an extension
	before, after string
}

// A journal lists edits, so that they can be taken back one by one from a file
// that has changed since.
type journal struct {
	Wrapped  []wrappedEntry `json:"wrapped,omitempty"`
	Versions []fixedVersion `json:"versions,omitempty"`
	Allowed  []allowedTool  `json:"allowed,omitempty"`
	Hooked   []Host         `json:"hooked,omitempty"`
	Trusted  []string       `json:"trusted,omitempty"` // keys of Codex's hooks.state
	Made     []string       `json:"made,omitempty"`    // the file, if there was none, and then its new folders
}

type wrappedEntry struct {
	Entry []string `json:"entry"`
	Name  string   `json:"name"`
}

type fixedVersion struct {
	Entry []string `json:"entry"`
	From  string   `json:"from"`
	To    string   `json:"to"`
}

type allowedTool struct {
	Object []string `json:"object"`
	List   string   `json:"list"` // empty if Item is a key of Object, set to "allow"
	Item   string   `json:"item"`
}

func backupFolder(backups, target string) string {
	digest := sha256.Sum256([]byte(target))
	return filepath.Join(backups, fmt.Sprintf("%x", digest[:8]))
}

func (f *File) backUp(backups string) (name string, err error) {
	if !filepath.IsAbs(backups) {
		return "", fmt.Errorf("the backups folder %q is not an absolute path", backups)
	}
	folder := backupFolder(backups, f.target)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	// Creating the first file claims the number, also against another process.
	for number := 1; ; number++ {
		name = filepath.Join(folder, fmt.Sprintf("%06d", number))
		claim, err := os.OpenFile(name+".before", os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if err == nil {
			claim.Close()
			break
		}
		if !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	record, err := json.Marshal(round{Path: f.Path, Host: f.Host, Project: f.Project, Journal: f.journal})
	if err != nil {
		return "", err
	}
	if err := errors.Join( // new files get mode 0600
		atomicfile.WriteFile(name+".before", strings.NewReader(f.saved.Text)),
		atomicfile.WriteFile(name+".after", strings.NewReader(f.doc.Text)),
	); err != nil {
		return "", errors.Join(err, removeRounds(name))
	}
	return name, atomicfile.WriteFile(name+".json", bytes.NewReader(record))
}

// readRounds returns the rounds in one file's folder, oldest first.
func readRounds(folder string) (rounds []round, err error) {
	names, err := fs.Glob(os.DirFS(folder), "*.json")
	for _, name := range names {
		r := round{name: filepath.Join(folder, strings.TrimSuffix(name, ".json"))}
		record, recordErr := readText(r.name + ".json")
		before, beforeErr := readText(r.name + ".before")
		after, afterErr := readText(r.name + ".after")
		if err := errors.Join(recordErr, beforeErr, afterErr, json.Unmarshal([]byte(record), &r)); err != nil {
			return nil, fmt.Errorf("the backup %s is damaged; restore its file by hand from the .before copy: %w", r.name, err)
		}
		r.before, r.after = before, after
		rounds = append(rounds, r)
	}
	return rounds, err
}

func removeRounds(names ...string) error {
	for _, name := range names {
		for _, extension := range []string{".json", ".after", ".before"} {
			if err := os.Remove(name + extension); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		os.Remove(filepath.Dir(name)) // fails while it holds other rounds
	}
	return nil
}
