package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/record/evidence"
	"github.com/writehold/writehold/internal/sandbox/mode"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/ui/notify"
)

type status struct {
	State      string               `json:"state_folder"`
	Database   string               `json:"database,omitempty"` // if the store is not in the state folder
	Kind       string               `json:"kind"`
	PublicKey  string               `json:"public_key"` // the first, which names the store
	KeyInForce string               `json:"key_in_force"`
	Anchor     string               `json:"anchor"`
	Revision   string               `json:"policy_revision"`
	File       string               `json:"file"`
	FileState  string               `json:"file_state"` // applied, edited or unreadable
	Approvers  []string             `json:"approvers"`
	Freezes    []authority.Freeze   `json:"freezes"`
	Labelled   []*store.LabelledRun `json:"labelled_runs"` // in the last day
	Servers    []serverStatus       `json:"servers"`
	Calls      map[string]int       `json:"calls"`     // that have not ended, by state
	Disproved  []string             `json:"disproved"` // calls that were resolved as not_happened, and did take effect
	Channels   []notify.Status      `json:"channels"`
	Evidence   []notify.Status      `json:"evidence"` // Undelivered counts records
	Gateways   int                  `json:"gateways"`
	Inbox      string               `json:"inbox"` // where gateways serve it
	Records    int64                `json:"records"`
	Findings   []setup.Finding      `json:"findings"` // in the hosts' files
}

type serverStatus struct {
	Name         string            `json:"name"`
	Trusted      bool              `json:"trusted"`
	Trusts       []authority.Trust `json:"trusts"`
	Pinned       int               `json:"pinned"`
	Unclassified []string          `json:"unclassified"`
	Unaccepted   []string          `json:"unaccepted"`
	Mode         string            `json:"mode"`
	ModeCause    call.Cause        `json:"mode_cause,omitzero"`
	ModeReason   string            `json:"mode_reason"`
}

func (a *app) statusCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	return after(a.openCurrent, func(context.Context, []string) error {
		place, err := a.setupPaths(nil)
		if err == nil {
			place.InForce, err = a.authority.Current()
		}
		if err != nil {
			return err
		}
		s, err := a.status(place)
		if err != nil {
			return err
		}
		s.Findings = place.HostFindings()
		return printAs(a, s, a.printStatus)
	})
}

func (a *app) status(place setup.Paths) (*status, error) {
	snapshot := place.InForce
	s := &status{
		State: a.store.Dir, Kind: "signed", PublicKey: a.store.Key.Public(), KeyInForce: a.store.Key.InForce().Public(), Anchor: snapshot.Anchor, Revision: snapshot.Revision,
		FileState: "unreadable", Approvers: slices.Sorted(maps.Keys(snapshot.File.Approvers)), Freezes: snapshot.Freezes(),
	}
	if a.store.Shared() {
		s.Database = a.store.Where
	}
	if snapshot.TrustConfig {
		s.Kind = "trust-config"
	}
	s.File = cmp.Or(a.configFlag, place.Config)
	if source, err := a.loadSource(); err == nil {
		s.FileState = "edited"
		if config.Revision(source.Canonical()) == s.Revision {
			s.FileState = "applied"
		}
	}
	for _, name := range snapshot.Servers() {
		server, err := a.serverStatus(snapshot, name)
		if err != nil {
			return nil, err
		}
		s.Servers = append(s.Servers, server)
	}
	var errs [7]error
	var unresolved []*call.Call
	// A host that has exited leaves its labels behind, so only the recent ones are shown.
	s.Labelled, errs[0] = a.store.LabelledRuns(call.Now().Add(-store.LabelledRunIdle))
	s.Calls, errs[1] = a.store.OpenCounts()
	unresolved, errs[2] = a.store.CallsIn(call.Uncertain, 0, math.MaxInt32)
	s.Channels, errs[3] = notify.Statuses(a.store, snapshot.File.Notify)
	s.Evidence, errs[4] = evidence.Statuses(a.store, snapshot.File.Evidence)
	s.Gateways, errs[5] = a.store.Gateways()
	s.Records, errs[6] = a.store.RecordCount()
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	for _, c := range unresolved {
		if c.Disproved {
			s.Disproved = append(s.Disproved, c.ID)
			s.Calls[string(call.Uncertain)]--
		}
	}
	s.Inbox = a.inboxAddress()
	return s, nil
}

func (a *app) serverStatus(snapshot *authority.Snapshot, name string) (serverStatus, error) {
	cause, err := mode.Of(a.store, snapshot.File, name)
	if err != nil {
		return serverStatus{}, err
	}
	s := serverStatus{Name: name, Trusts: snapshot.Trusts(name), Mode: cause.Mode(), ModeCause: cause, ModeReason: cause.Text()}
	s.Trusted = snapshot.TrustedAnywhere(name)
	for _, tool := range snapshot.PinnedTools(name) {
		s.Pinned++
		if snapshot.Policy.Tool(name, tool).Class == "" {
			s.Unclassified = append(s.Unclassified, tool)
		}
	}
	unaccepted, err := catalog.Unaccepted(a.store, snapshot, name)
	for _, t := range unaccepted {
		s.Unaccepted = append(s.Unaccepted, t.Offered.Name)
	}
	return s, err
}

func (a *app) printStatus(s *status) error {
	t := a.table()
	for _, f := range s.Freezes {
		t.row("Frozen", freezeText(f))
	}
	for _, id := range s.Disproved {
		t.row("Resolved wrongly", "call "+id+" did take effect; check that it was not repeated, then `writehold resolve --happened` it")
	}
	if s.Revision == "" {
		t.row("Policy", "none is in force; put the file in force with `writehold apply`")
	} else {
		t.row("Policy", fmt.Sprintf("revision %s, %s", phrase.Short(s.Revision), s.Kind))
	}
	t.row("File", nearby(s.File))
	switch s.FileState {
	case "edited":
		t.row("", "edited: it is not what is in force until `writehold apply`")
	case "unreadable":
		t.row("", "missing or invalid: see `writehold policy check`")
	}
	t.row("State", nearby(s.State))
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
	t.row("Inbox", s.Inbox+", while a gateway serves it")
	for _, channel := range s.Channels {
		t.row("Channel", channelText(channel))
	}
	t.row("Record", phrase.Count(s.Records, "record"))
	for _, receiver := range s.Evidence {
		t.row("Sent to", channelText(receiver))
	}
	t.row("Signed by", s.KeyInForce)
	if err := t.end(); err != nil {
		return err
	}
	for _, server := range s.Servers {
		if server.Trusted {
			a.heading("%s: trusted, %s pinned, %s", server.Name, phrase.Count(server.Pinned, "tool"), server.Mode)
		} else {
			a.heading("%s: not trusted; review it with `writehold trust`", server.Name)
		}
		for _, trust := range server.Trusts {
			a.flow("  ", trust.Shape.String()+", "+nearby(folderText(trust.Folder)))
			if box := trust.Shape.Sandbox; box != nil {
				a.flow("    ", "in a sandbox that "+box.String())
			}
		}
		if len(server.Unclassified) > 0 {
			a.flow("  No class, so they ask: ", join(server.Unclassified))
		}
		if len(server.Unaccepted) > 0 {
			a.flow("  New or changed: ", join(server.Unaccepted))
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
func (a *app) printModes(servers []serverStatus) {
	names := map[call.Cause][]string{}
	for _, server := range servers {
		names[server.ModeCause] = append(names[server.ModeCause], server.Name)
	}
	for _, cause := range slices.Sorted(maps.Keys(names)) {
		a.flow(cause.Mode()+"  ", join(names[cause]))
		a.flow("          ", cause.Text()+".")
	}
}
