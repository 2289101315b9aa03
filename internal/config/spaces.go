package config

import (
	"fmt"
	"strings"

	"github.com/writehold/writehold/internal/lib/escape"
)

// oddSpaces names, by line, the spaces that YAML takes for letters. A line with one looks right,
// so a message about that line has to say so.
type oddSpaces map[int]string

func findOddSpaces(text string) oddSpaces {
	if escape.OddSpace(text) == "" {
		return nil
	}
	found := oddSpaces{}
	for i, line := range strings.Split(text, "\n") {
		if name := escape.OddSpace(line); name != "" {
			found[i+1] = name
		}
	}
	return found
}

// fix adds to the fix of a problem on that line.
func (o oddSpaces) fix(line int, fix string) string {
	if o[line] == "" {
		return fix
	}
	return strings.TrimSuffix(o.replace(line)+"; "+fix, "; ")
}

func (o oddSpaces) replace(line int) string {
	return fmt.Sprintf("line %d has %s, which pasting can bring, so type it again", line, o[line])
}

// near returns the last line with one that a syntax error on that line may come from, or 0.
func (o oddSpaces) near(line int) (found int) {
	for other := range o {
		if other <= line+1 {
			found = max(found, other)
		}
	}
	return found
}

// trimmed refuses one at the edge of a word without quotes. A rule with one would quietly match nothing.
func (r *reader) trimmed(text string, line int) string {
	word := strings.TrimFunc(text, escape.IsOddSpace)
	if word != text {
		r.fail(line, "a word begins or ends with a space that YAML keeps", "")
	}
	return word
}
