package narrow

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
)

// bounds are the conditions of a rule for some samples of one shape. For one sample, whatever is neither bounded
// nor freed stays as it is. For more, each bound is the least that holds them all.
type bounds struct {
	samples []*sample
	first   *sample
	refused *refusals // what the rule should stay clear of

	tests []string // in CEL
	words []string // the same, for a person
	own   int      // how many of them are not those that every rule has
	free  []string

	// The ways in which the samples could be told apart, if the rule turns out too wide.
	choices []choice
	ranges  []func(*sample) *big.Rat
	// apart is set if no one rule will do. Samples for which it returns the same may share one.
	apart func(*sample) string
}

// A choice is something of which a rule allows whatever its samples had, such as commands or payees.
type choice struct {
	name string
	of   func(*sample) []string
	// rare returns why a sample that has this term cannot be covered, given how many have it. It may be nil.
	rare    func(term string, times int) error
	isPart  bool // and not the value of an argument
	isPlace bool
}

func boundsOf(samples []*sample, refused *refusals) *bounds {
	b := &bounds{samples: samples, first: samples[0], refused: refused}
	b.free = b.all(func(s *sample) []string { return s.free })
	b.ofValues()
	b.ofScripts()
	b.ofStatements()
	b.ofRefs()
	b.ofFiles()
	b.ofSites()
	b.ofAmounts()
	b.free, b.own = sorted(b.free), len(b.words)
	if !b.first.onlyLooks() {
		known := sorted(slices.Concat(b.all(func(s *sample) []string { return s.names }), b.free))
		if b.first.habit {
			known = b.all(func(s *sample) []string { return slices.Concat(s.names, s.tool.Remarks) })
		}
		b.add("args.all(name, name in "+list(known)+")", "it has no further argument")
	}
	b.add("size(risks) == 0", "it has no risk")
	c := b.first.call
	b.add(fmt.Sprintf("agent == %s && acting_for == %s", quote(c.Agent), quote(c.For)),
		fmt.Sprintf("it comes from %s, acting for %s", c.Agent, c.For))
	return b
}

func (b *bounds) add(test, words string) {
	b.tests, b.words = append(b.tests, test), append(b.words, words)
}

func (b *bounds) when() string { return strings.Join(b.tests, " &&\n") }

func (b *bounds) gist() string {
	return cmp.Or(strings.Join(b.words[:b.own], "; "), "any call with no risk and no further argument")
}

// freed names all that the rule leaves to the agent.
func (b *bounds) freed() []string {
	if b.first.tool.ActsOnPreview() { // fixing a draft's id does not fix the draft
		return append(slices.Clip(b.free), "the rest of what the preview shows")
	}
	return b.free
}

// count says how many samples have each term.
func (b *bounds) count(of func(*sample) []string) map[string]int {
	times := map[string]int{}
	for _, s := range b.samples {
		terms := of(s)
		for i, term := range terms {
			if len(terms) > 20 || !slices.Contains(terms[:i], term) {
				times[term]++
			}
		}
	}
	return times
}

// all returns the terms that any sample has, sorted.
func (b *bounds) all(of func(*sample) []string) []string {
	return slices.Sorted(maps.Keys(b.count(of)))
}

// choose notes a choice, and returns its terms.
func (b *bounds) choose(c choice) []string {
	b.choices = append(b.choices, c)
	return b.all(c.of)
}

func (b *bounds) ofRefs() {
	if b.first.refs == nil {
		return
	}
	names := b.branches("the refs", true, func(s *sample) []string { return s.refs })
	b.add("args.refs.all(r, "+names.test("r.name")+" && !r.force && !r.delete)",
		"it only adds commits to "+names.String())
}

func (b *bounds) ofSites() {
	for _, name := range slices.Sorted(maps.Keys(b.first.sites)) {
		of := func(s *sample) []string { return []string{s.sites[name]} }
		sites := b.choose(choice{name: name, of: of, isPlace: true})
		var tests, origins, values []string
		for _, site := range sites {
			if policy.Origin(site) != "" {
				origins = append(origins, site)
				continue
			}
			value, _ := wire.Decode(wire.Value(site)) // the grant wrote it
			values = append(values, literal(value))
		}
		words := name + " is " + strings.Join(sites, " or ")
		if origins != nil {
			tests, words = b.onSites(field(name), origins), name+" is on "+strings.Join(sites, " or ")
		}
		if values != nil {
			tests = append(tests, oneOf(field(name), values))
		}
		b.add(either(tests...), words)
	}
}

// onSites returns tests of which one holds for an address with one of the origins.
func (b *bounds) onSites(address string, origins []string) (tests []string) {
	var hosts []string
	for _, origin := range origins {
		host, secure := strings.CutPrefix(origin, "https://")
		if b.first.habit && secure && !strings.Contains(host, ":") {
			hosts = append(hosts, host)
		} else {
			tests = append(tests, fmt.Sprintf(`(%s + "/").startsWith(%s)`, address, quote(origin+"/")))
		}
	}
	if hosts != nil {
		tests = append(tests, "hostIn("+address+", "+list(hosts)+")")
	}
	return tests
}

func (b *bounds) ofAmounts() {
	for _, name := range slices.Sorted(maps.Keys(b.first.amounts)) {
		test, most := b.upTo(field(name), func(s *sample) *big.Rat { return s.amounts[name] })
		b.add(test, name+" is from 0 to "+most)
	}
}

// upTo bounds an amount by the most that any sample had. A sample may have none.
func (b *bounds) upTo(value string, of func(*sample) *big.Rat) (test, most string) {
	b.ranges = append(b.ranges, of)
	highest := new(big.Rat)
	for _, s := range b.samples {
		if amount := of(s); amount != nil && amount.Cmp(highest) > 0 {
			highest = amount
		}
	}
	most = call.Decimal(highest)
	return fmt.Sprintf("double(%s) >= 0 && double(%[1]s) <= %s", value, most), most // a server may write it as text
}
