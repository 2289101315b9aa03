package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/atomicfile"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/store/statekey"
)

const (
	storeVariable = "WRITEHOLD_STORE"
	// storeNote is the file in which a state folder remembers the `store:` that it was used with.
	storeNote = "store"
)

// takeSecrets moves the store's address and key out of the environment, so that no child inherits them.
func (a *app) takeSecrets() {
	take := func(name string) string {
		defer os.Unsetenv(name)
		return strings.TrimSpace(os.Getenv(name))
	}
	a.storeURL, a.keyText = take(storeVariable), take(statekey.Variable)
	if a.storeURL+a.keyText != "" {
		_ = shieldMemory() // the system still shows the environment that a process began with
	}
}

// locate says where the store is: by the variable, or else by the file's `store:`.
// Note is what the state folder should remember once that store has opened.
func (a *app) locate() (p store.Location, note string, err error) {
	p.Freeze = authority.FreezeRewound
	p.Dir, err = a.stateDir()
	if err != nil {
		return p, "", err
	}
	if a.keyFlag != "" && a.keyText != "" {
		return p, "", usageError("both --state-key (or " + statekey.Variable + "_FILE) and " + statekey.Variable + " give a key; keep one")
	}
	p.Key = statekey.Source{File: a.keyFlag, Text: a.keyText}
	p.URL = a.storeURL
	if p.URL != "" {
		return p, "", nil
	}
	address, isNew, err := a.storeAddress(p.Dir)
	if err != nil || address == "" {
		return p, "", err
	}
	p.Written = address
	p.URL, err = config.Expand(address)
	if err == nil && p.URL == "" {
		err = errors.New("it is empty")
	}
	if err != nil {
		return p, "", fmt.Errorf("the store's address: %w", err)
	}
	if isNew {
		note = address
	}
	return p, note, nil
}

// storeAddress returns the unexpanded address of a state folder's store, or "" if it holds its own.
//
// Nobody signs `store:`. If an edit of it took effect, whoever can write the file
// could lead writehold to a store without the freeze or the spent approval, or
// have a reference send a secret to any host. So a folder keeps to its first store.
func (a *app) storeAddress(dir string) (address string, isNew bool, err error) {
	var line config.StoreLine
	path, err := a.configPath()
	if err == nil {
		line = config.ReadStore(path)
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
		return "", false, fmt.Errorf("%s has a `store:`, but the state folder %s holds a store of its own; remove that line, or name a new folder with --state", path, dir)
	}
	return "", false, fmt.Errorf("the `store:` of %s is not the one that this state folder has been used with, %s; put that back, or if the database has really moved, delete %s",
		path, address, notePath)
}

func (a *app) noteStore(dir, address string) {
	if err := cmp.Or(os.MkdirAll(dir, 0o700), atomicfile.WriteFile(filepath.Join(dir, storeNote), strings.NewReader(address+"\n"))); err != nil {
		a.warn(fmt.Sprintf("the state folder cannot remember its store, so an edit of `store:` would take effect (%v); give the address in %s instead", err, storeVariable))
	}
}
