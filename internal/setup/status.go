package setup

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/record/evidence"
	"github.com/writehold/writehold/internal/sandbox/mode"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/ui/notify"
)

// A Status is what is in force, and how the store stands.
type Status struct {
	Gateway    string               `json:"gateway,omitempty"` // that was asked, if one was
	State      string               `json:"state_folder"`
	Database   string               `json:"database,omitempty"` // if the store is not in the state folder
	Kind       string               `json:"kind"`
	PublicKey  string               `json:"public_key"` // the first, which names the store
	KeyInForce string               `json:"key_in_force"`
	Anchor     string               `json:"anchor"`
	Revision   string               `json:"policy_revision"`
	File       string               `json:"file"`
	FileState  string               `json:"file_state"` // FileApplied, FileEdited or FileUnreadable
	Approvers  []string             `json:"approvers"`
	Freezes    []authority.Freeze   `json:"freezes"`
	Unrecorded []authority.Freeze   `json:"unrecorded_freezes,omitempty"` // those only in the state folder
	Unwritable *Finding             `json:"unwritable,omitzero"`
	Fleet      *fleet.Standing      `json:"fleet,omitzero"` // of a laptop that has joined a company
	Observing  config.Observations  `json:"observing"`
	Labelled   []*store.LabelledRun `json:"labelled_runs"` // in the last day
	Servers    []ServerStatus       `json:"servers"`
	Calls      map[string]int       `json:"calls"`     // that have not ended, by state
	Disproved  []string             `json:"disproved"` // calls that were resolved as not_happened, and did take effect
	Channels   []notify.Status      `json:"channels"`
	Evidence   []notify.Status      `json:"evidence"` // Undelivered counts records
	Gateways   int                  `json:"gateways"`
	Inbox      string               `json:"inbox"` // where gateways serve it
	Records    int64                `json:"records"`
	Size       store.Size           `json:"size,omitzero"`
	Findings   []Finding            `json:"findings"` // in the hosts' files
}

// A ServerStatus is how far one server is trusted, pinned and classed.
type ServerStatus struct {
	Name         string            `json:"name"`
	Site         []string          `json:"site,omitempty"` // the names that agents dial, if it is one
	Trusted      bool              `json:"trusted"`
	Trusts       []authority.Trust `json:"trusts"`
	Pinned       int               `json:"pinned"`
	Unclassified []string          `json:"unclassified"`
	Unaccepted   []string          `json:"unaccepted"`
	Dismissed    []string          `json:"dismissed,omitempty"` // those of them that wait for nobody
	Mode         string            `json:"mode"`
	ModeCause    call.Cause        `json:"mode_cause,omitzero"`
	ModeReason   string            `json:"mode_reason"`
}

// How the policy file stands to the revision in force.
const (
	FileApplied    = "applied"
	FileEdited     = "edited"
	FileUnreadable = "unreadable"
)

// StatusOf reads the store. It leaves empty Inbox, and what only a machine's own files tell. It starts nothing.
func StatusOf(s *store.Store, snapshot *authority.Snapshot) (*Status, error) {
	status := &Status{
		State: s.Dir, Kind: "signed", PublicKey: s.Key.Public(), KeyInForce: s.Key.InForce().Public(),
		Anchor: snapshot.Anchor, Revision: snapshot.Revision,
		Approvers: slices.Sorted(maps.Keys(snapshot.File.Approvers)), Freezes: snapshot.Freezes(),
		Observing: snapshot.Observing(),
	}
	status.Unrecorded, status.Unwritable = snapshot.Unrecorded(), unwritable(s)
	if s.Shared() {
		status.Database = s.Where
	}
	if snapshot.TrustConfig {
		status.Kind = "trust-config"
	}
	for _, name := range snapshot.Servers() {
		server, err := serverStatus(s, snapshot, name)
		if err != nil {
			return nil, err
		}
		status.Servers = append(status.Servers, server)
	}
	var errs [9]error
	var unresolved []*call.Call
	// A host that has exited leaves its labels behind, so only the recent ones are shown.
	status.Labelled, errs[0] = s.LabelledRuns(call.Now().Add(-store.LabelledRunIdle))
	status.Calls, errs[1] = s.OpenCounts()
	unresolved, errs[2] = s.CallsIn(call.Uncertain, 0, math.MaxInt32)
	status.Channels, errs[3] = notify.Statuses(s, snapshot.File.Notify)
	status.Evidence, errs[4] = evidence.Statuses(s, snapshot.File.Evidence)
	status.Gateways, errs[5] = s.Gateways()
	status.Records, errs[6] = s.RecordCount()
	status.Fleet, errs[7] = fleet.StandingOf(context.Background(), s, snapshot)
	status.Size, errs[8] = s.Size()
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	for _, c := range unresolved {
		if c.Disproved {
			status.Disproved = append(status.Disproved, c.ID)
			status.Calls[string(call.Uncertain)]--
		}
	}
	return status, nil
}

// CompactAdvice is for a store that WaitsForCompact.
func CompactAdvice(size store.Size) string {
	return phrase.Bytes(size.Free) + " of the store's file is unused; `writehold compact` gives it back."
}

// unwritable says what keeps the store from being written, if anything does.
func unwritable(s *store.Store) *Finding {
	err := s.Hindrance()
	if err == nil {
		return nil
	}
	f := &Finding{Kind: Unwritable, Problem: true}
	f.Message = "Calls are refused when they cannot be recorded, and " + err.Error()
	switch {
	case errors.Is(err, store.ErrDiskFull):
		f.Fix = "Make room on that disk."
	case errors.Is(err, store.ErrHeld) && !s.Shared():
		f.Fix = "Resume that process, with `fg` or `kill -CONT`, or end it. " +
			"To keep it from sending a write, run `writehold freeze` first."
	}
	return f
}

// FileState says how the policy file at path stands to a revision.
func FileState(path, revision string) string {
	source, err := config.Load(path)
	switch {
	case err != nil:
		return FileUnreadable
	case config.Revision(source.Canonical()) != revision:
		return FileEdited
	}
	return FileApplied
}

func serverStatus(s *store.Store, snapshot *authority.Snapshot, name string) (ServerStatus, error) {
	cause, err := mode.Of(s, snapshot.File, name)
	if err != nil {
		return ServerStatus{}, err
	}
	server := ServerStatus{
		Name: name, Trusted: snapshot.TrustedAnywhere(name), Trusts: snapshot.Trusts(name),
		Mode: cause.Mode(), ModeCause: cause, ModeReason: cause.Text(),
	}
	entry, _ := snapshot.File.Server(name)
	server.Site = entry.Hosts
	for _, tool := range snapshot.PinnedTools(name) {
		server.Pinned++
		if snapshot.Policy.Tool(name, tool).Class == "" {
			server.Unclassified = append(server.Unclassified, tool)
		}
	}
	unaccepted, err := catalog.Unaccepted(s, snapshot, name)
	for _, t := range unaccepted {
		server.Unaccepted = append(server.Unaccepted, t.Offered.Name)
		if t.Dismissed {
			server.Dismissed = append(server.Dismissed, t.Offered.Name)
		}
	}
	return server, err
}
