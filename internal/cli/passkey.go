package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/passkey"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/server"
	"github.com/writehold/writehold/internal/ui/inbox"
	"github.com/writehold/writehold/internal/ui/terminal"
)

func (a *app) addPasskeyCommand(command *cobra.Command) runFunc {
	signing, flags := a.signing(command), command.Flags()
	name := flags.String("name", "", "a `label` for the passkey, such as laptop")
	address := flags.String("inbox-url", "",
		"the `URL` of the inbox where it will sign (default: the one that \"writehold status\" shows)")
	noBrowser := flags.Bool("no-browser", false, "print the address, and open no browser")
	return a.withPolicy(func(ctx context.Context, snapshot *authority.Snapshot, _ []string) error {
		origin, err := passkey.ParseOrigin(cmp.Or(*address, a.inboxAddress()))
		if err != nil {
			return usageError("--inbox-url: " + err.Error())
		}
		// The key comes first, so that a wrong passphrase leaves no stray passkey on the device.
		signer, err := signing.unlockAnyKey()
		if err != nil {
			return err
		}
		made, err := a.makePasskey(ctx, origin, "/enrol?name="+url.QueryEscape(signer.Approver), !*noBrowser)
		if err != nil {
			return err
		}
		p := authority.Passkey{Approver: signer.Approver, Name: *name, AddedAt: call.Now()}
		p.Credential, err = inbox.ParseMade(made, origin)
		if err != nil {
			return err
		}
		a.say("")
		a.printPasskey(p)
		if err := signing.confirm("Does the page show this fingerprint?"); err != nil {
			return err
		}
		if err := a.authority.AddPasskey(signer, p); err != nil {
			return err
		}
		a.say("Enrolled. Sign in at %s while a gateway runs.", origin)
		if snapshot.File.IsAdmin(signer.Approver) {
			a.say("It can also trust servers and accept definitions, but not change the policy.")
		}
		return nil
	})
}

// enrolPatience is how long the unlocked key waits for the browser.
const enrolPatience = 10 * time.Minute

// makePasskey has the person's browser make a passkey for origin. A passkey
// for localhost can be made on any port, so this process serves that page itself.
func (a *app) makePasskey(ctx context.Context, origin, path string, openBrowser bool) (string, error) {
	if site, _ := url.Parse(origin); site.Hostname() != "localhost" {
		a.say("Open %s%s on the device that will keep the passkey.", origin, path)
		return terminal.Ask("Paste what the page shows: ")
	}
	site, err := inbox.Listen(inbox.Endpoint{Address: "localhost:0"})
	if err != nil {
		return "", err
	}
	page, code, made := inbox.Enrolment(site.Origin)
	defer server.Background(ctx, func(ctx context.Context) { site.Serve(ctx, page) })()
	a.say("Open %s%s and type the code.\n\n  Code: %s", site.Origin, path, code)
	if openBrowser {
		browse(site.Origin + path)
	}
	select {
	case text := <-made:
		return text, nil
	case <-time.After(enrolPatience):
		return "", errors.New("no passkey was made in time; nothing was signed")
	}
}

func (a *app) printPasskey(p authority.Passkey) {
	t := a.table()
	t.field("Fingerprint", p.Fingerprint())
	t.field("Signs as", p.Approver)
	t.field("Name", p.Name)
	t.field("Inbox", p.Origin)
	t.end()
}

func (a *app) listPasskeysCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	return a.withPolicy(func(_ context.Context, snapshot *authority.Snapshot, _ []string) error {
		type row struct {
			Fingerprint       string `json:"fingerprint"`
			authority.Passkey `json:",embed"`
		}
		var rows []row
		for _, p := range snapshot.Passkeys() {
			rows = append(rows, row{p.Fingerprint(), p})
		}
		const none = "No passkey is enrolled. `writehold passkey add` enrols one."
		headings := []string{"FINGERPRINT", "APPROVER", "NAME", "INBOX", "ADDED"}
		return printList(a, rows, none, headings, func(t table, r row) {
			t.row(r.Fingerprint, r.Approver, cmp.Or(r.Name, "-"), r.Origin, phrase.Time(r.AddedAt))
		})
	})
}

func (a *app) removePasskeyCommand(command *cobra.Command) runFunc {
	signing := a.signing(command)
	return a.withPolicy(func(_ context.Context, snapshot *authority.Snapshot, args []string) error {
		prefix := strings.ToLower(args[0])
		found := slices.DeleteFunc(snapshot.Passkeys(), func(p authority.Passkey) bool { return prefix == "" || !strings.HasPrefix(p.Fingerprint(), prefix) })
		if len(found) != 1 {
			return fmt.Errorf("%q begins the fingerprints of %s; see `writehold passkey list`", args[0], phrase.Count(len(found), "passkey"))
		}
		p := found[0]
		a.printPasskey(p)
		likely := []string{p.Approver}
		if len(a.withKeysHere(likely)) == 0 {
			likely = slices.Collect(maps.Keys(snapshot.File.Approvers))
		}
		signer, err := signing.sign("Remove this passkey?", snapshot.File, likely)
		if err == nil {
			err = a.authority.RemovePasskey(signer, p)
		}
		return a.sayIfDone(err,
			"Removed. Its sessions have ended, and its approvals of unsent calls and its grants no longer count.")
	})
}
