package cli

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/web"
)

// A callSource is where a command finds calls: this machine's store, or with --gateway a team's gateway.
type callSource struct {
	*signing
	gateway, ca string
	patience    time.Duration  // how long an approved call is followed
	client      *remote.Client // set by dial
}

// callSource adds the flags of a command that signs.
func (a *app) callSource(command *cobra.Command) *callSource {
	s := &callSource{signing: a.signing(command)}
	command.Flags().StringVar(&s.gateway, "gateway", os.Getenv(gatewayVariable),
		"use the team's gateway at this `URL`, in place of this machine's store")
	command.Flags().StringVar(&s.ca, "ca", os.Getenv(caVariable),
		"with --gateway, trust only the certificate authorities in this PEM `file`")
	return s
}

// readOnlySource is callSource for a command that needs a key only to prove to a gateway who asks.
func (a *app) readOnlySource(command *cobra.Command) *callSource {
	return a.callSource(command).readOnly(command)
}

func (s *callSource) readOnly(command *cobra.Command) *callSource {
	command.Flags().MarkHidden("yes")
	command.Flags().Lookup("key").Usage =
		"with --gateway, prove who you are with the OpenSSH private key in this `file`"
	command.Flags().Lookup("as").Usage = "with --gateway, ask as this `approver`, if several have keys on this machine"
	return s
}

// connect makes the client, which has no key yet.
func (s *callSource) connect() (err error) {
	if s.client != nil {
		return nil
	}
	var roots *x509.CertPool // the system's
	if s.ca != "" {
		roots = x509.NewCertPool()
		if err := web.AddAuthorities(roots, s.ca); err != nil {
			return fmt.Errorf("--ca: %w", err)
		}
	}
	s.client, err = remote.NewClient(s.gateway, roots)
	if err != nil {
		return usageError("--gateway: " + err.Error())
	}
	return nil
}

// dial unlocks a key for the gateway. Nothing of it is kept for a later command.
func (s *callSource) dial() error {
	if err := s.connect(); err != nil || s.opened != nil {
		return err
	}
	path, err := s.ownKey()
	if err != nil {
		return err
	}
	s.client.Key, err = unlock(path)
	if err == nil {
		s.opened = &openedKey{path, s.client.Key}
	}
	return err
}

// ownKey finds a key without a policy, which only the gateway has.
func (s *callSource) ownKey() (string, error) {
	if s.key != "" || s.as != "" {
		return s.keyPath(nil, nil)
	}
	if path := s.app.onlyKey(); path != "" {
		return path, nil
	}
	return "", errors.New("a gateway needs to know who you are; name your OpenSSH private key with --key FILE")
}

// view returns a call, with the salt of its digests.
func (s *callSource) view(ctx context.Context, id string) (*remote.Shown, error) {
	if s.gateway == "" {
		view, err := s.app.viewCall(ctx, id)
		if err != nil {
			return nil, err
		}
		return &remote.Shown{View: view, Salt: s.app.store.Key.Salt(view.ID)}, nil
	}
	if err := s.dial(); err != nil {
		return nil, err
	}
	return s.client.Show(ctx, id)
}

// lookPatience is how long a command waits for the gateways to look at a call, before it asks the person.
const lookPatience = 10 * time.Second

// viewToApprove is view with fresh warnings, unless nobody is there to be warned.
func (s *callSource) viewToApprove(ctx context.Context, id string) (*remote.Shown, error) {
	if s.gateway != "" && !s.yes {
		if err := s.dial(); err != nil {
			return nil, err
		}
		return s.client.Look(ctx, id, lookPatience)
	}
	shown, err := s.view(ctx, id)
	if err == nil && !s.yes {
		shown.View, err = s.app.approvals().ViewAfterLook(ctx, shown.View, lookPatience)
	}
	return shown, err
}

// follow returns a call that has just been approved, once it has its outcome or is not about to.
func (s *callSource) follow(ctx context.Context, id string) (*approval.View, error) {
	if s.gateway != "" {
		return s.client.Follow(ctx, id, s.patience)
	}
	return s.app.approvals().Follow(ctx, id, s.patience)
}

// printToSign shows a call that is about to get an answer.
func (s *callSource) printToSign(view *approval.View, answer approval.Answer) error {
	if err := s.app.printView(view, false); err != nil {
		return err
	}
	if s.gateway != "" && view.Change != nil && view.Change.Kind != change.KindArguments {
		// The gateway drew that diff, and only the arguments can be checked here.
		s.app.printPayload("Arguments, which are what you sign", view.Arguments)
	}
	s.app.printObstacles(view, answer)
	return nil
}

// decideAtGateway is the rest of decide, for a call that a gateway has shown.
func (s *callSource) decideAtGateway(
	ctx context.Context, shown *remote.Shown, question string, answer approval.Answer,
) error {
	view := shown.View
	if err := s.printToSign(view, answer); err != nil {
		return err
	}
	answer.Seat = shown.Seat
	if answer.For != "" {
		s.app.say("You decide as the delegate of %s.", escape.Line(answer.For))
	}
	if err := s.confirm(question); err != nil {
		return err
	}
	outcome, err := s.client.Decide(ctx, shown, answer)
	if err == nil {
		s.tellOutcome(ctx, shown.Approver, answer, view.Call, outcome.Call.Call)
	}
	return err
}
