package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/store/statekey"
)

const storeVariable = "WRITEHOLD_STORE"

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
	policy, _ := a.configPath() // without one, the folder says
	address, isNew, err := setup.StoreAddress(p.Dir, policy)
	if err != nil || address == "" {
		return p, "", err
	}
	p.Written = address
	p.URL, err = config.Expand(address)
	if err == nil && p.URL == "" {
		err = errors.New("it is empty")
	}
	if err != nil {
		return p, "", fmt.Errorf("the store's address: %w\nIf the store is a gateway's, add --gateway URL", err)
	}
	if isNew {
		note = address
	}
	return p, note, nil
}

// noteStore has the state folder remember the note of locate, if there is one.
func (a *app) noteStore(dir, address string) {
	if address == "" {
		return
	}
	if err := setup.RememberStore(dir, address); err != nil {
		a.warn(fmt.Sprintf("the state folder cannot remember its store, so an edit of `store:` would take effect (%v); give the address in %s instead", err, storeVariable))
	}
}
