package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/atomicfile"
	"github.com/writehold/writehold/internal/store"
)

// storeNote is the file in which a state folder remembers the `store:` that it was used with.
const storeNote = "store"

// StoreAddress returns the unexpanded address of a state folder's store, or "" if it holds its own.
//
// Nobody signs `store:`. If an edit of it took effect, whoever can write the file
// could lead writehold to a store without the freeze or the spent approval, or
// have a reference send a secret to any host. So a folder keeps to its first store.
func StoreAddress(dir, policyPath string) (address string, isNew bool, err error) {
	var line config.StoreLine
	if policyPath != "" {
		line = config.ReadStore(policyPath)
	}
	notePath := filepath.Join(dir, storeNote)
	noted, err := os.ReadFile(notePath)
	if errors.Is(err, fs.ErrPermission) {
		return "", false, fmt.Errorf("cannot read the state folder: %w", err)
	}
	address = strings.TrimSpace(string(noted))
	switch {
	case address == "" && !store.InFolder(dir):
		return line.Address, true, line.Problem
	case !line.Known || line.Address == address:
		return address, false, nil
	case address == "":
		return "", false, fmt.Errorf("%s has a `store:`, but the state folder %s holds a store of its own; "+
			"remove that line, or name a new folder with --state", policyPath, dir)
	}
	return "", false, fmt.Errorf("the `store:` of %s is not the one that this state folder has been used with, %s; "+
		"put that back, or if the database has really moved, delete %s",
		policyPath, address, notePath)
}

// RememberStore ties a state folder to the store at address.
func RememberStore(dir, address string) error {
	return atomicfile.Save(filepath.Join(dir, storeNote), []byte(address+"\n"))
}

// HasStore reports whether a state folder holds a store, the key of one, or remembers one.
func HasStore(dir string) bool {
	return store.InFolder(dir) || slices.ContainsFunc([]string{storeNote, "key"}, func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return !errors.Is(err, fs.ErrNotExist)
	})
}
