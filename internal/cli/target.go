package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/setup"
)

const (
	gatewayVariable = "WRITEHOLD_GATEWAY"
	caVariable      = "WRITEHOLD_CA"
)

// administering adds the flags of a command that a machine with a store of its own also runs on that.
//
// So the variable, which such a machine may have set for deciding on a team's calls, leads to the gateway
// only if there is no store here. The flag always does. Keeps, if given, may hold the command here as well.
func (a *app) administering(command *cobra.Command, keeps ...func(args []string) bool) *callSource {
	s := a.callSource(command)
	command.PreRunE = func(_ *cobra.Command, args []string) error {
		kept := func(keep func([]string) bool) bool { return keep(args) }
		switch given := command.Flags().Changed("gateway"); {
		case given && s.gateway == "":
			return usageError("--gateway is empty; give the gateway's address, " +
				"or leave the flag out for this machine's store")
		case s.gateway == "":
			return nil
		case !given && (slices.ContainsFunc(keeps, kept) || a.trustConfig || a.hasStore()):
			a.bypassed, s.gateway = s.gateway, ""
			return nil
		}
		return s.begin(command)
	}
	return s
}

// overseeing is administering for a command that signs nothing.
func (a *app) overseeing(command *cobra.Command, keeps ...func([]string) bool) *callSource {
	return a.administering(command, keeps...).readOnly(command)
}

func always([]string) bool { return true }

// begin points the command at its gateway, and says so.
func (s *callSource) begin(command *cobra.Command) error {
	a := s.app
	if err := cmp.Or(refuseInside(command), s.connect()); err != nil {
		return err
	}
	a.remote, a.started, a.trustConfig = s, true, false
	a.warn("on the gateway " + s.client.Address())
	if a.anchor == "" {
		return nil
	}
	keys, err := ask(command.Context(), s, admin.Identify, struct{}{})
	if err == nil && keys.Anchor != a.anchor {
		return errors.New("the first revision of the gateway's store is not that of --anchor")
	}
	return err
}

// target returns where the running command asks for operations.
func (a *app) target() *callSource {
	return cmp.Or(a.remote, &callSource{signing: &signing{app: a}})
}

// gatewayArgument is what a command that the output suggests needs, to reach the same gateway.
func (a *app) gatewayArgument() string {
	if a.remote == nil {
		return ""
	}
	return " --gateway " + a.remote.client.Address()
}

// hasStore reports whether this machine has a store, or has been given the way into a shared one.
func (a *app) hasStore() bool {
	dir, err := a.stateDir()
	return a.storeURL+a.keyFlag+a.keyText != "" || err == nil && setup.HasStore(dir)
}

// ofThisMachine are the commands that nobody could mean for another.
var ofThisMachine = strings.Fields("run serve exec hook connect demo doctor join leave sync")

// noteBypass is for a command that has no --gateway.
func (a *app) noteBypass(command *cobra.Command) {
	plain := slices.Contains(ofThisMachine, command.Name()) || slices.Contains(ofThisMachine, command.Parent().Name())
	if command.Flags().Lookup("gateway") == nil && !plain {
		a.bypassed, a.noGateway = os.Getenv(gatewayVariable), true
	}
}

// tellOfBypass keeps anybody from taking this machine's store for the gateway that they have named.
func (a *app) tellOfBypass() {
	if a.bypassed == "" {
		return
	}
	how := "for that, add --gateway " + a.bypassed
	if a.noGateway {
		how = "this command has no --gateway"
	}
	a.warn("on this machine's store, not on the gateway in " + gatewayVariable + "; " + how)
	a.bypassed = ""
}

// openMirror is openAuthority for a gateway.
func (a *app) openMirror(ctx context.Context, options authority.Options) error {
	if err := a.remote.dial(); err != nil || a.authority != nil {
		return err
	}
	a.mirrored = &admin.Gateway{Context: ctx, Client: a.remote.client}
	mirror, err := authority.Mirror(a.mirrored, options)
	if err == nil {
		a.authority = mirror
	}
	return err
}

// review ends the waiting calls that a statement has overtaken. A gateway has done that on taking it.
func (a *app) review() error {
	if a.remote != nil {
		return nil
	}
	return a.approvals().Review()
}

// onRecord returns the body of a command that needs no policy. Open opens this machine's store.
func (a *app) onRecord(open func(context.Context) error, run runFunc) runFunc {
	return func(ctx context.Context, args []string) error {
		if a.remote == nil {
			a.storeOnly = true
			if err := open(ctx); err != nil {
				return err
			}
		}
		return run(ctx, args)
	}
}
