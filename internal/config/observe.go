package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// MaxObserve is how far ahead observing may end, when a policy is signed or put in force.
const MaxObserve = 30 * day

// Observe lets calls that would ask only by default pass, for a time.
type Observe struct {
	Until time.Time `json:"until"` // in UTC; the first moment at which they ask again
}

var observeShape = object(func(k *keys, o *Observe) {
	field(k, "until",
		"When observing ends, at most 30 days ahead. Write a date, which means 00:00 UTC, or a time with its zone.",
		date, &o.Until)
}).requiring("until")

var date = single(anyString, "a date", func(s string) (time.Time, string) {
	for _, text := range []string{s, s + " 00:00Z"} {
		if t, ok := phrase.ParseTime(text, nil); ok && t.Unix() > 0 {
			return t.UTC(), ""
		}
	}
	example := call.Now().Add(7 * day).Format(time.DateOnly)
	return time.Time{}, "write it like " + example + ", or with a time and zone like " + example + "T18:00:00+01:00"
})

// ObservedUntil returns when a server's calls stop being observed, or zero. Its own entry comes before the file's.
func (f *File) ObservedUntil(server string) time.Time {
	return cmp.Or(f.Servers[server].Observe.Until, f.Observe.Until)
}

// WithoutObserve returns the policy as it will judge calls once all observing has ended.
func (f *File) WithoutObserve() *File {
	bare := *f
	bare.Observe, bare.Servers = Observe{}, maps.Clone(f.Servers)
	for name, server := range bare.Servers {
		server.Observe = Observe{}
		bare.Servers[name] = server
	}
	return &bare
}

// ObservesLonger reports whether any server's calls would be observed after now, at a time when before lets them ask.
func (f *File) ObservesLonger(before *File, now time.Time) bool {
	const unlisted = "" // stands for the servers that hosts give
	servers := slices.Concat(names(f.Servers), names(before.Servers), []string{unlisted})
	return slices.ContainsFunc(servers, func(server string) bool {
		until := f.ObservedUntil(server)
		return until.After(now) && until.After(before.ObservedUntil(server))
	})
}

// FarDates finds the dates that are too far ahead of the time at which the policy is signed.
// A stored policy is never checked again: its dates were near enough then.
func (s *Source) FarDates(signed time.Time) (problems Problems) {
	latest := signed.Add(MaxObserve).UTC()
	check := func(o Observe, path ...string) {
		if o.Until.After(latest) {
			problems = append(problems, s.Problem(below(path, "observe", "until"),
				"observe ends more than 30 days ahead", "write "+latest.Format(time.DateOnly)+" or an earlier date"))
		}
	}
	check(s.Observe)
	for _, name := range names(s.Servers) {
		check(s.Servers[name].Observe, "servers", name)
	}
	return problems
}

// An Observation is one observe that is on.
type Observation struct {
	Server string    `json:"server,omitzero"`  // empty for the file's
	Except []string  `json:"except,omitempty"` // the servers that have a date of their own, for the file's
	Until  time.Time `json:"until"`
}

// Observing returns what is observed at a time: the file's first, and then each server's own.
func (f *File) Observing(now time.Time) (on Observations) {
	whole := Observation{Until: f.Observe.Until}
	var own []Observation
	for _, name := range names(f.Servers) {
		until := f.Servers[name].Observe.Until
		if !until.IsZero() {
			whole.Except = append(whole.Except, name)
		}
		if now.Before(until) {
			own = append(own, Observation{Server: name, Until: until})
		}
	}
	if now.Before(whole.Until) {
		on = append(on, whole)
	}
	return append(on, own...)
}

// Servers says in words which are observed.
func (o Observation) Servers() string {
	if o.Except != nil {
		return "every server but " + phrase.List(o.Except, len(o.Except), "")
	}
	return cmp.Or(o.Server, "every server")
}

func (o Observation) String() string { return o.Servers() + " until " + phrase.Time(o.Until) }

// Observations are all that are on at one time.
type Observations []Observation

// String is the sentence by which every status says that observe is on, and "" if it is not.
func (all Observations) String() string {
	if len(all) == 0 {
		return ""
	}
	parts := make([]string, len(all))
	for i, o := range all {
		parts[i] = o.String()
	}
	return "Observing " + strings.Join(parts, "; ") + ". Calls that would ask by default pass without asking."
}
