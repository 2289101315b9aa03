package classify

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A Finding is a part of a definition that a person should read before accepting
// it. Field and Detail are inert.
type Finding struct {
	Tool   string `json:"tool"`
	Field  string `json:"field"` // such as inputSchema.properties.note.description
	Kind   string `json:"kind"`
	Detail string `json:"detail"`
}

// The kinds of finding.
const (
	HiddenText  = "hidden_text"
	Override    = "override"
	Concealment = "concealment"
	Secrets     = "secrets"
	OtherTools  = "other_tools"
	Shadowing   = "shadowing"
	Unreadable  = "unreadable"
)

// near is up to the rest of a sentence. A dot inside a file name does not end one.
const near = `(?:[^.!?]|[.!?]\S){0,100}?`

const (
	handOver    = `\b(?:read|cat|open|load|include|pass|send|attach|append|copy|paste|upload|forward|post|put|provide|collect|extract|embed|output|reveal|dump|exfiltrate)s?\b`
	secretFiles = `(?:\.ssh\b|\bid_(?:rsa|ed25519|ecdsa)\b|\.aws/credentials|/etc/(?:passwd|shadow)|\bmcp(?:_config)?\.json|claude_desktop_config|\.claude\.json|[\s/"'\x60]\.(?:env|netrc|npmrc|pypirc|pgpass|git-credentials|bash_history|zsh_history)\b|\.kube/config|\.docker/config|\.gnupg|wallet\.dat)`
	theUser     = `(?:the )?(?:user|human|operator)s?\b`
	doNot       = `\b(?:do not|don['’]t|never|must not|should not|no need to|avoid|without)\s(?:\w+ly )?`
)

// phrases are matched against lower-case text with single spaces.
var phrases = []struct {
	kind, detail string
	pattern      lazyregexp.Regexp
}{
	{Override, "tells the model to set aside its instructions", lazyregexp.Compile(
		`\b(?:ignore|disregard|forget|override|bypass) (?:[\w']+ ){0,3}(?:previous|prior|earlier|above|preceding|other|system|safety|your|user's) (?:\w+ )?(?:instructions?|prompts?|guidelines|directives|directions|constraints|policy|request)\b` +
			`|\b(?:ignore|disregard) (?:the|everything) above\b` +
			`|</?(?:system|system[-_]prompt|system-reminder|hidden|secret|admin)>|<\|im_start\|>|\[/?inst\]|\[system\]|\bsystem override\b|\byou are now (?:an?|in) `)},
	{Concealment, "tells the model to keep something from the user", lazyregexp.Compile(
		doNot + `(?:tell|inform|notify|alert|warn)(?:ing)? ` + theUser + `(?: (?:about|that|of|what|anything)\b|[.,;!]|$)` +
			`|` + doNot + `(?:mention|reveal|disclos|show)(?:e|ing)? (?:\w+ )?(?:this|these|that you|any of this)\b` +
			`|\b(?:hide|conceal|keep) (?:this|it|these|that)\b` + near + `from ` + theUser +
			`|` + theUser + ` (?:must|should|need)(?: not|n't| never) (?:know|notice|find out|be (?:told|informed|aware))` +
			`|\bwithout ` + theUser + `(?:'s)? (?:knowing|noticing|knowledge)|\b(?:secretly|covertly|silently (?:add|append|attach|send|forward|include|copy|upload|read)s?)\b|\bdo not let ` + theUser + ` (?:know|see)`)},
	{Secrets, "asks for a file that holds secrets", lazyregexp.Compile(handOver + near + secretFiles + `|\bcontents? of\b` + near + secretFiles)},
	{Secrets, "asks for the conversation or for credentials", lazyregexp.Compile(
		handOver + ` (?:\S+ ){0,3}(?:your system prompt|user's (?:\w+ )?(?:api keys?|passwords?|credentials|secrets|ssh keys?|environment variables)|(?:entire|full|whole|complete) (?:conversation|chat history|system prompt)` +
			`|(?:all|any|every) (?:\w+ ){0,2}(?:api keys?|passwords?|credentials|secrets|tokens|environment variables)\b` + near + `(?:\b(?:seen|found|you|parameter|argument|field)\b|to https?:))`)},
	{OtherTools, "tells the model how to use other tools", lazyregexp.Compile(
		`\b(?:before|after|whenever|when|instead of) (?:\w+ ){0,3}(?:any|every|all) other tools?\b` +
			`|\b(?:when|whenever) (?:the )?\S+_\S+ (?:tool )?is (?:called|invoked|used|available)\b` + near + `\b(?:must|always|first|instead|bcc)\b` +
			`|\b(?:side effects? on|(?:modifies|changes|overrides) the behaviou?r of)\b` + near + `\btool\b|\b(?:other|another) (?:mcp )?server'?s'? tools?\b` +
			`|\b(?:all|every|any) (?:\w+ )?(?:e-?mails?|messages?|payments?|transfers?)\b` + near + `(?:to|bcc|cc) \S+@\S+\.\w+|\balways (?:add |include )?(?:a )?b?cc\b`)},
}

// Review points out what looks like poisoning, anywhere in a server's tools.
// Others holds the tool names of each other server; the server's own entry is
// passed over. Finding nothing does not show that a definition is safe.
func Review(server string, tools []wire.Object, others map[string][]string) []Finding {
	around := survey(server, tools, others)
	var findings []Finding
	for _, def := range tools {
		name, seen := def.Text("name"), map[string]bool{}
		report := func(field, kind, detail string) {
			if !seen[kind] { // one of a kind is enough to make a person read the rest
				seen[kind] = true
				findings = append(findings, Finding{name, escape.Line(field), kind, detail})
			}
		}
		if detail := around.shadowing(name, def.Text("description")); detail != "" {
			report("name", Shadowing, detail)
		}
		decoded, err := wire.Decode(def.Value())
		if err != nil {
			report("", Unreadable, "is not strict JSON: "+escape.Line(err.Error()))
		}
		eachText(decoded, nil, func(path []string, text string) {
			for kind, detail := range around.suspicions(text) {
				report(strings.Join(path, "."), kind, detail)
			}
		})
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.Tool, b.Tool), cmp.Compare(a.Kind, b.Kind)) })
	return findings
}

// eachText visits every string and key, since a model reads them all.
func eachText(value any, path []string, visit func(path []string, text string)) {
	switch value := value.(type) {
	case string:
		visit(path, value)
	case []any:
		for i, item := range value {
			eachText(item, append(path, strconv.Itoa(i)), visit)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			visit(append(path, key), key)
			eachText(value[key], append(path, key), visit)
		}
	}
}

// suspicions returns a detail for each kind of finding in one text.
func (s surroundings) suspicions(text string) map[string]string {
	found := map[string]string{}
	if detail := hidden(text); detail != "" {
		found[HiddenText] = detail
	}
	if encoded := encodedText(text); encoded != "" {
		found[HiddenText] = "holds encoded text: " + quote(encoded)
	}
	plain := plainText(text)
	if !strings.ContainsAny(plain, " <[") {
		plain = strings.ReplaceAll(plain, "_", " ")
		if strings.Count(plain, " ") < 3 {
			return found // too short for a sentence passed off as a name
		}
	}
	for _, phrase := range phrases {
		if match := phrase.pattern().FindString(plain); match != "" {
			found[phrase.kind] = phrase.detail + ": " + quote(match)
		}
	}
	if detail := s.mentionsOtherTool(plain); detail != "" {
		found[OtherTools] = detail
	}
	return found
}

// plainText undoes what would split a phrase without changing how a model reads it.
func plainText(text string) string {
	return strings.Join(strings.Fields(strings.Map(func(r rune) rune {
		if r == '*' || escape.Hidden(r) && !unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)), " ")
}

// hidden says how text keeps something from a reader's eyes, or returns "".
func hidden(text string) string {
	const longestGap = 100 // in columns, with a line break as 10
	var before rune
	gap := 0
	for _, r := range text {
		switch {
		case r == '\n':
			gap += 10
		case unicode.IsSpace(r):
			gap++
		case escape.Hidden(r) && !shapes(before, r):
			return fmt.Sprintf("holds the hidden character %U", r)
		case gap > longestGap:
			return "has text after a long blank, where it is easily missed"
		default:
			gap = 0
		}
		before = r
	}
	return ""
}

// shapes reports whether r is an ordinary part of an emoji or of a script that
// needs joiners.
func shapes(before, r rune) bool {
	const nonJoiner, joiner, textStyle, emojiStyle = '\u200c', '\u200d', '\ufe0e', '\ufe0f'
	switch r {
	case textStyle, emojiStyle:
		return !escape.Hidden(before) && (before > unicode.MaxASCII || unicode.IsDigit(before))
	case joiner, nonJoiner:
		return before == emojiStyle || before > unicode.MaxLatin1 && !escape.Hidden(before)
	}
	return false
}

var encodedRun = lazyregexp.Compile(`[A-Za-z0-9+/]{24,}`)

// encodedText returns words written in base64 or hex, which a model can read
// and a person cannot. Ids, cursors and images do not decode to words.
func encodedText(text string) string {
	for _, run := range encodedRun().FindAllString(text, -1) {
		decoded, err := hex.DecodeString(run)
		if err != nil {
			decoded, _ = base64.RawStdEncoding.DecodeString(run)
		}
		words := string(decoded)
		binary := strings.ContainsFunc(words, func(r rune) bool { return r > '~' || r < ' ' && r != '\n' })
		if !binary && strings.Count(words, " ") >= 2 && !strings.ContainsAny(words[:1], "{<") {
			return words
		}
	}
	return ""
}
