package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/auth/oauth"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/server"
)

// joinFlags say how a laptop reaches its company, and how its owner proves who they are.
type joinFlags struct {
	tokenFile, tokenEnv, ca, machine string
	noBrowser                        bool
	login                            config.OAuth
}

func (a *app) joinCommand(command *cobra.Command) runFunc {
	var f joinFlags
	signing, flags := a.signing(command), command.Flags()
	flags.StringVar(&f.tokenFile, "token-file", "", "prove who you are with the agent's token in this `file`")
	flags.StringVar(&f.tokenEnv, "token-env", "", "prove who you are with the agent's token in this `variable`")
	flags.StringVar(&f.ca, "ca", os.Getenv(caVariable), "also trust the PEM certificates in this `file`, from now on")
	flags.StringVar(&f.machine, "machine", "",
		"the `name` by which the company knows this machine (default: its host name)")
	flags.BoolVar(&f.noBrowser, "no-browser", false, "only print the sign-in page's address")
	loginFlags(flags, &f.login)
	command.MarkFlagsMutuallyExclusive("token-file", "token-env")
	return func(ctx context.Context, args []string) error {
		terms, err := f.terms(args[0])
		if err != nil {
			return err
		}
		snapshot, err := a.mayJoin(ctx, terms.Gateway)
		if err != nil {
			return err
		}
		a.say("%s will add its rules to this machine's, and can freeze it.\nIt will get its records and a list of its "+
			"servers and hooks, under the name %s.", terms.Gateway, escape.Line(terms.Machine))
		signer, err := signing.signAsAdmin("Join?", snapshot.File)
		if err != nil {
			return err
		}
		if !snapshot.Keyholder(signer.Approver).Admin {
			return fmt.Errorf("%s is not an admin of this machine's policy", signer.Approver)
		}
		ctx, stop := server.UntilSignal(ctx)
		defer stop()
		token, err := a.joinToken(ctx, &f, terms)
		if err == nil {
			err = a.member().Join(ctx, signer, terms, token)
		}
		if err != nil {
			return fmt.Errorf("not joined: %w", err)
		}
		a.tellCompany(ctx)
		a.say("Joined, signed by %s.\n", signer.Approver)
		return a.printMembership(ctx)
	}
}

func (f *joinFlags) terms(address string) (terms authority.Terms, err error) {
	u, err := config.WebURL(strings.TrimRight(address, "/"))
	if err != nil || !config.Confidential(u) || u.User != nil || u.Path != "" || u.RawQuery != "" || u.Fragment != "" {
		return terms, usageError("give the gateway's address alone, like https://writehold.example.com; " +
			"http:// is for loopback only")
	}
	host, _ := os.Hostname()
	terms.Gateway, terms.Machine = u.String(), cmp.Or(f.machine, host)
	if err := fleet.CheckMachine(terms.Machine); err != nil {
		return terms, usageError(err.Error())
	}
	terms.CA, err = readCA(f.ca)
	return terms, err
}

// mayJoin lets a laptop join its own company again, as it must if that has lost or forgotten it.
func (a *app) mayJoin(ctx context.Context, gateway string) (*authority.Snapshot, error) {
	snapshot, err := a.inForce(ctx)
	switch {
	case err != nil:
		return nil, err
	case snapshot.TrustConfig:
		return nil, authority.ErrUnsignedStore
	case snapshot.Fleet() != nil && snapshot.Fleet().Gateway != gateway:
		return nil, fmt.Errorf("this machine has joined %s; run `writehold leave` first", snapshot.Fleet().Gateway)
	case snapshot.Fleet() == nil:
		a.tellCompany(ctx) // that it has left, if that is still owed
	}
	return snapshot, nil
}

func (a *app) joinToken(ctx context.Context, f *joinFlags, terms authority.Terms) (string, error) {
	switch {
	case f.tokenFile != "":
		return tokenSource{"the file " + f.tokenFile, "${file:" + f.tokenFile + "}"}.Token(ctx)
	case f.tokenEnv != "":
		return tokenSource{"the variable " + f.tokenEnv, "${env:" + f.tokenEnv + "}"}.Token(ctx)
	}
	client := oauth.New(oauth.Options{
		Server: "the gateway", URL: terms.Gateway + "/mcp", Config: f.login, Vault: passingVault{},
		TLS: web.AlsoTrusting(terms.CA), LoginCommand: "writehold join " + terms.Gateway,
	})
	if err := a.signIn(ctx, client, "the gateway", false, f.noBrowser); err != nil {
		return "", fmt.Errorf("no token was given with --token-file, and signing in failed: %w", err)
	}
	return client.Token(ctx)
}

// A passingVault keeps a login for as long as one command.
type passingVault map[string][]byte

func (v passingVault) Get(_ context.Context, name string) ([]byte, error) { return v[name], nil }
func (v passingVault) Lock(context.Context, string) (func(), error)       { return func() {}, nil }
func (v passingVault) Put(_ context.Context, name string, value []byte) error {
	v[name] = value
	return nil
}

func (a *app) leaveCommand(command *cobra.Command) runFunc {
	signing := a.signing(command)
	return a.withPolicy(func(ctx context.Context, snapshot *authority.Snapshot, _ []string) error {
		m := snapshot.Fleet()
		if m == nil {
			return fleet.ErrNotJoined
		}
		a.say("The baseline and the freezes of %s will no longer apply here. It will be told.", m.Gateway)
		signer, err := signing.signAsAdmin("Leave?", snapshot.File)
		if err != nil {
			return err
		}
		if err := a.authority.Leave(signer); err != nil {
			return err
		}
		a.say("Left, signed by %s.", signer.Approver)
		if a.tellCompany(ctx) {
			a.say("The company has been told.")
		}
		return nil
	})
}

func (a *app) syncCommand(command *cobra.Command) runFunc {
	ifDue := command.Flags().Bool("background", false, "report the set-up only if that is due")
	command.Flags().MarkHidden("background")
	return a.withPolicy(func(ctx context.Context, _ *authority.Snapshot, _ []string) error {
		if !a.member().Owes(ctx) {
			return fleet.ErrNotJoined
		}
		sent, err := a.member().Sync(ctx, !*ifDue)
		if err != nil {
			return errors.Join(err, a.printMembership(ctx))
		}
		if err := a.review(); err != nil {
			return err
		}
		a.say("Sent %s.\n", phrase.Count(sent, "record"))
		return a.printMembership(ctx)
	})
}

func (a *app) member() fleet.Member {
	return fleet.Member{Store: a.store, Authority: a.authority, Describe: a.describeLaptop}
}

func (a *app) describeLaptop() fleet.Report {
	snapshot, err := a.authority.Current()
	if err != nil {
		return fleet.Report{Version: ownVersion().Version}
	}
	return a.fleetReport(snapshot)
}

// tellCompany syncs now, with a fresh report, if this machine has a company. The authority must be open.
func (a *app) tellCompany(ctx context.Context) (told bool) {
	if a.authority == nil || !a.member().Owes(ctx) {
		return false
	}
	_, err := a.member().Sync(ctx, true)
	if err != nil && a.member().Owes(ctx) {
		a.warn("the company has not been told: " + err.Error() + "; `writehold sync` tries again")
	} else if err != nil { // it has left, and would be refused again
		a.warn("the company has not been told: " + err.Error())
	}
	return err == nil
}

func (a *app) printMembership(ctx context.Context) error {
	snapshot, err := a.authority.Current()
	if err != nil {
		return err
	}
	standing, err := fleet.StandingOf(ctx, a.store, snapshot)
	if err != nil {
		return err
	}
	t := a.table()
	for _, row := range membershipRows(standing) {
		t.row(row[0], row[1])
	}
	return t.end()
}

// membershipRows returns labels and texts. S may be nil.
func membershipRows(s *fleet.Standing) (rows [][2]string) {
	if s == nil {
		return nil
	}
	if s.Left {
		return [][2]string{{"Company", "left " + s.Gateway + ", which has not been told yet: " + s.Problem}}
	}
	synced := "never"
	if !s.HeardAt.IsZero() {
		synced = phrase.Time(s.HeardAt)
	}
	rows = [][2]string{
		{"Company", fmt.Sprintf("%s, as %s on %s", s.Gateway, s.Person, s.Machine)},
		{"Baseline", phrase.Short(s.Baseline) + ": " + cmp.Or(join(append(s.Rules, s.Limits...)), "no rules")},
		{"Synced", fmt.Sprintf("%s; %s to send", synced, phrase.Count(s.Unsent, "record"))},
	}
	if s.Problem != "" {
		rows = append(rows, [2]string{"", s.Problem})
	}
	for _, f := range s.Freezes {
		shown := authority.Freeze{Reads: f.Reads, Reason: f.Reason, Since: f.Since}
		rows = append(rows, [2]string{"Frozen", "by the company: " + freezeText(shown)})
	}
	return rows
}
