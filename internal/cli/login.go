package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/auth/oauth"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/server"
)

func (a *app) loginCommand(command *cobra.Command) runFunc {
	command.Long = `Opens the server's sign-in page in your browser ($BROWSER, if it is set), and keeps
the tokens encrypted in the store. For a server that a host launches, pass its --url.`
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
		return a.signIn(ctx, instance.OAuth, name, *logout, *noBrowser)
	}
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
	if process := exec.Command(opener[0], append(opener[1:], url)...); process.Start() == nil {
		go process.Wait()
	}
}
