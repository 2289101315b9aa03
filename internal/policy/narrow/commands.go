package narrow

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/shell"
	"github.com/writehold/writehold/internal/secret/credential"
)

// A script is what a rule may say of a command line.
type script struct {
	commands []command // all but those that only look at this machine
	hosts    []string
	areas    []string // the projects, or else the folders, in which it changes files by name
	outputs  []string // in CEL, a test for each file that it redirects to and those like it
}

// A command is one program of a script. The further it reaches, the more of it a rule fixes.
type command struct {
	reach           reach
	name            string
	flags, operands []string // operands are withheld unless they are plain
	args            string   // in CEL, if they have to stay as they are
	onlyLooks       bool     // but for its redirection. With other flags it may do more, as sed -i does
}

type reach int

const (
	local         reach = iota // any arguments
	looksOutside               // any arguments, but for the host
	onForge                    // the flags and operands that were seen, and any number
	pushes                     // those, the remote, and the branch or its prefix
	writesOutside              // every argument
)

var (
	errNameless = errors.New("the command runs code, SQL or a script that its name does not tell, or runs it elsewhere")
	errOutside  = errors.New("the command writes to another system, " +
		"and has an address, a variable or free text among its arguments")
	errOnce    = errors.New("the command writes to another system, and was run in that way only once")
	errAimed   = errors.New("the command is harmless or not by what it is aimed at, and a rule cannot list that")
	errAddress = errors.New("the command names an address that a rule cannot check")
	errAnyPush = errors.New("the push does not name its branch, and another push was rejected or undone")
)

// plainWord has no room for a login, an address or a sentence.
var plainWord = lazyregexp.Compile(`^@?[\w./=,+*-]{1,80}(@[\d.^~]+|@latest)?$`)

// refspec is what git push takes for "this branch, under that name".
var refspec = lazyregexp.Compile(`^\w[\w./-]{0,80}:\w[\w./-]{0,80}$`)

func isPlain(word string) bool {
	name, _, hasValue := strings.Cut(word, "=")
	namesSecret := (hasValue || strings.HasPrefix(word, "-")) && credential.MayNameSecret(name)
	return plainWord().MatchString(word) && !namesSecret && isQuotable(word)
}

func arePlain(words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !isPlain(word) })
}

func plainOnly(words []string) (plain []string) {
	for _, word := range words {
		if !isPlain(word) {
			word = withheld
		}
		plain = append(plain, word)
	}
	return plain
}

func (s *sample) readScript(text *policy.Text) (err error) {
	s.script = new(script)
	s.bounded(s.tool.TextArguments()...)
	for _, c := range text.Shell.Commands {
		if c.Changes || c.External {
			one, unfit := commandOf(c)
			s.script.commands = append(s.script.commands, one)
			if err == nil {
				err = unfit
			}
		}
	}
	for _, address := range text.URLs {
		origin, unreadable := url.Parse(policy.Origin(address))
		if unreadable != nil || origin.Host == "" {
			return errAddress
		}
		s.script.hosts = append(s.script.hosts, origin.Hostname())
	}
	return err
}

func commandOf(c shell.Command) (command, error) {
	one := command{name: c.Name, flags: sorted(plainOnly(c.Flags)), operands: plainOnly(c.Operands)}
	one.onlyLooks = c.Redirected && !slices.Contains(printingCommands, c.Name)
	pushesOne := c.Name == "git push" && len(c.Operands) == 2
	if pushesOne && refspec().MatchString(c.Operands[1]) && isQuotable(c.Operands[1]) {
		one.operands[1] = c.Operands[1]
	}
	words := strings.Fields(strings.ReplaceAll(c.Name, ":", "-")) // as in test:unit
	switch {
	case c.Name == "":
		return one, errNameless
	case !arePlain(words), one.onlyLooks && slices.Contains(one.flags, withheld):
		return one, errWithheld
	case one.isAimed() && (c.Computed != nil || slices.Contains(one.operands, withheld)):
		return one, errAimed
	case !c.External:
	case !c.Changes:
		one.reach = looksOutside
	case slices.Contains(one.flags, withheld):
		return one, errOutside
	case pushesOne && !slices.Contains(one.operands, withheld) && one.operands[1] != "HEAD":
		one.reach = pushes
	case len(words) > 2 && slices.Contains([]string{"gh", "glab"}, words[0]) && words[1] != "api" &&
		!slices.Contains(one.operands, withheld):
		one.reach = onForge
	case c.Computed != nil || !arePlain(c.Args):
		return one, errOutside
	default:
		one.reach, one.args = writesOutside, list(c.Args)
	}
	return one, nil
}

func (c command) isAimed() bool {
	return slices.ContainsFunc(aimedCommands, func(name string) bool { return strings.HasPrefix(c.name+" ", name+" ") })
}

// kind is the same for commands that one clause of a rule covers.
func (c command) kind() string {
	kind := fmt.Sprint(int(c.reach), c.name, "\x00", c.args)
	if c.reach == pushes {
		kind += c.operands[0]
	}
	return kind
}

// A clause is the commands of one kind that a rule's samples had.
type clause struct {
	command                   // with the flags and operands of all
	branches                  family
	fixesFlags, fixesOperands bool
}

func (b *bounds) ofScripts() {
	if b.first.script == nil {
		return
	}
	clauses := b.clauses()
	var tests, words []string
	for _, kind := range b.choose(choice{name: "the commands", isPart: true, of: kindsOf, rare: b.rareKind(clauses)}) {
		words = append(words, clauses[kind].words())
	}
	byReach := func(r reach) (tests []string) {
		var open []string
		for _, kind := range b.all(kindsOf) {
			if c := clauses[kind]; c.reach == r && c.test() == "" {
				open = append(open, c.name)
			} else if c.reach == r {
				tests = append(tests, "c.name == "+quote(c.name)+c.test())
			}
		}
		if open != nil {
			tests = slices.Insert(tests, 0, oneOf("c.name", quoteEach(open)))
		}
		return tests
	}
	inside := strings.Join(append([]string{`c.class == "read"`}, byReach(local)...), b.or())
	tests = append(tests, `!("external" in c.effects) && (`+inside+")")
	if looks := byReach(looksOutside); looks != nil {
		tests = append(tests, `c.class == "read" && `+either(looks...))
	}
	tests = slices.Concat(tests, byReach(onForge), byReach(pushes), byReach(writesOutside))
	b.add("shell.commands.all(c, "+strings.Join(tests, b.or())+")",
		"each command only looks at this machine, or is "+strings.Join(sorted(words), ", "))
	b.ofHosts()
	b.ofWrites()
	b.chooseBranches(clauses)
}

func kindsOf(s *sample) (kinds []string) {
	for _, c := range s.commands() {
		kinds = append(kinds, c.kind())
	}
	return kinds
}

func (s *sample) commands() []command {
	if s.script == nil {
		return nil
	}
	return s.script.commands
}

// maxOperands is how many a clause lists.
const maxOperands = 12

// clauses gathers the samples' commands by kind, and fixes as much of each as keeps a refused call out.
func (b *bounds) clauses() map[string]*clause {
	clauses := map[string]*clause{}
	for _, s := range b.samples {
		for _, c := range s.commands() {
			all := clauses[c.kind()]
			if all == nil {
				all = &clause{command: c, fixesOperands: c.isAimed()}
				all.flags, all.operands, clauses[c.kind()] = nil, nil, all
			}
			all.onlyLooks = all.onlyLooks && c.onlyLooks
			all.flags, all.operands = append(all.flags, c.flags...), append(all.operands, c.operands...)
			if c.reach == pushes {
				all.branches.names = append(all.branches.names, c.operands[1])
			}
		}
	}
	for kind, c := range clauses {
		c.flags, c.fixesFlags = sorted(c.flags), c.reach == onForge || c.reach == pushes || c.onlyLooks
		if c.reach == pushes {
			c.operands, c.branches = c.operands[:1], familyOf(sorted(c.branches.names), b.refused.terms(pushedAs(kind)))
		}
		c.operands = sorted(c.operands)
	}
	for _, refused := range b.refused.covered {
		keepOut(refused, clauses)
	}
	return clauses
}

// keepOut fixes the flags of one of a refused call's commands, if that tells it from the samples, or else its operands.
func keepOut(refused *sample, clauses map[string]*clause) {
	adds := func(words, seen []string) bool {
		isNew := func(word string) bool { return !slices.Contains(seen, word) }
		return slices.ContainsFunc(words, isNew) && !slices.Contains(seen, withheld)
	}
	for _, c := range refused.commands() {
		if all := clauses[c.kind()]; all != nil && adds(c.flags, all.flags) {
			all.fixesFlags = true
			return
		}
	}
	for _, c := range refused.commands() {
		all := clauses[c.kind()]
		if all != nil && c.reach != pushes && len(all.operands) <= maxOperands && adds(c.operands, all.operands) {
			all.fixesOperands = true
			return
		}
	}
}

// test is what follows the test of the name, and is empty if any arguments will do.
func (c *clause) test() (test string) {
	among := func(field string, words []string) string {
		if words == nil {
			return " && size(c." + field + ") == 0"
		}
		return " && c." + field + ".all(a, a in " + list(words) + ")"
	}
	if c.fixesFlags {
		test += among("flags", c.flags)
	}
	switch {
	case c.reach == writesOutside:
		test += " && c.args == " + c.args
	case c.reach == pushes:
		test += " && size(c.operands) == 2 && c.operands[0] == " + quote(c.operands[0]) + " && " +
			c.branches.test("c.operands[1]")
	case c.fixesOperands:
		test += among("operands", c.operands)
	case c.reach == onForge && c.operands == nil:
		test += among("operands", nil)
	case c.reach == onForge: // a number is an issue or the like, where a name may be another workflow or repository
		tests := []string{`a.matches(r"` + number + `")`}
		if names := slices.DeleteFunc(slices.Clone(c.operands), isNumber().MatchString); len(names) > 0 {
			tests = append(tests, oneOf("a", quoteEach(names)))
		}
		test += " && c.operands.all(a, " + strings.Join(tests, " || ") + ")"
	}
	return test
}

const number = `^\d+$`

var isNumber = lazyregexp.Compile(number)

func (c *clause) words() string {
	switch {
	case c.reach == pushes:
		return c.name + " " + c.operands[0] + " " + c.branches.String()
	case c.test() != "":
		return c.name + " (as it was run)"
	}
	return c.name
}

// rareKind leaves out a write to another system that is no habit, and a push of whichever branch is checked out
// where that may be one that was refused.
func (b *bounds) rareKind(clauses map[string]*clause) func(string, int) error {
	return func(kind string, times int) error {
		switch c := clauses[kind]; {
		case c.reach == writesOutside && c.name == "git push" && b.refused.push:
			return errAnyPush
		case c.isAimed() && len(c.operands) > maxOperands:
			return errAimed
		case c.reach >= onForge && times < minSaved:
			return errOnce
		}
		return nil
	}
}

// pushedAs returns the branches that a sample pushes with commands of one kind.
func pushedAs(kind string) func(*sample) []string {
	return func(s *sample) (branches []string) {
		for _, c := range s.commands() {
			if c.reach == pushes && c.kind() == kind {
				branches = append(branches, c.operands[1])
			}
		}
		return branches
	}
}

func (b *bounds) chooseBranches(clauses map[string]*clause) {
	b.choose(choice{name: "the branches", isPart: true, of: func(s *sample) (terms []string) {
		for _, c := range s.commands() {
			if all := clauses[c.kind()]; all != nil && c.reach == pushes {
				terms = append(terms, c.kind()+all.branches.termOf(c.operands[1]))
			}
		}
		return terms
	}, rare: func(_ string, times int) error {
		if times < minSaved {
			return errOnce
		}
		return nil
	}})
}

func (b *bounds) ofHosts() {
	hosts := b.choose(choice{name: "the hosts", isPart: true, of: ofScript(func(s *script) []string { return s.hosts })})
	if hosts == nil {
		b.add("size(urls) == 0", "it names no address")
	} else {
		b.add("hostIn(urls, "+list(hosts)+")", "its addresses are on "+strings.Join(hosts, " or "))
	}
}

// ofScript gives no terms for a sample that has no script.
func ofScript(part func(*script) []string) func(*sample) []string {
	return func(s *sample) []string {
		if s.script == nil {
			return nil
		}
		return part(s.script)
	}
}
