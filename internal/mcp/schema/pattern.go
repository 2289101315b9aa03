package schema

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// MaxMatchTime is the time that one check may spend on patterns that backtrack.
const MaxMatchTime = 500 * time.Millisecond

// ErrMatchLimit reports a check in which a pattern gave no answer.
var ErrMatchLimit = fmt.Errorf("matching the schema's patterns is over the limit of %v or of memory; use a shorter value", MaxMatchTime)

// maxInstructions bounds the memory of one schema's linear patterns, in which
// x{1000} is written out. Further patterns backtrack.
const maxInstructions = 1 << 20

// A pattern is an ECMA-262 regular expression, run by one of two engines.
type pattern struct {
	source       string
	linear       *regexp.Regexp
	instructions int // in linear's program
	backtracking *regexp2.Regexp
	clock        *matchClock
}

func (s *Schema) patternCompiler() jsonschema.RegexpEngine {
	compiled := map[string]*pattern{} // the library asks at least twice for each
	instructions := 0
	return func(source string) (jsonschema.Regexp, error) {
		if p := compiled[source]; p != nil {
			return p, nil
		}
		p := &pattern{source: source}
		if instructions > maxInstructions || !p.compileLinear() {
			if err := p.compileBacktracking(); err != nil {
				return nil, err
			}
			if s.clock == nil {
				s.clock = &matchClock{}
			}
			p.clock = s.clock
		}
		compiled[source], instructions = p, instructions+p.instructions
		return p, nil
	}
}

func (p *pattern) compileLinear() bool {
	translated, ok := translate(p.source)
	if !ok {
		return false
	}
	parsed, err := syntax.Parse(translated, syntax.Perl)
	if err != nil {
		return false
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return false
	}
	p.instructions = len(program.Inst)
	p.linear, err = regexp.Compile(translated)
	return err == nil
}

var escapedPunctuation = lazyregexp.Compile(`\\[[:punct:] ]`)

func (p *pattern) compileBacktracking() (err error) {
	// Unicode mode refuses needless escapes such as \_, which are common.
	source := escapedPunctuation().ReplaceAllStringFunc(p.source, func(escape string) string {
		return fmt.Sprintf(`\x%02x`, escape[1])
	})
	p.backtracking, err = regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode)
	// Outside Unicode mode \p{L} would silently mean the text "p{L}".
	if err != nil && !strings.Contains(strings.ToLower(source), `\p{`) {
		p.backtracking, err = regexp2.Compile(source, regexp2.ECMAScript)
	}
	if err == nil {
		p.backtracking.MatchTimeout = MaxMatchTime
	}
	return err
}

func (p *pattern) String() string { return p.source }

func (p *pattern) MatchString(text string) bool {
	if p.linear != nil {
		return p.linear.MatchString(text)
	}
	return p.clock.match(p.backtracking, text)
}

// cost is the steps of a match. Backtracking is bounded by the clock instead.
func (p *pattern) cost(text string) int { return 1 + len(text)*p.instructions/128 }

// A matchClock is the time left to one check's backtracking patterns. The
// validator hears only yes or no from a pattern, and under a not either may be a
// pass, so a match that gives up is noted here and overrules the validator.
type matchClock struct {
	turn   sync.Mutex // a schema that has such patterns runs one check at a time
	spent  time.Duration
	gaveUp bool
}

func (c *matchClock) match(re *regexp2.Regexp, text string) bool {
	c.gaveUp = c.gaveUp || c.spent > MaxMatchTime
	if c.gaveUp {
		return false
	}
	start := time.Now()
	matched, err := re.MatchString(text)
	c.spent += time.Since(start)
	c.gaveUp = err != nil // the error quotes the text, so it goes no further
	return matched
}

const (
	ecmaSpace = `\t-\r\p{Zs}\x{2028}\x{2029}\x{feff}`
	ecmaDot   = `[^\n\r\x{2028}\x{2029}]`
	anyRune   = `\x00-\x{10ffff}`
)

// patternToken matches each piece of a pattern that Go might read differently.
var patternToken = lazyregexp.Compile(`(?s)\\u[0-9a-fA-F]{4}|\\.|\[\\s\\S\]|\[:[a-z]+:\]|\[\^?\]?|[\].]`)

// translate rewrites an ECMA-262 pattern in Go's syntax, or reports that it may
// mean something else there. Lookaround and back-references are left for Go to
// refuse. What only Go can read, such as (?i), \z and [[:alpha:]], keeps Go's
// meaning: the server that wrote it was not using ECMA-262.
func translate(source string) (translated string, same bool) {
	same = !ambiguousSpaceRange().MatchString(source) && !dotAllFlag().MatchString(source)
	inClass := false
	translated = patternToken().ReplaceAllStringFunc(source, func(token string) string {
		switch {
		case token[0] == '\\':
			escape, ok := translateEscape(token, inClass)
			same = same && ok
			return escape
		case token == "." && !inClass:
			return ecmaDot
		case token == "]":
			inClass = false
		case token == "." || strings.HasPrefix(token, "[:"):
		case inClass:
			same = same && token == "["
			return `\[`
		case token == "[]":
			return "[^" + anyRune + "]"
		case token == "[^]" || token == `[\s\S]`:
			return "[" + anyRune + "]"
		default:
			inClass = true
		}
		return token
	})
	return translated, same
}

// Beside a hyphen, the characters that stand for \s could become part of a range.
var ambiguousSpaceRange = lazyregexp.Compile(`\\s-[^\]]|[^\[\\]-\\s`)

var dotAllFlag = lazyregexp.Compile(`\(\?[a-z-]*s`)

func translateEscape(token string, inClass bool) (string, bool) {
	switch letter := token[1]; {
	case letter == 'u' && len(token) == 6:
		surrogate := strings.ToLower(token[2:4]) >= "d8" && strings.ToLower(token[2:4]) <= "df"
		return `\x{` + token[2:] + `}`, !surrogate
	case letter == 's' && inClass:
		return ecmaSpace, true
	case letter == 's':
		return "[" + ecmaSpace + "]", true
	case letter == 'S':
		return "[^" + ecmaSpace + "]", !inClass
	case letter == 'Z':
		return `\z`, true
	case letter == 'a' || letter == 'Q' || letter >= '1' && letter <= '9':
		return token, false
	}
	return token, true
}
