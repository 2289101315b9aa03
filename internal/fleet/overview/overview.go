// Package overview is the one view of a company's laptops, for `writehold fleet` and the inbox.
// All that it shows is the laptops' own word, so whatever displays it must make it inert.
package overview

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// A Status says in a word how a laptop stands.
type Status string

// The statuses. Only OK says anything of the present: a laptop whose last hook has gone just stops reporting.
const (
	Problem Status = "problem" // its last report had one
	Silent  Status = "silent"
	Left    Status = "left"
	Removed Status = "removed" // with its person
	Idle    Status = "idle"    // it is not reporting now, and has not been silent for long
	OK      Status = "ok"
)

// Statuses are in the order in which laptops are listed.
var Statuses = []Status{Problem, Silent, Left, Removed, Idle, OK}

// DefaultSilence is how long a laptop may go unheard before it counts as silent.
const DefaultSilence = 24 * time.Hour

const (
	idleAfter  = 3 * fleet.Heartbeat
	maxVersion = 60
)

// A Laptop is one as people are shown it.
type Laptop struct {
	fleet.Laptop `json:",embed"`

	Status   Status   `json:"status"`
	Behind   bool     `json:"behind"`   // its baseline is not the one in force at the company
	Bypasses []string `json:"bypasses"` // the servers and agents that get round writehold
	Problems []string `json:"problems"` // all else that needs a person
}

// A Query chooses laptops.
type Query struct {
	SilentAfter config.Duration `json:"silent_after,omitzero"` // zero is DefaultSilence
	Name        string          `json:"name,omitzero"`         // a person, a machine or the start of an id
}

// List gives the laptops that a Query chooses, problems first.
var List = remote.Operation[Query, []Laptop]{Name: "fleet", For: remote.Overseers, Run: list}

func list(_ context.Context, a remote.Asker, q Query) ([]Laptop, error) {
	stored, err := fleet.Laptops(a.Service.Store.Reader)
	if err != nil {
		return nil, err
	}
	baseline, now := a.Snapshot.File.Fleet.Digest(), call.Now()
	var laptops []Laptop
	for _, l := range stored {
		if !l.Forgotten && (q.Name == "" || goesBy(l, q.Name)) {
			laptops = append(laptops, view(l, baseline, now, cmp.Or(time.Duration(q.SilentAfter), DefaultSilence)))
		}
	}
	if q.Name != "" && laptops == nil {
		return nil, fmt.Errorf("no laptop has the person, machine or id %q; `writehold fleet` lists them", q.Name)
	}
	slices.SortStableFunc(laptops, func(a, b Laptop) int {
		return cmp.Compare(slices.Index(Statuses, a.Status), slices.Index(Statuses, b.Status))
	})
	return laptops, nil
}

// shortestID is how much of an id names a laptop, so that a short name is not taken for one.
const shortestID = 6

func goesBy(l fleet.Laptop, name string) bool {
	return strings.EqualFold(l.Person, name) || strings.EqualFold(l.Machine, name) ||
		len(name) >= shortestID && strings.HasPrefix(l.ID, name)
}

func view(stored fleet.Laptop, baseline string, now time.Time, silentAfter time.Duration) Laptop {
	l := Laptop{Laptop: stored, Behind: stored.Baseline != baseline}
	l.Version = phrase.Clip(l.Version, maxVersion)
	l.Bypasses, l.Problems = bypasses(l.Report), problems(stored)
	switch unheard := now.Sub(l.HeardAt); {
	case !l.RemovedAt.IsZero():
		l.Status = Removed
	case !l.LeftAt.IsZero():
		l.Status = Left
	case unheard > silentAfter:
		l.Status = Silent
	case len(l.Bypasses)+len(l.Problems) > 0:
		l.Status = Problem
	case now.Sub(l.ReportedAt) > idleAfter:
		l.Status = Idle
	default:
		l.Status = OK
	}
	return l
}

func bypasses(r fleet.Report) (found []string) {
	for _, h := range r.Hooks {
		if h.Gating == fleet.OtherStore {
			found = append(found, h.App+"'s hook uses a store that has not joined")
		} else if h.Gating.Bypasses() {
			found = append(found, h.App+" has no working hook")
		}
	}
	for _, s := range r.Servers {
		if s.Gating == fleet.OtherStore {
			found = append(found, s.Name+" in "+s.App+" uses a store that has not joined")
		} else if s.Gating.Bypasses() {
			found = append(found, s.Name+" in "+s.App+" bypasses writehold")
		}
	}
	return found
}

// findingTexts word doctor's kinds of finding, after the name of a server or host.
var findingTexts = map[string]string{
	"secret":       "has a secret in plain text",
	"broken_entry": "has an entry that cannot work",
	"broken_hook":  "has a broken hook",
	"unreadable":   "a host's file cannot be read",
}

func problems(l fleet.Laptop) (found []string) {
	for _, text := range []string{l.Fault, l.Problem} {
		if text != "" {
			found = append(found, text)
		}
	}
	for _, f := range l.Findings {
		found = append(found, strings.TrimSpace(f.Name+" "+cmp.Or(findingTexts[f.Kind], "has the finding "+f.Kind)))
	}
	switch {
	case l.Omitted > 0:
		found = append(found, "its report had no room for "+phrase.Count(l.Omitted, "entry"))
	case len(l.Servers)+len(l.Hooks) == 0:
		found = append(found, "it reports no server and no hook")
	}
	return found
}

// Notes returns all that is amiss, bypasses first.
func (l Laptop) Notes() []string { return slices.Concat(l.Bypasses, l.Problems) }

// Gone reports whether the laptop is no longer the company's.
func (l Laptop) Gone() bool { return l.Status == Left || l.Status == Removed }

// BaselineText names its baseline, and says if that is behind.
func (l Laptop) BaselineText() string {
	switch {
	case l.Baseline == "":
		return "none"
	case l.Behind:
		return phrase.Short(l.Baseline) + " (behind)"
	}
	return phrase.Short(l.Baseline)
}

// ServersText counts the servers that are gated, out of all.
func (l Laptop) ServersText() string {
	return gatedOf(l.Servers, func(s fleet.Server) fleet.Gating { return s.Gating })
}

// HooksText counts the agents whose own tools are gated, out of all.
func (l Laptop) HooksText() string {
	return gatedOf(l.Hooks, func(h fleet.Hook) fleet.Gating { return h.Gating })
}

func gatedOf[T any](items []T, gating func(T) fleet.Gating) string {
	gated := 0
	for _, item := range items {
		if !gating(item).Bypasses() {
			gated++
		}
	}
	return fmt.Sprintf("%d of %d", gated, len(items))
}

// Explanation says what its status means, and is empty where the word is enough.
func (l Laptop) Explanation() string {
	return map[Status]string{
		Silent:  "It may be switched off, or writehold may no longer run on it. This is its last report.",
		Idle:    "No writehold on it is reporting now. This is its last report.",
		Left:    "It has left, and no longer applies the baseline. This is its last report.",
		Removed: "Its person was removed, so the gateway refuses it. This is its last report.",
	}[l.Status]
}

// Summary counts laptops by status.
func Summary(laptops []Laptop) string {
	counts, behind := map[Status]int{}, 0
	for _, l := range laptops {
		counts[l.Status]++
		if l.Behind && !l.Gone() {
			behind++
		}
	}
	var parts []string
	for _, status := range Statuses {
		if n := counts[status]; n > 0 && status == Problem {
			parts = append(parts, fmt.Sprint(n, " with problems"))
		} else if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", status))
		}
	}
	text := phrase.Count(len(laptops), "laptop") + ": " + strings.Join(parts, ", ") + "."
	if behind > 0 {
		text += " The latest baseline has yet to reach " + fmt.Sprint(behind) + "."
	}
	return text
}

// Forget takes one laptop off the list, until it is heard from again.
var Forget = remote.Operation[string, Laptop]{Name: "fleet-forget", For: remote.Admins, Run: forget}

func forget(ctx context.Context, a remote.Asker, name string) (Laptop, error) {
	laptops, err := list(ctx, a, Query{Name: cmp.Or(name, " ")})
	if err != nil {
		return Laptop{}, err
	}
	if len(laptops) > 1 {
		return Laptop{}, fmt.Errorf("%d laptops go by %q; give the id of one, which `writehold fleet show` prints",
			len(laptops), name)
	}
	return laptops[0], fleet.Forget(a.Service.Store, laptops[0].ID, a.Name)
}
