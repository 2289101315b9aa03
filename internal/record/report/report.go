// Package report writes one page of controls: what is in force, and how it worked in a period.
package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/record/evidence"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/ui/notify"
)

// A Report has the controls of today's policy, and counts from the records of its period.
type Report struct {
	evidence.Period `json:",embed"`

	MadeAt      time.Time       `json:"made_at"`
	PublicKey   string          `json:"public_key"`
	Revision    string          `json:"policy_revision"`
	TrustConfig bool            `json:"trust_config"`
	Admins      config.Demand   `json:"admins"`
	Approval    config.Approval `json:"approval"` // where no rule or server says otherwise
	Verified    int64           `json:"verified"` // records in the whole log
	Root        string          `json:"root"`     // of the tree over them
	Records     int             `json:"records"`  // in the period
	Archived    int64           `json:"archived"` // records that have left the store, and are in no count
	Evidence    []notify.Status `json:"evidence"`

	Observing config.Observations `json:"observing"` // today

	// The calls that agents made in the period, as they stand today.
	Totals Counts `json:"totals"`
	Writes Counts `json:"writes"` // those of them that are not plain reads
	Held   Counts `json:"held"`   // those of them that waited for people
	Unread int    `json:"unread"` // those of them that were refused before they were read, and are not among Writes

	// What laptops follow today, and the records that came from them in the period. Their calls are in no count.
	Baseline    config.Fleet `json:"baseline,omitzero"`
	FromLaptops int          `json:"laptop_records"`

	Servers   []*Server   `json:"servers"`
	Tools     []*Tool     `json:"tools"`
	Rules     []*Rule     `json:"rules"`
	Limits    []*Limit    `json:"limits"`
	Approvals []*Approval `json:"approvals"`
	Drift     Events      `json:"drift"`
	Changes   Events      `json:"changes"`
}

// A Server is how far writehold's control of one server reached.
type Server struct {
	Name       string         `json:"name"`
	Modes      map[string]int `json:"modes"` // calls under each
	Follows    bool           `json:"follows"`
	Unaccepted []string       `json:"unaccepted"` // today
}

// A Tool is one tool's class, and what became of the calls to it.
type Tool struct {
	Server    string       `json:"server"`
	Name      string       `json:"tool"`
	Class     call.Class   `json:"class"`
	Effects   call.Effects `json:"effects"`
	AlwaysAsk bool         `json:"always_ask"`

	Counts `json:",embed"`
	Own    int `json:"own_reads"` // the previews and probes that writehold made with it, which are in no other count
}

// A Rule is a threshold, and how many calls met it.
type Rule struct {
	config.Rule `json:",embed"`
	Needs       string `json:"needs,omitzero"` // who answers an ask
	Matched     int    `json:"matched"`
	Errors      int    `json:"errors"`
}

// A Limit is a bound, and how many calls did not fit.
type Limit struct {
	config.Limit `json:",embed"`
	Exceeded     int `json:"exceeded"`
}

// An Approval is what one person said of one tool's calls, and how long after the request.
type Approval struct {
	Approver    string  `json:"approver"`
	Server      string  `json:"server"`
	Tool        string  `json:"tool"`
	Approved    int     `json:"approved"`
	Rejected    int     `json:"rejected"`
	Withdrew    int     `json:"withdrew"`      // an approval, or their own agent's request
	AskedToSend int     `json:"asked_to_send"` // a call that they or others had approved already
	Resolved    int     `json:"resolved"`
	Fastest     float64 `json:"fastest_seconds"`
	Median      float64 `json:"median_seconds"`
	Slowest     float64 `json:"slowest_seconds"`

	waits []float64
}

// Events are the latest of some records.
type Events struct {
	Total  int     `json:"total"`
	Latest []Event `json:"latest"`
}

// An Event is a record in brief.
type Event struct {
	Seq      int64     `json:"seq"`
	Time     time.Time `json:"time"`
	Event    string    `json:"event"`
	Subject  string    `json:"subject"`
	SignedBy []string  `json:"signed_by"`
	Reason   string    `json:"reason,omitzero"`
}

// Make verifies the whole log, and reports on a period of it.
func Make(s *store.Store, snapshot *authority.Snapshot, period evidence.Period) (*Report, error) {
	// A call past its deadline must not count as waiting. A store that cannot be written still gets its report.
	s.Sweep()
	r := &Report{
		Period: period, MadeAt: call.Now(), PublicKey: s.Key.InForce().Public(), Revision: snapshot.Revision, TrustConfig: snapshot.TrustConfig,
		Admins: snapshot.File.AdminDemand(), Approval: snapshot.File.ApprovalFor("", config.Approval{}),
		Observing: snapshot.Observing(), Baseline: snapshot.File.Fleet,
	}
	t := newTally(r, snapshot)
	for _, name := range snapshot.Servers() {
		server := t.server(name)
		unaccepted, err := catalog.Unaccepted(s, snapshot, name)
		if err != nil {
			return nil, err
		}
		for _, tool := range unaccepted {
			server.Unaccepted = append(server.Unaccepted, tool.Offered.Name)
		}
		for _, tool := range snapshot.PinnedTools(name) {
			t.tool(name, tool)
		}
	}
	v, err := evidence.Verify(s, t.count)
	if err != nil {
		return nil, fmt.Errorf("the record does not verify, so nothing is reported from it: %w", err)
	}
	t.closeAll()
	r.Verified, r.Root, r.Archived = v.Seq, v.Root().String(), v.Absent
	r.Servers, r.Tools, r.Approvals = sorted(t.servers), sorted(t.tools), sorted(t.approvals)
	for _, a := range r.Approvals {
		slices.Sort(a.waits)
		if len(a.waits) > 0 {
			last := len(a.waits) - 1
			a.Fastest, a.Median, a.Slowest = a.waits[0], (a.waits[last/2]+a.waits[(last+1)/2])/2, a.waits[last]
		}
	}
	r.Evidence, err = evidence.Statuses(s, snapshot.File.Evidence)
	return r, err
}

func sorted[V any](rows map[key]V) (list []V) {
	for _, k := range slices.SortedFunc(maps.Keys(rows), func(a, b key) int { return slices.CompareFunc(a[:], b[:], strings.Compare) }) {
		list = append(list, rows[k])
	}
	return list
}
