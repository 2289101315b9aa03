package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/writehold/writehold/internal/auth/oauth"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/mcp/connect"
	"github.com/writehold/writehold/internal/server"
)

func (a *app) connectCommand(command *cobra.Command) runFunc {
	var settings config.OAuth
	flags := command.Flags()
	variable := flags.String("token-env", "", "send the token in this `variable`")
	file := flags.String("token-file", "", "send the token in this `file`, which is read for each request")
	authorities := flags.String("ca", os.Getenv(caVariable), "also trust the PEM certificates in this `file`")
	login := flags.Bool("login", false, "sign in with your browser, and exit")
	logout := flags.Bool("logout", false, "forget the login, and exit")
	noBrowser := flags.Bool("no-browser", false, "with --login, only print the sign-in page's address")
	loginFlags(flags, &settings)
	command.MarkFlagsMutuallyExclusive("token-env", "token-file", "login", "logout")
	return func(ctx context.Context, args []string) error {
		if u, err := config.WebURL(args[0]); err != nil || !config.Confidential(u) || u.User != nil || u.RawQuery != "" || !strings.Contains(u.Path, "/mcp") {
			return usageError("give an endpoint such as https://gateway.example.com/mcp or …/mcp/NAME; http:// is for loopback only")
		}
		ca, err := readCA(*authorities)
		if err != nil {
			return err
		}
		ctx, stop := server.UntilSignal(ctx)
		defer stop()
		// An idle connection is dropped before a balancer would, lest a call be lost in the race.
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.IdleConnTimeout, transport.MaxIdleConnsPerHost = 30*time.Second, 64
		transport.TLSClientConfig = web.AlsoTrusting(ca)
		options := connect.Options{URL: args[0], Transport: transport, Warn: a.warn}

		switch {
		case flags.Changed("token-env"):
			options.Auth = tokenSource{"the variable " + *variable, "${env:" + *variable + "}"}
		case flags.Changed("token-file"):
			options.Auth = tokenSource{"the file " + *file, "${file:" + *file + "}"}
		default:
			if err := a.openStore(ctx, true); err != nil {
				return err
			}
			client := oauth.New(oauth.Options{
				Server: "the gateway", URL: args[0], Config: settings, Vault: a.store.Vault(), TLS: web.AlsoTrusting(ca),
				LoginCommand: connectLogin(args[0], *authorities, settings),
			})
			if *login || *logout {
				return a.signIn(ctx, client, "the gateway", *logout, *noBrowser)
			}
			options.Auth = client
		}
		return connect.Relay(ctx, options, os.Stdin, os.Stdout)
	}
}

// loginFlags adds the flags that say how to sign in to a gateway.
func loginFlags(flags *pflag.FlagSet, settings *config.OAuth) {
	flags.StringVar(&settings.ClientID, "client-id", "",
		"the `id` of a public OAuth client at the issuer (default: register one)")
	flags.StringVar(&settings.Issuer, "issuer", "",
		"sign in only at the issuer with this `URL`; needed for Entra, Cognito and issuers with a private address")
	flags.StringSliceVar(&settings.Scopes, "scope", nil,
		"ask for this `scope`, in place of those that the gateway names (repeatable)")
	flags.StringVar(&settings.RedirectURI, "redirect-uri", "",
		"the client's registered redirect `URL` (default: http://127.0.0.1/callback)")
	flags.IntVar(&settings.RedirectPort, "redirect-port", 0,
		"the `port` for a redirect URL that names none (default: a free one)")
}

// connectLogin returns the command that makes the login which these settings would use.
func connectLogin(url, authorities string, settings config.OAuth) string {
	line := "writehold connect " + url
	if settings.RedirectPort != 0 {
		line += fmt.Sprintf(" --redirect-port %d", settings.RedirectPort)
	}
	for _, flag := range [][2]string{
		{"client-id", settings.ClientID}, {"issuer", settings.Issuer}, {"scope", strings.Join(settings.Scopes, ",")},
		{"redirect-uri", settings.RedirectURI}, {"ca", authorities},
	} {
		if flag[1] != "" {
			line += fmt.Sprintf(" --%s %q", flag[0], flag[1])
		}
	}
	return line + " --login"
}

// readCA returns the certificates in the file of --ca, if that is given.
func readCA(file string) (string, error) {
	if file == "" {
		return "", nil
	}
	certificates, err := web.ReadAuthorities(file)
	if err != nil {
		return "", fmt.Errorf("--ca: %w", err)
	}
	return certificates, nil
}

// A tokenSource is read for each request, since a workload's token is replaced as it runs.
type tokenSource struct{ name, reference string }

func (s tokenSource) Token(context.Context) (string, error) {
	token, err := config.Expand(s.reference)
	token = strings.TrimSpace(token)
	if err == nil && (token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })) {
		return "", errors.New(s.name + " must hold one token and nothing else")
	}
	return token, err
}

func (s tokenSource) Challenged(ctx context.Context, refused string, _ int, _ http.Header) (retry bool, err error) {
	if token, err := s.Token(ctx); err != nil || token != refused {
		return err == nil, err
	}
	return false, errors.New("check the token in " + s.name)
}
