package narrow

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/policy"
)

const (
	minSaved = 2  // the fewest questions that make a rule worth reading
	maxTerms = 60 // in one list of a rule
)

var (
	errFew     = errors.New("there are too few calls alike to make a rule from")
	errRefused = errors.New("a rule for them would also cover a call that somebody rejected or undid")
)

// A candidate is a rule that covers no refused call, and has yet to be proved by a replay.
type candidate struct {
	*bounds
	rule config.Rule
}

// cover finds candidates for samples of one shape. It starts with one rule for all. Where that would
// cover a refused call it narrows the rule, and failing that divides the samples and starts again.
func (s *search) cover(samples []*sample) {
	refused := s.refusals
	for len(samples) >= minSaved && s.ctx.Err() == nil {
		b := boundsOf(samples, &refused)
		if fit := b.fitSamples(); len(fit) < len(samples) {
			samples = fit
			continue
		}
		if apart := b.division(); apart != nil {
			s.coverEach(samples, apart, errFew)
			return
		}
		rule, covered, err := s.try(b)
		known := len(refused.covered)
		for _, one := range covered {
			if !slices.Contains(refused.covered, one) {
				refused.covered = append(refused.covered, one)
			}
		}
		switch {
		case err != nil:
			leave(samples, err)
		case covered == nil && len(refused.later) > 0:
			refused.paths, refused.later = slices.Concat(refused.paths, refused.later), nil
			continue
		case covered == nil:
			s.candidates = append(s.candidates, candidate{b, rule})
		case len(refused.covered) > known:
			continue
		default:
			leave(samples, errRefused)
			s.coverEach(samples, b.likeness(covered[0]), errRefused)
			return
		}
		return
	}
}

// coverEach covers each part of the samples, if apart divides them at all.
func (s *search) coverEach(samples []*sample, apart func(*sample) string, otherwise error) {
	parts := map[string][]*sample{}
	for _, one := range samples {
		key := apart(one)
		parts[key] = append(parts[key], one)
	}
	if len(parts) == 1 {
		leave(samples, otherwise)
		return
	}
	for _, key := range slices.Sorted(maps.Keys(parts)) {
		s.cover(parts[key])
	}
}

func leave(samples []*sample, why error) {
	for _, s := range samples {
		s.left = why
	}
}

// try returns the rule, and the refused calls for which the policy's own engine finds that it holds.
func (s *search) try(b *bounds) (rule config.Rule, covered []*sample, err error) {
	rule = config.Rule{Name: "suggested", Verdict: call.Allow, When: fold(b.when())}
	rule.Tools = b.all(func(s *sample) []string { return []string{s.target()} })
	if err := fitToSign(rule); err != nil {
		return rule, nil, err
	}
	alone := *s.file
	alone.Rules = nil
	compiled, err := compileWith(&alone, rule)
	if err != nil {
		return rule, nil, err
	}
	allows := func(trace policy.RuleTrace) bool { return trace.Result == string(call.Allow) }
	for _, target := range rule.Tools {
		one := b.samples[slices.IndexFunc(b.samples, func(s *sample) bool { return s.target() == target })]
		if err := fitsTool(s.store, s.inForce, one.call, compiled, rule.Name); err != nil {
			return rule, nil, err
		}
		for _, r := range s.refused[target] {
			if slices.ContainsFunc(compiled.For(r.call).Trace(r.facts), allows) {
				covered = append(covered, r.sample)
			}
		}
	}
	return rule, covered, nil
}

// fitSamples leaves out those that have a term which the rule should not list.
func (b *bounds) fitSamples() []*sample {
	for _, c := range b.choices {
		times := b.count(c.of)
		commonest := slices.SortedFunc(maps.Keys(times), func(a, b string) int {
			return cmp.Or(times[b]-times[a], cmp.Compare(a, b))
		})
		unfit := map[string]error{}
		for i, term := range commonest {
			neverRecurs := !c.isPart && times[commonest[0]] == 1 && len(times) >= len(b.samples)
			if c.rare != nil && c.rare(term, times[term]) != nil {
				unfit[term] = c.rare(term, times[term])
			} else if i >= maxTerms || neverRecurs {
				unfit[term] = fmt.Errorf("they differ in %s, which a rule should not leave open", c.name)
			}
		}
		if len(unfit) == 0 {
			continue
		}
		return slices.DeleteFunc(slices.Clone(b.samples), func(s *sample) bool {
			i := slices.IndexFunc(c.of(s), func(term string) bool { return unfit[term] != nil })
			if i >= 0 {
				s.left = unfit[c.of(s)[i]]
			}
			return i >= 0
		})
	}
	return b.samples
}

// division returns how to divide samples that should not share a rule, or nil. With a list for each of two places,
// a rule would allow pairs that nobody has seen, such as the service from staging in production.
func (b *bounds) division() func(*sample) string {
	if b.apart != nil {
		return b.apart
	}
	var places []func(*sample) string
	variety := func(of func(*sample) string) int {
		return len(b.count(func(s *sample) []string { return []string{of(s)} }))
	}
	for _, c := range b.choices {
		isList := slices.ContainsFunc(b.samples, func(s *sample) bool { return len(c.of(s)) != 1 })
		if of := func(s *sample) string { return list(c.of(s)) }; c.isPlace && !isList && variety(of) > 1 {
			places = append(places, of)
		}
	}
	if len(places) < 2 {
		return nil
	}
	return slices.MinFunc(places, func(x, y func(*sample) string) int { return variety(x) - variety(y) })
}

// likeness tells the samples that are like a refused call from the rest, by whatever sets the fewest aside.
// If the call has a main part, such as a command, only that counts.
func (b *bounds) likeness(refused *sample) func(*sample) string {
	var tests []func(*sample) bool
	for _, c := range b.choices {
		if c.isPart == refused.hasPart() {
			for _, term := range c.of(refused) {
				tests = append(tests, func(s *sample) bool { return slices.Contains(c.of(s), term) })
			}
		}
	}
	for _, of := range b.ranges {
		if amount := of(refused); amount != nil && !refused.hasPart() {
			tests = append(tests, func(s *sample) bool { return of(s) != nil && of(s).Cmp(amount) >= 0 })
		}
	}
	best, fewest := func(*sample) bool { return true }, len(b.samples)
	for _, isLike := range tests {
		like := b.count(func(s *sample) []string { return []string{fmt.Sprint(isLike(s))} })["true"]
		if like > 0 && like < fewest {
			best, fewest = isLike, like
		}
	}
	return func(s *sample) string { return fmt.Sprint(best(s)) }
}
