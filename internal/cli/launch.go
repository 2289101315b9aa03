package cli

import (
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/config"
)

// launchFlags are how a host's entry gives a server's launch on the command
// line. Secrets come by way of variables, since arguments show in process lists.
type launchFlags struct {
	url, urlEnv, transport, bearerEnv string
	env, headerEnv                    []string
}

func addLaunchFlags(command *cobra.Command) *launchFlags {
	l, flags := new(launchFlags), command.Flags()
	flags.StringVar(&l.url, "url", "", "the server's `URL`, in place of the policy's")
	flags.StringVar(&l.urlEnv, "url-env", "", "the `variable` that holds the server's URL")
	flags.StringVar(&l.transport, "transport", "", "give `sse` for a server that has only the older HTTP+SSE transport")
	flags.StringArrayVar(&l.env, "env", nil,
		"a `variable` that configures the server; with another value it counts as another server (repeatable)")
	flags.StringArrayVar(&l.headerEnv, "header-env", nil,
		"given `Name=VARIABLE`, send that header with the variable's value (repeatable)")
	flags.StringVar(&l.bearerEnv, "bearer-env", "", "send the bearer token in this `variable`")
	return l
}

// parse splits [NAME] [-- COMMAND…]. The launch is nil if none was given.
func (l *launchFlags) parse(command *cobra.Command, args []string) (name string, given *config.Launch, err error) {
	launch := &config.Launch{URL: l.url, Transport: l.transport, Env: map[string]string{}, Headers: map[string]string{}}
	if dash := command.ArgsLenAtDash(); dash >= 0 {
		args, launch.Command = args[:dash], args[dash:]
	}
	if len(args) > 0 {
		name = args[0]
	}
	if err := checkName("a server's name", name); err != nil {
		return "", nil, err
	}
	remote, local := l.url != "" || l.urlEnv != "", len(launch.Command) > 0
	switch {
	case len(args) > 1:
		return "", nil, usageError("give one server's name, and put -- before its command")
	case remote && local, l.url != "" && l.urlEnv != "":
		return "", nil, usageError("give only one of a command, --url and --url-env")
	case l.transport != "" && l.transport != "sse":
		return "", nil, usageError("--transport takes only sse; without it the transport is found out")
	case !remote && (l.transport != "" || l.bearerEnv != "" || len(l.headerEnv) > 0):
		return "", nil, usageError("--transport, --header-env and --bearer-env go with --url")
	case !remote && !local && len(l.env) > 0:
		return "", nil, usageError("--env goes with a command after --")
	case !remote && !local:
		return name, nil, nil
	case name == "":
		return "", nil, usageError("give the server a name before its command or --url")
	}
	return name, launch, l.readVariables(launch)
}

// checkName is for a name on the command line, which the policy need not have.
func checkName(what, name string) error {
	if len(name) > config.MaxName || !utf8.ValidString(name) {
		return usageError(fmt.Sprintf("%s takes up to %d bytes of UTF-8", what, config.MaxName))
	}
	return nil
}

func (l *launchFlags) readVariables(launch *config.Launch) error {
	for _, variable := range l.env {
		if strings.Contains(variable, "=") {
			return usageError("--env takes a variable's name alone; set its value in the environment")
		}
		launch.Env[variable] = os.Getenv(variable)
	}
	for _, header := range l.headerEnv {
		name, variable, ok := strings.Cut(header, "=")
		if !ok {
			return usageError("--header-env takes Name=VARIABLE")
		}
		launch.Headers[name] = os.Getenv(variable)
	}
	if l.bearerEnv != "" {
		launch.Headers["Authorization"] = ""
		if token := os.Getenv(l.bearerEnv); token != "" {
			launch.Headers["Authorization"] = "Bearer " + token
		}
	}
	if l.urlEnv != "" {
		launch.URL = os.Getenv(l.urlEnv)
		if launch.URL == "" {
			return fmt.Errorf("the variable %s, which should hold the server's URL, is not set", l.urlEnv)
		}
	}
	return nil
}
