package policy

import (
	"slices"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
)

// A Standing is what the rules say of a tool before there is any call. The gate's other checks can still tighten it.
type Standing struct {
	Class   call.Class
	Effects call.Effects
	Verdict call.Verdict // for a call that no rule with a condition matches

	ObservedUntil time.Time // set if that verdict is to allow only because the tool is observed

	Reads  bool           // the calls that only read pass, although the verdict is to ask
	Allows []*config.Rule // that let calls pass which otherwise would not
	Stops  []*config.Rule // that hold or deny some of the calls that would pass
}

// Standing sums up Decide for all calls of the tool at a time.
func (t *Tool) Standing(now time.Time) Standing {
	s := Standing{Class: t.Class, Effects: t.Effects}
	if t.IsOfSite() {
		s.Class, s.Effects = t.ClassOfText(Facts{})
	}
	always := map[call.Verdict]bool{call.Ask: t.AlwaysAsk}
	var allows, stops []*config.Rule
	rules := t.rules
	if t.baseline != nil {
		rules = slices.Concat(rules, t.fleet.rules)
	}
	for _, r := range rules {
		always[r.Verdict] = always[r.Verdict] || r.when == nil
		if r.Verdict == call.Allow {
			allows = append(allows, r.Rule)
		} else {
			stops = append(stops, r.Rule)
		}
	}
	switch byDefault, _ := defaultVerdict(s.Class, s.Effects); {
	case always[call.Deny]:
		s.Verdict = call.Deny
	case always[call.Ask]:
		s.Verdict = call.Ask
	case byDefault == call.Allow:
		s.Verdict, s.Stops = call.Allow, stops
	case always[call.Allow]:
		s.Verdict, s.Allows, s.Stops = call.Allow, allows, stops
	case now.Before(t.observedUntil) && !t.StandsForOthers():
		s.Verdict, s.Allows, s.Stops, s.ObservedUntil = call.Allow, allows, stops, t.observedUntil
	default:
		s.Verdict, s.Allows = call.Ask, allows
		s.Reads = t.Shell+t.SQL != "" || t.ReadWhen != "" && !t.Effects.Has(call.External)
		if s.Reads || allows != nil {
			s.Stops = stops
		}
	}
	return s
}
