package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/keyfile"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/pin"
)

// Admins returns the policy whose admins may sign, or nil if there is no approver yet.
func (p *Plan) Admins() *config.File {
	if p.InForce.Anchor != "" {
		return p.InForce.File
	}
	if len(p.File.Approvers) > 0 {
		return p.File
	}
	return nil
}

// A Signer is whoever signs the set-up. If the policy has no approver, they become the first.
type Signer struct {
	signature.Signer              // its Key is nil until one is unlocked or made
	NewKey           *keyfile.Key // set if the key was made for this set-up
}

// DefaultApprover names the first approver after the OS user.
func DefaultApprover() string {
	if name := agents.OSUser(); !strings.EqualFold(name, config.Operator) {
		return name
	}
	return "owner"
}

// Draft returns the policy file that the plan makes. Until the signer has a key, a made-up one stands in.
func (p *Plan) Draft(signer Signer) (text []byte, file *config.File, err error) {
	if p.Admins() != nil {
		return p.PolicyText(p.text)
	}
	first := config.Approver{Key: signature.RecoveryKey("stand-in").Public()}
	if key, unlocked := signer.Key.(signature.Key); unlocked {
		first.Key = key.Public()
	}
	if signer.NewKey != nil {
		first.Recovery = signer.NewKey.Recovery
	}
	text, err = withApprover(p.text, signer.Approver, first)
	if err != nil {
		return nil, nil, err
	}
	return p.PolicyText(text)
}

// SignOptions are what Sign needs of the command that runs it.
type SignOptions struct {
	Open     func() (approval.Service, error) // opens the store, making it if there is none
	SetAside func(path string)                // is told where a key that was in the way now is
	KeyAdded func(*keyfile.Key)               // is told once the policy file names the new key
}

// Sign saves a new key and the policy file, puts that in force, and trusts the
// launches. If more admins must sign, its error is an *authority.Shortfall.
func (p *Plan) Sign(signer Signer, options SignOptions) error {
	text, file, err := p.Draft(signer)
	if err != nil {
		return err
	}
	change := &Change{InForce: p.InForce, File: file, path: p.Config, onDisk: p.OnDisk, text: text}
	if err := change.holds(p.OnDisk); err != nil {
		return err
	}
	service, err := options.Open()
	if err != nil {
		return err
	}
	if signer.NewKey != nil {
		if err := p.saveKey(signer, options.SetAside); err != nil {
			return err
		}
	}
	// Unlike Change.Sign, a failure leaves the file as it is saved, since it names the new key.
	if err := change.save(); err != nil {
		return err
	}
	if signer.NewKey != nil {
		options.KeyAdded(signer.NewKey)
	}
	if err := change.putInForce(service.Authority, signer.Signer); err != nil {
		return err
	}
	return errors.Join(
		p.Trust(service.Authority, signer.Signer), p.copyLogins(service.Authority, signer.Signer), service.Review())
}

// saveKey moves aside any key that is in the new one's place. An agent could have
// put it there, so it is not adopted; it may be somebody's, so it is not deleted.
func (p *Plan) saveKey(signer Signer, setAside func(string)) error {
	path, err := keyfile.Path(p.Config, signer.Approver)
	if err != nil {
		return err
	}
	aside := path + time.Now().Format(".before-20060102-150405")
	if err := os.Rename(path, aside); err == nil {
		setAside(aside)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return signer.NewKey.Save(path)
}

// Trust signs each launch and its pins. The policy must be in force first, so
// that no tool is ever pinned without its class and rules.
func (p *Plan) Trust(a *authority.Authority, signer signature.Signer) error {
	for _, s := range p.Servers {
		var definitions []*pin.Definition
		for _, t := range s.Tools {
			if !t.Withheld {
				definitions = append(definitions, t.Definition)
			}
		}
		for _, l := range s.Launches {
			if err := a.Trust(signer, s.Name, l.Shape, l.Folder, definitions); err != nil {
				return fmt.Errorf("%s: %w", s.Name, err)
			}
		}
	}
	return nil
}
