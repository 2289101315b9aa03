package cli

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/auth/oauth"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/program"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/server"
)

func (a *app) loginCommand(command *cobra.Command) runFunc {
	source := a.readOnlySource(command)
	person := command.Flags().String("for", "", "with --gateway, act for this `person`, as an admin")
	flags := addLaunchFlags(command)
	logout := command.Flags().Bool("logout", false, "forget the server's tokens")
	noBrowser := command.Flags().Bool("no-browser", false, "only print the sign-in page's address")
	return func(ctx context.Context, args []string) error {
		name, given, err := flags.parse(command, args)
		if err != nil {
			return err
		}
		if name == "" {
			return usageError("name the server to sign in to")
		}
		// WRITEHOLD_GATEWAY alone does not count: an approver's laptop has logins of its own.
		if source.gateway != "" && (command.Flags().Changed("gateway") || *person != "") {
			if given != nil {
				return usageError("a gateway takes the server's URL from its policy; leave out --url")
			}
			return a.loginAtGateway(ctx, source, admin.LoginRequest{Server: name, Person: *person}, *logout)
		}
		if *person != "" {
			return usageError("--for needs --gateway, since only `writehold serve` has a login for each person")
		}
		ctx, stop := server.UntilSignal(ctx)
		defer stop()
		snapshot, err := a.inForce(ctx)
		if err != nil {
			return err
		}
		instance, err := launch.Resolve(a.store, launch.Request{Name: name, Server: snapshot.File.Servers[name], Given: given})
		switch {
		case err != nil:
			return err
		case instance.Endpoint.URL == "":
			return fmt.Errorf("the policy in force has no URL for %s; pass it with --url", name)
		case instance.OAuth == nil:
			return fmt.Errorf("%s is sent an Authorization header of its own, so it needs no login", name)
		}
		err = a.signIn(ctx, instance.OAuth, name, *logout, *noBrowser)
		if err == nil && !*logout && !snapshot.File.Servers[name].OAuth.ForAll() && snapshot.File.LetsAgentsIn() {
			a.say("`writehold run` and `trust` use this login. Under `serve` each person connects their own, " +
				"unless the server has `oauth: {account: shared}`.")
		}
		return err
	}
}

// loginAtGateway prints a link and opens no browser, since other programs could read it in that one's arguments.
func (a *app) loginAtGateway(ctx context.Context, source *callSource, request admin.LoginRequest, logout bool) error {
	if logout {
		ended, err := ask(ctx, source, admin.EndLogin, request)
		for _, login := range ended {
			a.say("%s", escape.Line(login.String()))
		}
		return err
	}
	link, err := ask(ctx, source, admin.MakeLoginLink, request)
	if err != nil {
		return err
	}
	a.say("This link lets %[1]s connect their account at %[2]s. It works once, until %[3]s, for whoever gives the "+
		"name %[1]s.\nKeep it from agents, and from everybody else.\n\n  %[4]s",
		escape.Line(link.Person), request.Server, link.Expires.Local().Format("Mon 15:04"), escape.Line(link.URL))
	return nil
}

// signIn makes a login, or with logout set forgets it.
func (a *app) signIn(ctx context.Context, client *oauth.Client, name string, logout, noBrowser bool) error {
	if logout {
		return a.sayIfDone(client.Logout(ctx), "Signed out of %s.", name)
	}
	err := client.Login(ctx, func(url string) error {
		a.say("Sign in to %s at:\n\n  %s\n", name, url)
		if !noBrowser {
			browse(url)
		}
		return nil
	})
	return a.sayIfDone(err, "Signed in to %s.", name)
}

// browse opens an http(s) address. If it cannot, the person has it on the screen.
func browse(url string) {
	opener := []string{"xdg-open"}
	switch browser := os.Getenv("BROWSER"); {
	case browser != "":
		opener = []string{browser}
	case runtime.GOOS == "darwin":
		opener = []string{"open"}
	case runtime.GOOS == "windows":
		opener = []string{"rundll32", "url.dll,FileProtocolHandler"}
	}
	if process := program.Command(context.Background(), "", append(opener, url)...); process.Start() == nil {
		go process.Wait()
	}
}
