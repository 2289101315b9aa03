package shell

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/secret/credential"
)

// output returns what is known of what the command prints, by the `prints=` of its rows.
func (c *command) output() word {
	if !c.inner.is("") || c.Wrapper {
		return c.inner
	}
	input := c.input
	if c.hidesSecrets() {
		input.environment = false
	}
	if c.trait("hides") || c.last().has("prints=number") {
		input.secret = "" // it is used, as by docker login --password-stdin, or only measured
	}
	vague := either(append(slices.Clip(c.named), input)...)
	switch c.prints() {
	case "words":
		return printedWords(c.Program, c.operands)
	case "environment":
		vague.environment = true
	case "folder":
		return c.printedFolder()
	case "temporary":
		return word{text: "/tmp/tmp.XXXXXX", lead: "/tmp/tmp.XXXXXX", pattern: "/tmp/tmp.*", shape: standIn}
	case "number":
		if len(c.named) == 0 || len(c.named) == 1 && c.named[0].known() && !c.trait("below") {
			return number()
		}
	case "numbers":
		numbers := number()
		numbers.splits = true
		return numbers
	case "plain":
		odd := func(w word) bool { return w.shape > plain || strings.ContainsAny(w.text, " \t\n") }
		if c.unlisted == "" && !slices.ContainsFunc(c.operands, odd) {
			return word{shape: plain}
		}
	case "names":
		return printedNames(c.named)
	case "input":
		if len(c.operands) == 0 && len(c.flags) == 0 {
			return input
		}
	case "lines":
		if len(c.named) == 0 && input.shape == fileName {
			return input
		}
	}
	return vague
}

func (c *command) prints() (kind string) {
	for _, h := range c.found {
		for _, word := range h.words {
			printed, found := strings.CutPrefix(word, "prints=")
			if !found {
				continue
			}
			// Only the subcommand's own row may be overruled.
			if kind != "" && kind != printed && !c.last().has("prints="+kind) || printed == "anything" {
				return ""
			}
			kind = printed
		}
	}
	if len(c.possibleFlags) > 0 && kind != "words" && kind != "environment" {
		return ""
	}
	return kind
}

// printedWords returns what echo or printf prints.
func printedWords(program string, words []word) word {
	all := joined(words)
	if program != "echo" || strings.HasPrefix(all.text, "-") || strings.Contains(all.text, `\`) || !all.known() {
		vague := either(words...)
		for _, w := range words {
			if w.shape == exact && strings.ContainsAny(w.text, " \n") {
				for name := range strings.FieldsSeq(w.text) {
					vague.names = addNames(vague.names, []reading.File{{Path: name}})
				}
			}
		}
		return vague
	}
	if all.shape == standIn && len(words) == 1 {
		return words[0]
	}
	all.names = nil
	return all
}

// printedNames returns the output of a program that lists the files in these places.
func printedNames(places []word) word {
	if len(places) == 0 {
		places = []word{literal(".")}
	}
	names := either(places...)
	for i := range names.names {
		names.names[i].Below = true
	}
	if len(names.names) < maxNames && !slices.ContainsFunc(places, word.isUnknownPath) {
		names.shape = fileName
	}
	return names
}

// hidesSecrets reports whether the command lets through only some of a list of variables, and no secret by its name.
func (c *command) hidesSecrets() bool {
	if c.trait("prints=number") || c.trait("hides") {
		return true
	}
	if !c.trait("filters") || c.trait("inverts") {
		return false
	}
	patterns := slices.Clone(c.operands)
	for _, f := range c.flags {
		patterns = append(patterns, f.values...)
	}
	return len(patterns) > 0 && !slices.ContainsFunc(patterns, func(w word) bool {
		return !w.known() || len(strings.Trim(w.text, "^.*=$")) < 2 || credential.MayNameSecret(w.text)
	})
}
