package narrow

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/secret/credential"
)

// withheld stands for a text that no suggested rule quotes.
const withheld = "\x00withheld"

// maxQuoted is the longest text, in bytes, that a suggested rule quotes.
const maxQuoted = 200

var (
	errWithheld = errors.New("an argument is long, or may hold a credential, so a rule should not quote it")
	errProgram  = errors.New("an argument holds something to run; give the tool `shell` or `sql`, so that it is read")
)

func isQuotable(text string) bool {
	return len(text) <= maxQuoted && len(credential.Find(map[string]any{"text": text})) == 0
}

// withholdUnquotable copies a value. Of a long text it keeps only what tells it from most others.
func withholdUnquotable(value any) any {
	switch value := value.(type) {
	case string:
		if origin := policy.Origin(value); origin != "" {
			return origin + "/" + withheld // a path or a query may be a secret
		} else if !isQuotable(value) || strings.Contains(value, "://") {
			return fmt.Sprint(withheld, len(value))
		}
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withholdUnquotable(item)
		}
		return items
	case map[string]any:
		members := map[string]any{}
		for name, member := range value {
			members[name] = withholdUnquotable(member)
			if credential.NamesSecretInPolicy(name) {
				members[name] = withheld
			}
		}
		return members
	}
	return value
}

// rareIfWithheld takes a text, or a literal.
func rareIfWithheld(term string, _ int) error {
	if strings.Contains(term, withheld) || strings.Contains(term, strings.Trim(quote(withheld), `"`)) {
		return errWithheld
	}
	return nil
}

// A slot is an argument, or a member or the items of one.
type slot struct {
	value string // in CEL
	path  string // for a person, as in lines.amount
	name  string // the last name on that path
	depth int
	of    func(*sample) []any
}

func (f slot) member(name string) slot {
	path := strings.TrimPrefix(f.path+"."+name, ".")
	return slot{f.value + step(name), path, name, f.depth, func(s *sample) (members []any) {
		for _, value := range f.of(s) {
			object, _ := value.(map[string]any)
			if member, given := object[name]; given {
				members = append(members, member)
			}
		}
		return members
	}}
}

func (f slot) items() slot {
	return slot{fmt.Sprint("x", f.depth+1), f.path, f.name, f.depth + 1, func(s *sample) (items []any) {
		for _, value := range f.of(s) {
			list, _ := value.([]any)
			items = append(items, list...)
		}
		return items
	}}
}

// terms returns what spell makes of each of a sample's values.
func (f slot) terms(spell func(any) string) func(*sample) []string {
	return func(s *sample) (terms []string) {
		for _, value := range f.of(s) {
			terms = append(terms, spell(value))
		}
		return terms
	}
}

func (b *bounds) valuesAt(f slot) (values []any) {
	for _, s := range b.samples {
		values = append(values, f.of(s)...)
	}
	return values
}

func areAll[T any](values []any) bool {
	return !slices.ContainsFunc(values, func(value any) bool {
		_, is := value.(T)
		return !is
	})
}

func asText(value any) string {
	text, _ := value.(string)
	return text
}

func (b *bounds) ofValues() {
	_, tests, words := b.ofMembers(slot{value: "args", of: func(s *sample) []any { return []any{s.values} }})
	b.tests, b.words = append(b.tests, tests...), append(b.words, words...)
}

// ofMembers bounds each member of some objects. One that not all of them have may be left out.
func (b *bounds) ofMembers(f slot) (names, tests, words []string) {
	objects, times := b.valuesAt(f), map[string]int{}
	for _, object := range objects {
		for name := range object.(map[string]any) {
			times[name]++
		}
	}
	names = slices.Sorted(maps.Keys(times))
	for _, name := range names {
		test, says := b.ofSlot(f.member(name))
		if test == "" {
			continue
		}
		if times[name] < len(objects) {
			test = either(fmt.Sprintf("!(%s in %s)", quote(name), f.value), test)
		}
		tests, words = append(tests, test), append(words, says)
	}
	return names, tests, words
}

// maxDepth is how many lists inside one another a rule looks into.
const maxDepth = 2

// ofSlot returns the test that holds for what the samples have in a slot, which is empty if anything will do.
func (b *bounds) ofSlot(f slot) (test, words string) {
	values, literals := b.valuesAt(f), b.count(f.terms(literal))
	isPlace := b.isPlace(f)
	switch {
	case !b.first.habit, literals["{}"] > 0 && len(literals) == 1:
	case b.isProgram(f):
		b.choose(choice{name: f.path, of: f.terms(literal), rare: func(string, int) error { return errProgram }})
		return "false", ""
	case grant.NamesWording(f.name) && !isPlace && areAll[string](values):
		return b.freeSlot(f)
	case areAll[map[string]any](values):
		names, tests, words := b.ofMembers(f)
		tests = append(tests, fmt.Sprintf("%s.all(name, name in %s)", f.value, list(names)))
		return strings.Join(tests, " && "), strings.Join(append(words, f.path+" has no further member"), "; ")
	case areAll[[]any](values) && f.depth < maxDepth && len(b.valuesAt(f.items())) > 0:
		return b.ofItems(f, values)
	case b.isAmount(f, values, len(literals)):
		test, most := b.upTo(f.value, func(s *sample) *big.Rat { return highest(f.of(s)) })
		return test, f.path + " is from 0 to " + most
	case areAll[string](values) && (isPlace || endsInWord(f.name, addressWords)):
		if test, words := b.ofPlaceNames(f); test != "" {
			return test, words
		}
	case !isPlace && b.mayFree(f, values, len(literals)):
		return b.freeSlot(f)
	}
	all := b.choose(choice{name: f.path, of: f.terms(literal), rare: rareIfWithheld, isPlace: isPlace})
	return oneOf(f.value, all), f.path + " is " + strings.Join(all, " or ")
}

func (b *bounds) freeSlot(f slot) (test, words string) {
	b.free = append(b.free, f.path)
	return "", ""
}

// ofItems also bounds the length of a list of amounts, or it would not bound their sum.
func (b *bounds) ofItems(f slot, lists []any) (test, words string) {
	item, amounts := f.items(), len(b.ranges)
	test, words = b.ofSlot(item)
	if test == "" {
		return "", ""
	}
	test = fmt.Sprintf("%s.all(%s, %s)", f.value, item.value, test)
	if len(b.ranges) > amounts {
		longest := len(slices.MaxFunc(lists, func(a, b any) int { return len(a.([]any)) - len(b.([]any)) }).([]any))
		test = fmt.Sprintf("size(%s) <= %d && %s", f.value, longest, test)
		words += fmt.Sprintf("; %s has at most %d items", f.path, longest)
	}
	return test, words
}

// isProgram reports whether a slot holds something to run. The query of a read, or of an address, is none.
func (b *bounds) isProgram(f slot) bool {
	s := b.first
	isQuery := endsInWord(f.name, []string{"query", "queries"}) && s.call.Class != call.Read && !s.tool.IsOfSite()
	return isQuery || namesProgram(f.name) || slices.Contains(s.tool.TextArguments(), f.name)
}

// isPlace reports whether a slot says where a call reaches, by its name or by the policy's word.
func (b *bounds) isPlace(f slot) bool {
	tool, argument := b.first.tool, strings.Split(f.path, ".")[0]
	inScope := func(field string) bool {
		return strings.HasPrefix(f.path+".", strings.TrimPrefix(field, "args.")+".")
	}
	return hasWord(f.name, placeWords) && !grant.NamesWording(f.name) && !grant.NamesAmount(f.name) ||
		tool.IsOfSite() || slices.ContainsFunc(tool.Scope, inScope) ||
		strings.Contains(tool.Counterparty, "args."+argument)
}

// isAmount also holds for other numbers that vary and are no ids, such as a count of days.
func (b *bounds) isAmount(f slot, values []any, distinct int) bool {
	if slices.ContainsFunc(values, func(value any) bool { return amountOf(value) == nil }) {
		return false
	}
	counts := areAll[json.Number](values) && distinct > 1 && !endsInWord(f.name, identityWords) && !b.isPlace(f)
	return grant.NamesAmount(f.name) || counts
}

// amountOf returns nil for anything but a number from zero up, or its text.
func amountOf(value any) (amount *big.Rat) {
	switch value := value.(type) {
	case json.Number:
		amount, _ = new(big.Rat).SetString(string(value)) // wire.Decode has bounded its exponent
	case string:
		amount = call.ParseDecimal(value)
	}
	if amount == nil || amount.Sign() < 0 {
		return nil
	}
	return amount
}

func highest(values []any) (most *big.Rat) {
	for _, value := range values {
		if amount := amountOf(value); amount != nil && (most == nil || amount.Cmp(most) > 0) {
			most = amount
		}
	}
	return most
}

// minVariety is how many different values show that an argument is not chosen from a few.
const minVariety = 3

// mayFree reports whether an argument differs from call to call, and is one that a careful person would leave open.
// For a tool that reaches outside, that is only an id or a time. An id that stands for a whole draft stays fixed
// unless the draft's amounts are bounded, and so does one that names what is destroyed.
func (b *bounds) mayFree(f slot, values []any, distinct int) bool {
	c, isID := b.first.call, endsInWord(f.name, identityWords)
	isScalar := func(value any) bool {
		return !areAll[[]any]([]any{value}) && !areAll[map[string]any]([]any{value})
	}
	switch {
	case c.Class == call.Read:
		return distinct > 1
	case distinct < minVariety, slices.ContainsFunc(values, func(value any) bool { return !isScalar(value) }):
		return false
	case c.Effects.Has(call.Destructive) && !b.first.hasPart():
		return false
	case isID:
		return !b.first.tool.ActsOnPreview() || b.first.amounts != nil || !c.Effects.Has(call.External)
	}
	return !c.Effects.Has(call.External) && areAll[string](values) && 2*distinct > len(values) && distinct > minVariety
}

var mailAddress = lazyregexp.Compile(`^[\w.+-]+@((?:[a-z0-9-]+\.)+[a-z]+)$`)

// ofPlaceNames keeps web addresses that are only read on their sites, mail in a company's domain,
// and branches under their prefix. Its test is empty for any other kind of place.
func (b *bounds) ofPlaceNames(f slot) (test, words string) {
	origins := f.terms(func(value any) string { return policy.Origin(strings.TrimSuffix(asText(value), withheld)) })
	domains := f.terms(func(value any) string {
		if match := mailAddress().FindStringSubmatch(asText(value)); match != nil {
			return match[1]
		}
		return ""
	})
	all := b.all(domains)
	switch {
	case b.all(origins)[0] != "" && b.first.call.Class == call.Read:
		sites := b.choose(choice{name: f.path, of: origins, isPlace: true})
		return either(b.onSites(f.value, sites)...), f.path + " is on " + strings.Join(sites, " or ")
	case len(all) == 1 && all[0] != "" && !slices.Contains(publicMail, strings.Split(all[0], ".")[0]) &&
		len(b.all(f.terms(asText))) >= minVariety && !slices.Contains(b.refused.terms(domains), all[0]):
		return "mailIn(" + f.value + ", " + quote(all[0]) + ")", f.path + " is at " + all[0]
	case endsInWord(f.name, branchWords) && familyOf(b.all(f.terms(asText)), nil).prefixes != nil:
		names := b.branches(f.path, false, f.terms(asText))
		return names.test(f.value), f.path + " is " + names.String()
	}
	return "", ""
}
