package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/authority/keyfile"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/setup/hosts"
	"github.com/writehold/writehold/internal/ui/terminal"
)

// signing holds the flags of every command that signs.
type signing struct {
	app     *app
	key, as string
	yes     bool

	risks    []reading.Risk    // of the call that is being approved
	unlocked *signature.Signer // so that one command asks for the passphrase once
	opened   *openedKey        // the key that has proved to a gateway who asks, and so also signs
}

type openedKey struct {
	path string
	key  signature.Key
}

func (a *app) signing(command *cobra.Command) *signing {
	s := &signing{app: a}
	command.Flags().StringVar(&s.key, "key", "",
		"sign with the OpenSSH private key in this `file` (default: yours in keys/ beside the policy file)")
	command.Flags().StringVar(&s.as, "as", "", "sign as this `approver`, if several have keys on this machine")
	command.Flags().BoolVarP(&s.yes, "yes", "y", false, "do not ask for confirmation (a passphrase is still asked for)")
	return s
}

var errDeclined = errors.New("nothing was signed")

// confirm asks the person unless --yes has answered.
func (s *signing) confirm(question string) error {
	if s.yes {
		return nil
	}
	yes, err := terminal.Confirm(question)
	if errors.Is(err, terminal.ErrNone) {
		return fmt.Errorf("%w; a person has to run this in a terminal", err)
	}
	if err == nil && yes && s.risks != nil {
		var typed string
		typed, err = terminal.Ask(secondStep(s.risks) + ": ")
		yes = acceptsRisks(typed)
	}
	if err == nil && !yes {
		return errDeclined
	}
	return err
}

// secondStep is what a person is asked before they approve a call with risks.
func secondStep(risks []reading.Risk) string {
	text := "It " + escape.Line(phrase.Clip(risks[0].Text, 120))
	if len(risks) > 1 {
		text += ", and has " + phrase.Count(len(risks)-1, "more risk")
	}
	return text + `. To go ahead, type "` + acceptingWord + `"`
}

// acceptingWord is no answer that a hand gives by habit.
const acceptingWord = "approve"

func acceptsRisks(typed string) bool {
	return strings.EqualFold(strings.Trim(typed, ` "`), acceptingWord)
}

// sign confirms, and then unlocks a key. Without --key or --as it takes the key
// on this machine of one of the likely approvers.
func (s *signing) sign(question string, file *config.File, likely []string) (signature.Signer, error) {
	path, err := s.keyPath(file, likely)
	if err != nil {
		return signature.Signer{}, err
	}
	if err := s.confirm(question); err != nil {
		return signature.Signer{}, err
	}
	if s.unlocked != nil {
		return *s.unlocked, nil
	}
	key, err := s.unlock(path)
	if err != nil {
		return signature.Signer{}, err
	}
	if name, listed := file.KeyOwner(key.Public()); listed && (s.as == "" || s.as == name) {
		s.unlocked = &signature.Signer{Approver: name, Key: key}
		return *s.unlocked, nil
	}
	return signature.Signer{}, fmt.Errorf("%s is not the key of an approver in the policy in force", path)
}

// signAsAdmin is sign for a change of policy, trust or pins.
func (s *signing) signAsAdmin(question string, file *config.File) (signature.Signer, error) {
	return s.sign(question, file, file.AdminDemand().Approvers)
}

// unlockAdmin is signAsAdmin for a command that has asked its own question.
func (s *signing) unlockAdmin(file *config.File) (signature.Signer, error) {
	unasked := *s
	unasked.yes = true
	signer, err := unasked.signAsAdmin("", file)
	s.unlocked = unasked.unlocked
	return signer, err
}

// proveAdmin has an admin unlock their key for something that is no statement, and returns their name.
func (s *signing) proveAdmin(question string, file *config.File) (string, error) {
	signer, err := s.signAsAdmin(question, file)
	if err == nil && !file.IsAdmin(signer.Approver) {
		err = fmt.Errorf("%s is an approver but no admin, so nothing was done", signer.Approver)
	}
	return signer.Approver, err
}

func (s *signing) keyPath(file *config.File, likely []string) (string, error) {
	if s.opened != nil {
		return s.opened.path, nil
	}
	if s.key != "" {
		return s.key, nil
	}
	if s.as != "" {
		return s.app.findKey(s.as)
	}
	here := s.app.withKeysHere(likely)
	switch {
	case len(file.Approvers) == 0:
		return "", errors.New("the policy has no approver; add one with `writehold approver add NAME`")
	case len(likely) == 0:
		return "", errors.New("no approver may sign this under the policy in force")
	case len(here) == 0:
		// init names a key after the system's user, whom a team's policy may know by another name.
		only := s.app.onlyKey()
		if _, named := file.Approvers[filepath.Base(only)]; only != "" && !named {
			return only, nil
		}
		return "", fmt.Errorf("this needs the key of the approver %s, and no key of that name is in %s; "+
			"name one with --key FILE", `"`+strings.Join(likely, `" or "`)+`"`, s.app.keyFolders())
	case len(here) > 1:
		return "", fmt.Errorf("%s have keys here; say which with --as NAME", strings.Join(here, " and "))
	}
	return s.app.findKey(here[0])
}

// unlockAnyKey unlocks any approver's key and keeps no copy, so that dropping the signer locks it.
func (s signing) unlockAnyKey() (signature.Signer, error) {
	snapshot, err := s.app.authority.Refresh()
	if err != nil {
		return signature.Signer{}, err
	}
	s.yes = true
	return s.sign("", snapshot.File, slices.Collect(maps.Keys(snapshot.File.Approvers)))
}

func (a *app) withKeysHere(approvers []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(approvers))), func(name string) bool {
		path, err := a.findKey(name)
		if err == nil {
			_, err = os.Stat(path)
		}
		return err != nil
	})
}

// keyPath returns where `approver add` keeps an approver's key. That is beside the policy, unless the policy is in
// a repository, where agents and build tools read every file: then it is beside the person's own.
func (a *app) keyPath(approver string) (string, error) {
	policy, err := a.configPath()
	if err != nil {
		return "", err
	}
	if own, err := new(app).configPath(); err == nil && hosts.InRepository(policy) {
		policy = own
	}
	return keyfile.Path(policy, approver)
}

// keyHomes returns the policy files beside which a key is looked for. The person's own is tried
// too if the named one is in a repository, or if the command needs no store here.
func (a *app) keyHomes() (policies []string) {
	named, err := a.configPath()
	if err != nil {
		return nil
	}
	if own, err := new(app).configPath(); err == nil && (a.store == nil || hosts.InRepository(named)) {
		return []string{named, own}
	}
	return []string{named}
}

// keyFolders says where keys are looked for.
func (a *app) keyFolders() string {
	var folders []string
	for _, policy := range a.keyHomes() {
		folders = append(folders, config.KeyFolder(policy))
	}
	return strings.Join(slices.Compact(folders), " or ")
}

// onlyKey returns the path of the person's one key, or "" if they have none or several.
func (a *app) onlyKey() string {
	for _, policy := range a.keyHomes() {
		folder := config.KeyFolder(policy)
		entries, _ := os.ReadDir(folder) // no folder is no key
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
			return e.Name()[0] == '.' || filepath.Ext(e.Name()) == ".pub"
		})
		if len(entries) == 1 {
			return filepath.Join(folder, entries[0].Name())
		} else if len(entries) > 1 {
			break
		}
	}
	return ""
}

// findKey is keyPath for a key that exists.
func (a *app) findKey(approver string) (string, error) {
	for _, policy := range a.keyHomes() {
		path, _ := keyfile.Path(policy, approver) // keyPath reports a bad name
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return a.keyPath(approver)
}

func (s *signing) unlock(path string) (signature.Key, error) {
	if s.opened != nil {
		return s.opened.key, nil
	}
	return unlock(path)
}

func unlock(path string) (signature.Key, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return signature.Key{}, fmt.Errorf("cannot read the key: %w", err)
	}
	key, err := signature.ParseKey(file, nil)
	if err == nil {
		return key, nil
	}
	if !errors.Is(err, signature.ErrLocked) {
		return key, fmt.Errorf("%s is not an OpenSSH private key (its .pub file will not do): %w", path, err)
	}
	prompt := "Passphrase for " + filepath.Base(path) + ": "
	for try, lead := 1, ""; ; try, lead = try+1, "That is not it; try again.\n" {
		passphrase, err := terminal.Secret(lead + prompt)
		if err != nil {
			return key, fmt.Errorf("the key needs its passphrase, and %w", err)
		}
		key, err = signature.ParseKey(file, passphrase)
		if try == passphraseTries || !errors.Is(err, signature.ErrWrongPassphrase) {
			return key, err
		}
	}
}

// passphraseTries keeps a slip of the fingers from costing a whole review.
const passphraseTries = 3

func (a *app) sayRecoveryCode(k *keyfile.Key) {
	a.say("\n  Recovery code: %s\n\nIt is shown only now, and replaces this key if the passphrase is lost.\nKeep it off this machine.", k.RecoveryCode)
}
