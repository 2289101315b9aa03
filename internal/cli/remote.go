package cli

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/web"
)

// A desk is where a command finds calls: this machine's store, or with --gateway a team's gateway.
type desk struct {
	*signing
	gateway, ca string
}

// desk adds the flags of a command that signs.
func (a *app) desk(command *cobra.Command) *desk {
	d := &desk{signing: a.signing(command)}
	command.Flags().StringVar(&d.gateway, "gateway", os.Getenv("WRITEHOLD_GATEWAY"), "work on the gateway at this `URL`, and not on this machine's store")
	command.Flags().StringVar(&d.ca, "ca", os.Getenv("WRITEHOLD_CA"), "trust only the certificate authorities in this PEM `file` for the gateway")
	return d
}

// readingDesk is desk for a command that needs a key only to prove to a gateway who asks.
func (a *app) readingDesk(command *cobra.Command) *desk {
	d := a.desk(command)
	command.Flags().MarkHidden("yes")
	command.Flags().Lookup("key").Usage = "with --gateway, prove who you are with the OpenSSH private key in this `file`"
	command.Flags().Lookup("as").Usage = "with --gateway, ask as this `approver`, if several have keys on this machine"
	return d
}

// dial unlocks a key for the gateway. Nothing of it is kept for a later command.
func (d *desk) dial() (*remote.Client, error) {
	var roots *x509.CertPool // the system's
	if d.ca != "" {
		roots = x509.NewCertPool()
		if err := web.AddAuthorities(roots, d.ca); err != nil {
			return nil, fmt.Errorf("--ca: %w", err)
		}
	}
	client, err := remote.NewClient(d.gateway, roots)
	if err != nil {
		return nil, usageError("--gateway: " + err.Error())
	}
	path, err := d.ownKey()
	if err == nil {
		client.Key, err = unlock(path)
	}
	return client, err
}

// ownKey finds a key without a policy, which only the gateway has.
func (d *desk) ownKey() (string, error) {
	if d.key != "" || d.as != "" {
		return d.keyPath(nil, nil)
	}
	policy, err := d.app.configPath()
	if err != nil {
		return "", err
	}
	folder := config.KeyFolder(policy)
	entries, _ := os.ReadDir(folder) // no folder is no key
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return e.Name()[0] == '.' || filepath.Ext(e.Name()) == ".pub" })
	if len(entries) != 1 {
		return "", errors.New("a gateway needs to know who you are; name your OpenSSH private key with --key FILE")
	}
	return filepath.Join(folder, entries[0].Name()), nil
}

func (d *desk) pending(ctx context.Context) ([]approval.Summary, error) {
	if d.gateway != "" {
		client, err := d.dial()
		if err != nil {
			return nil, err
		}
		return client.Pending(ctx)
	}
	if err := d.app.openCurrent(ctx); err != nil {
		return nil, err
	}
	open, err := d.app.store.OpenCalls()
	return approval.Listed(open), err
}

func (d *desk) view(ctx context.Context, id string) (view *approval.View, salt string, err error) {
	if d.gateway != "" {
		_, shown, err := d.fetch(ctx, id)
		if err != nil {
			return nil, "", err
		}
		return shown.View, shown.Salt, nil
	}
	if view, err = d.app.viewCall(ctx, id); err != nil {
		return nil, "", err
	}
	return view, d.app.store.Key.Salt(view.ID), nil
}

func (d *desk) fetch(ctx context.Context, id string) (*remote.Client, *remote.Shown, error) {
	client, err := d.dial()
	if err != nil {
		return nil, nil, err
	}
	shown, err := client.Show(ctx, id)
	return client, shown, err
}

// decide shows a call and signs an answer to just what it showed.
func (d *desk) decide(ctx context.Context, id, question string, answer approval.Answer) error {
	a := d.app
	if d.gateway == "" {
		return a.decide(ctx, id, question, answer, d.signing, nil)
	}
	client, shown, err := d.fetch(ctx, id)
	if err != nil {
		return err
	}
	view := shown.View
	if err := approval.Takes(view.Call, answer.Verdict); err != nil {
		return err
	}
	if view.Arguments == nil {
		return approval.ErrErased
	}
	if err := a.printView(view); err != nil {
		return err
	}
	if view.Change != nil && view.Change.Kind != change.KindArguments {
		// The gateway drew that diff, and only the arguments can be checked here.
		a.printPayload("Arguments, which are what you sign", view.Arguments)
	}
	a.say("")
	if err := d.confirm(question); err != nil {
		return err
	}
	outcome, err := client.Decide(ctx, shown, answer)
	if err == nil {
		a.sayDecided(shown.Approver, outcome.Call, approval.Tally{Needs: outcome.Needs, Send: outcome.Send})
	}
	return err
}
