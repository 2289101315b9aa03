package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/policy/reading"
)

// A search is the expression of a find command.
type search struct {
	roots   []word
	names   []word // the patterns of -name that every file must match one of
	broad   bool   // the patterns do not bound what it finds
	empty   bool   // it finds only what is empty
	printed bool   // it prints other text than names
}

// find reads the arguments of find.
func (c *command) find(args []word) {
	var s search
	for len(args) > 0 && listed("@find-options", strings.TrimPrefix(args[0].text, "-")) && args[0].text[0] == '-' {
		args = args[1:]
	}
	for len(args) > 0 && strings.IndexAny(args[0].lead, "-(!") != 0 {
		if args[0].mayBeFlag() {
			c.possibleFlags = append(c.possibleFlags, args[0])
		}
		s.roots, args = append(s.roots, args[0]), args[1:]
	}
	if len(s.roots) == 0 {
		s.roots = []word{literal(".")}
	}
	for _, root := range s.roots {
		c.file(root, reading.Lists, true)
	}
	var previous word
	for len(args) > 0 && c.spend(0) {
		test := args[0]
		args = c.findTest(&s, previous, test, args[1:])
		previous = test
	}
	c.inner = c.foundBy(s)
	if s.printed {
		c.inner = either(c.inner)
	}
}

// findTest reads one test or action of find, and returns the arguments after it.
func (c *command) findTest(s *search, previous, test word, args []word) []word {
	r := c.flagRow(test.text)
	switch {
	case !test.known():
		c.possibleFlags = append(c.possibleFlags, test)
		return args
	case slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, test.text):
		return c.findExec(s, test.text, args)
	case test.is("-delete"):
		c.remove(c.foundBy(*s), false)
	case test.is("-empty"):
		s.empty = !previous.is("!") && !previous.is("-not")
	case test.is("-o"), test.is("-or"), test.is(","):
		s.broad = s.broad || !isNameTest(previous) || len(args) == 0 || !isNameTest(args[0])
	case test.is("("), test.is(")"), test.is("!"):
		s.broad = s.broad || test.is("(") && (previous.is("!") || previous.is("-not"))
	case r == nil:
		c.risk(reading.NotUnderstood, "gives find "+clip(test.text)+", which writehold does not know")
	}
	if r == nil {
		return args
	}
	s.printed = s.printed || r.has("prints=anything")
	values := args[:min(len(args), len(r.values))]
	for i, value := range values {
		if value.many() {
			c.possibleFlags = append(c.possibleFlags, value)
		}
		c.applyRole(r.values[i].name, value, nil)
	}
	c.effects(hit{row: r, values: values})
	if isNameTest(test) && len(values) > 0 && !previous.is("!") && !previous.is("-not") {
		s.names = append(s.names, values[0])
	}
	return args[len(values):]
}

func isNameTest(test word) bool { return test.is("-name") || test.is("-iname") }

func (c *command) findExec(s *search, action string, args []word) []word {
	end := 0
	for end < len(args) && !args[end].is(";") && !(args[end].is("+") && end > 0 && args[end-1].is("{}")) {
		if args[end].shape == anything { // it may be the ; that ends the command, with more actions after it
			c.possibleFlags = append(c.possibleFlags, args[end])
		}
		end++
	}
	file := c.foundBy(*s)
	argv := c.replace(args[:end], "{}", file)
	if end < len(args) && args[end].is("+") {
		argv[end-1].pattern = "*" // it is many files
	}
	c.inSubshell(func() {
		if strings.HasSuffix(action, "dir") {
			c.moveTo(unknown(""))
		}
		c.wrap(func() word { return c.run(argv) })
		c.show(c.inner)
	})
	s.printed = true
	return args[min(end+1, len(args)):]
}

// foundBy returns a word for any file that a search finds.
func (r *reader) foundBy(s search) word {
	file := printedNames(s.roots)
	file.written = "{}"
	if !slices.ContainsFunc(s.roots, word.mayBeFlag) && s.roots[0].lead != "" {
		file.lead = s.roots[0].lead[:1] // enough to show that it is no flag
		file.text = file.lead
	}
	names := s.names[:min(len(s.names), maxNames)]
	file.disposable = !s.broad && len(s.names) > 0 && len(s.names) < maxNames
	roots := slices.Clone(file.names)
	for _, name := range names {
		file.disposable = file.disposable && name.text == name.asWritten() && listed("@caches", name.text)
		for _, root := range roots {
			if !root.Pattern {
				root.Path = quoteWildcards(root.Path)
			}
			// A pattern stands for one folder only, so .env* is also given as .env, which it would find at any depth.
			shortest := cmp.Or(strings.TrimRight(name.text, "*"), "*")
			for _, pattern := range slices.Compact([]string{name.text, shortest}) {
				inside := reading.File{Path: strings.TrimSuffix(root.Path, "/") + "/" + pattern, Pattern: true}
				file.names = addNames(file.names, []reading.File{inside})
			}
		}
	}
	file.disposable = file.disposable || s.empty && !s.broad
	r.spend(wordCost * (len(s.roots) + len(file.names)))
	return file
}
