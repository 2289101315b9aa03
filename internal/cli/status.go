package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/setup"
)

func (a *app) statusCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	source := a.overseeing(command)
	return func(ctx context.Context, _ []string) error {
		if a.remote == nil {
			if err := a.openCurrent(ctx); err != nil {
				return err
			}
			a.reportBriefly(ctx)
		}
		s, err := ask(ctx, source, admin.Status, struct{}{})
		if err != nil {
			return err
		}
		if a.remote != nil { // this machine's own policy and hosts are nothing to the gateway
			s.Gateway, s.File = source.client.Address(), a.configFlag
		} else {
			place, err := a.setupPaths(nil)
			if err == nil {
				place.InForce, err = a.authority.Current()
			}
			if err != nil {
				return err
			}
			s.File, s.Inbox, s.Findings = cmp.Or(a.configFlag, place.Config), a.inboxAddress(), place.HostFindings()
		}
		if s.File != "" {
			s.FileState = setup.FileState(s.File, s.Revision)
		}
		return printAs(a, s, a.printStatus)
	}
}

func (a *app) printStatus(s *setup.Status) error {
	t := a.table()
	if s.Gateway != "" {
		t.row("Gateway", s.Gateway)
	}
	if s.Unwritable != nil {
		t.row("Stopped", s.Unwritable.Message)
		t.row("", s.Unwritable.Fix)
	}
	for _, f := range s.Freezes {
		t.row("Frozen", freezeText(f))
	}
	if len(s.Unrecorded) > 0 {
		t.row("", "not on the record yet, and only in the state folder: "+phrase.Count(len(s.Unrecorded), "freeze"))
	}
	for _, o := range s.Observing {
		t.row("Observing", o.String()+": calls that would ask by default pass")
	}
	for _, id := range s.Disproved {
		t.row("Resolved wrongly", "call "+id+" did take effect; check that it was not repeated, then `writehold resolve --happened` it")
	}
	if s.Revision == "" {
		t.row("Policy", "none is in force; put the file in force with `writehold apply`")
	} else {
		t.row("Policy", fmt.Sprintf("revision %s, %s", phrase.Short(s.Revision), s.Kind))
	}
	if s.File != "" {
		t.row("File", nearby(s.File))
	}
	switch s.FileState {
	case setup.FileEdited:
		t.row("", "edited: it is not what is in force until `writehold apply`")
	case setup.FileUnreadable:
		t.row("", "missing or invalid: see `writehold policy check`")
	}
	for _, row := range membershipRows(s.Fleet) {
		t.row(row[0], row[1])
	}
	if s.Gateway == "" {
		t.row("State", nearby(s.State))
	}
	if s.Database != "" {
		t.row("Database", s.Database)
	}
	t.row("Approvers", join(s.Approvers))
	t.row("Calls", fmt.Sprintf("%d pending, %d approved, %d sending, %d uncertain",
		s.Calls[string(call.Pending)], s.Calls[string(call.Approved)], s.Calls[string(call.Sending)], s.Calls[string(call.Uncertain)]))
	if len(s.Labelled) > 0 {
		t.row("Labels", phrase.Count(len(s.Labelled), "run")+" read untrusted or private content in the last day: see `writehold labels`")
	}
	t.row("Gateways", fmt.Sprintf("%d running", s.Gateways))
	if s.Inbox != "" {
		t.row("Inbox", s.Inbox+", while a gateway serves it")
	}
	for _, channel := range s.Channels {
		t.row("Channel", channel.String())
	}
	t.row("Record", phrase.Count(s.Records, "record"))
	if s.Size.WaitsForCompact() {
		t.row("", setup.CompactAdvice(s.Size))
	}
	for _, receiver := range s.Evidence {
		t.row("Sent to", receiver.String())
	}
	t.row("Record key", s.KeyInForce)
	if err := t.end(); err != nil {
		return err
	}
	for _, server := range s.Servers {
		switch {
		case server.Site != nil:
			a.heading("%s: a site, %s", server.Name, server.Mode)
			a.flow("  ", join(server.Site))
		case server.ModeCause == call.CauseIntents:
			a.heading("%s: runs its own calls after asking, %s", server.Name, server.Mode)
		case server.Trusted:
			a.heading("%s: trusted, %s pinned, %s", server.Name, phrase.Count(server.Pinned, "tool"), server.Mode)
		default:
			a.heading("%s: not trusted; review it with `writehold trust`", server.Name)
		}
		for _, trust := range server.Trusts {
			a.flow("  ", trust.Shape.String()+", "+nearby(folderText(trust.Folder)))
			if box := trust.Shape.Sandbox; box != nil {
				a.flow("    ", "in a sandbox that "+box.String())
			}
		}
		if len(server.Unclassified) > 0 {
			a.flow("  No class, so they count as writes: ", join(server.Unclassified))
		}
		dismissed := func(tool string) bool { return slices.Contains(server.Dismissed, tool) }
		waiting := slices.DeleteFunc(slices.Clone(server.Unaccepted), dismissed)
		if len(waiting) > 0 {
			a.flow("  New or changed: ", phrase.List(waiting, namedTools, "more"))
			a.flow("  ", "Review them with `writehold pins accept "+server.Name+a.gatewayArgument()+"`.")
		}
		if len(server.Dismissed) > 0 {
			a.flow("  Dismissed: ", join(server.Dismissed))
		}
	}
	if len(s.Servers)+len(s.Findings) > 0 {
		a.say("")
	}
	a.printFindings(s.Findings)
	a.printModes(s.Servers)
	return nil
}

// printModes gives each reason once, under the servers that share it.
func (a *app) printModes(servers []setup.ServerStatus) {
	names := map[call.Cause][]string{}
	for _, server := range servers {
		names[server.ModeCause] = append(names[server.ModeCause], server.Name)
	}
	if slices.ContainsFunc(servers, func(s setup.ServerStatus) bool { return s.ModeCause != "" }) {
		a.flow("", "Advisory means that an agent may have a way round writehold:")
		a.say("")
	}
	for _, cause := range slices.Sorted(maps.Keys(names)) {
		a.flow(cause.Mode()+"  ", join(names[cause]))
		a.flow("          ", "because "+cause.Text()+".")
		if cause == call.CauseNoWriteCredential {
			a.flow("          ", "To change that, put the credential that can write under credentials.write, "+
				"and leave the server only one that reads. See docs/reference/credentials.md.")
		}
	}
}
