package files

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/writehold/writehold/internal/lib/atomicfile"
)

// A restoration is one attempt to take a change back.
type restoration struct {
	*Change
	staged  map[string]string // by path: the name beside it under which its old bytes wait
	folders []string          // that were made for those
}

// Restore takes the change back. Each file is replaced in one step, and none before all are ready, so a
// crash loses no file. It may leave one whose name starts with .writehold-undo. Begun says whether any was changed.
func (c *Change) Restore() (begun bool, err error) {
	if err := c.check(); err != nil {
		return false, err
	}
	r := &restoration{Change: c, staged: map[string]string{}}
	defer r.discard()
	for _, s := range c.Steps {
		if err := r.stage(s); err != nil {
			return false, r.failure(s, err)
		}
	}
	// Writing takes a while, and a person may have saved a file meanwhile.
	for _, s := range c.Steps {
		if now, _, err := look(s.Path); !s.Before.Folder && !s.After.Folder && (err != nil || now != s.After) {
			return false, about(c.Place, s.Path, errChanged)
		}
	}
	// A moved file is back before its other name goes, and a folder is emptied before it is removed.
	for _, pass := range []func(step) error{r.putBack, remove, finishFolder} {
		for _, s := range slices.Backward(c.Steps) {
			if err := pass(s); err != nil {
				return true, r.failure(s, err)
			}
		}
	}
	r.folders = nil
	return true, c.sync()
}

func (r *restoration) failure(s step, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("cannot be written: %w", failed.Err)
	} else if failed, ok := errors.AsType[*os.LinkError](err); ok {
		err = fmt.Errorf("cannot be replaced: %w", failed.Err)
	}
	return about(r.Place, s.Path, err)
}

// stage makes a folder that was there, or writes a file's old bytes beside it.
func (r *restoration) stage(s step) error {
	if s.Before.Folder {
		err := at(s.Path, func(folder *os.Root, name string) error { return folder.Mkdir(name, 0o700) })
		if err == nil {
			r.folders = append(r.folders, s.Path)
		}
		return err
	}
	if !s.Before.isFile() {
		return nil
	}
	content, err := s.oldContent()
	if err != nil {
		return err
	}
	return at(s.Path, func(folder *os.Root, _ string) error {
		name := ".writehold-undo-" + rand.Text()
		file, err := folder.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		r.staged[s.Path] = name
		_, err = file.Write(content)
		return cmp.Or(err, setOwnerAndMode(file, s.Before), file.Sync(), file.Close())
	})
}

func (s step) oldContent() ([]byte, error) {
	_, content, err := look(cmp.Or(s.MovedTo, s.Path))
	if err != nil {
		return nil, err
	}
	if s.Offset < 0 || s.Length < 0 || s.Offset+s.Length > len(content) {
		return nil, errChanged
	}
	content = slices.Concat(content[:s.Offset], s.Was, content[s.Offset+s.Length:])
	if digest(content) != s.Before.Digest {
		return nil, errChanged
	}
	return content, nil
}

func setOwnerAndMode(file *os.File, s state) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if now, _ := ownerOf(info); now != s.Owner {
		if err := file.Chown(s.Owner.User, s.Owner.Group); err != nil {
			return err
		}
	}
	if info.Mode()&^fs.ModeDir == s.Mode {
		return nil
	}
	return file.Chmod(s.Mode)
}

func (r *restoration) putBack(s step) error {
	if r.staged[s.Path] == "" {
		return nil
	}
	err := at(s.Path, func(folder *os.Root, name string) error { return folder.Rename(r.staged[s.Path], name) })
	if err == nil {
		delete(r.staged, s.Path)
	}
	return err
}

func remove(s step) error {
	if s.Before.exists() {
		return nil
	}
	err := at(s.Path, func(folder *os.Root, name string) error {
		if info, err := folder.Lstat(name); err == nil && info.IsDir() != s.After.Folder {
			return errChanged
		}
		return folder.Remove(name) // which takes no folder that holds anything
	})
	if s.OnTheWay {
		return nil
	}
	return err
}

// finishFolder comes last, since a folder's own mode may not let it be filled.
func finishFolder(s step) error {
	if !s.Before.Folder {
		return nil
	}
	return withFolder(s.Path, func(file *os.File) error { return setOwnerAndMode(file, s.Before) })
}

func withFolder(path string, do func(*os.File) error) error {
	folder, err := openFolder(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	file, err := folder.Open(".")
	if err != nil {
		return err
	}
	defer file.Close()
	return do(file)
}

// sync makes the new names last, before the record says that they are there.
func (c *Change) sync() error {
	synced := map[string]bool{}
	for _, s := range c.Steps {
		folder := filepath.Dir(s.Path)
		if synced[folder] {
			continue
		}
		synced[folder] = true
		if err := withFolder(folder, atomicfile.SyncFolder); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return about(c.Place, folder, errors.New("could not be saved to the disk"))
		}
	}
	return nil
}

// discard removes what was staged and not used, as far as it can.
func (r *restoration) discard() {
	for path, staged := range r.staged {
		at(path, func(folder *os.Root, _ string) error { return folder.Remove(staged) })
	}
	for _, path := range slices.Backward(r.folders) {
		at(path, (*os.Root).Remove)
	}
}
