package credential

import (
	"strings"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// vaguePrefixes begin too much ordinary text to hold a call for, but seldom a setting that is no token.
const vaguePrefixes = `sk-|[sr]k_test_|xox[a-z]-|AIza|sbp_|tvly-|pplx-|figd_`

var likelyToken = lazyregexp.Compile(func() string {
	prefixes := []string{vaguePrefixes}
	for _, f := range formats {
		prefixes = append(prefixes, strings.Fields(f.prefixes)...)
	}
	const afterHeader = `(?:\.` + jwtStart + `[\w-]*\.[\w-]*)?`
	return `\b(?:(?:` + strings.Join(prefixes, "|") + `)[\w-]{16,}` + afterHeader +
		`|` + jwtStart + `[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`
}())

// LikelyTokens returns the start and end of each token in the value of a setting. A wrong guess costs
// little there, so it asks less of a token than Find does, and finds all those that Find would.
func LikelyTokens(text string) (found [][2]int) {
	for _, at := range likelyToken().FindAllStringIndex(text, -1) {
		if token := text[at[0]:at[1]]; strings.ContainsAny(token, "0123456789") || token != strings.ToLower(token) {
			found = append(found, [2]int(at))
		}
	}
	tokens(text, func(m match) bool {
		found = append(found, [2]int{m.start, m.end})
		return true
	})
	return found
}
