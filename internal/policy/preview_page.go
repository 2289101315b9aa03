package policy

import (
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// pageHelper is the function by which a preview's take finds the page that a browser is on.
func pageHelper() cel.EnvOption {
	tab := cel.MapType(cel.StringType, cel.StringType)
	return function("playwrightTab", tab, cel.UnaryBinding(playwrightTab), cel.DynType)
}

func playwrightTab(list ref.Val) ref.Val {
	text, _ := list.(types.String)
	title, url, ok := currentTab(string(text))
	if !ok {
		return unclear("a list of tabs")
	}
	return types.NewStringStringMap(adapter{}, map[string]string{"title": title, "url": url})
}

var currentTabLine = lazyregexp.Compile(`(?m)^- \d+: \(current\) \[(.*)$`)

// currentTab reads the list of Playwright MCP's browser_tabs, which has a line like
//
//   - 0: (current) [Title](http://localhost:3000/) [crashed]
//
// Nothing in it is escaped. A page chooses its title and the end of its address, and could
// put "](" in either, so a list that can be read in two ways is not read at all.
func currentTab(list string) (title, url string, ok bool) {
	lines := currentTabLine().FindAllStringSubmatch(list, 2)
	if len(lines) != 1 || strings.Count(lines[0][1], "](") != 1 {
		return "", "", false
	}
	title, rest, _ := strings.Cut(lines[0][1], "](")
	link, notes, _ := strings.Cut(rest, " ")
	url, closed := strings.CutSuffix(link, ")")
	return title, url, closed && (notes == "" || notes[0] == '[')
}

// Origin returns the scheme, host and port of a web address that every program reads alike, or "".
func Origin(url string) string {
	match := plainURL().FindStringSubmatchIndex(url)
	if match == nil {
		return ""
	}
	host, ok := normalHost(url[match[2]:match[3]])
	if !ok {
		return ""
	}
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	port := url[match[3]:]
	if end := strings.IndexAny(port, "/?#"); end >= 0 {
		port = port[:end]
	}
	return strings.ToLower(url[:match[2]]) + host + port
}
