package setup

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// always is the test of a permission that has no pattern.
const always = "true"

// overParts applies a test to the commands, paths or addresses of a call. An allow
// must hold for all of them, and an ask or a deny needs only one.
func overParts(subject hosts.Subject, verdict call.Verdict, test string) string {
	list, item := "paths", "p"
	switch subject {
	case hosts.Commands:
		list, item = "shell.commands", "c"
	case hosts.Fetching:
		list, item = "urls", "u"
	}
	switch {
	case verdict != call.Allow:
		return fmt.Sprintf("%s.exists(%s,\n%s)", list, item, test)
	case subject == hosts.Commands: // as in `npm test | tail`
		return "shell.commands.all(c, c.class == \"read\" && !(\"external\" in c.effects) ||\n" + test + ")"
	}
	return fmt.Sprintf("size(%s) > 0 && %[1]s.all(%s,\n%s)", list, item, test)
}

// testOf returns a permission's pattern as an expression over the item that overParts names.
func testOf(permission hosts.Permission) string {
	switch {
	case permission.Subject == hosts.Commands && len(permission.Words) > 0:
		return commandTest(permission.Words, permission.More)
	case permission.Subject == hosts.WholeTool, permission.Pattern == "":
		return always
	case permission.Subject == hosts.Fetching:
		return "hostIn(u, [" + strconv.Quote(permission.Pattern) + "])"
	}
	return pathTest(permission.Pattern)
}

func commandTest(words []string, more bool) string {
	program, args := path.Base(words[0]), words[1:]
	if line := strings.Join(append([]string{program}, args...), " "); strings.Contains(strings.TrimRight(line, "*"), "*") {
		// Such a * may stand for several words. Only an ask or a deny has one.
		pattern := "(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(line), `\*`, ".*")
		if more {
			pattern += "( .*)?"
		}
		return `([c.program] + c.args).join(" ").matches(` + strconv.Quote(pattern+"$") + ")"
	}
	tests := []string{wordTest("c.program", program)}
	switch {
	case !more:
		return tests[0] + " && c.args == [" + config.JoinEach(args, strconv.Quote) + "]"
	case len(args) > 0:
		tests = append(tests, fmt.Sprintf("size(c.args) >= %d", len(args)))
	}
	for i, arg := range args {
		tests = append(tests, wordTest(fmt.Sprintf("c.args[%d]", i), arg))
	}
	return strings.Join(tests, " && ")
}

func wordTest(variable, word string) string {
	if start := strings.TrimRight(word, "*"); start != word {
		return variable + ".startsWith(" + strconv.Quote(start) + ")"
	}
	return variable + " == " + strconv.Quote(word)
}

// pathTest compares text, since `inside` fails on a path that it cannot follow, and a deny that fails denies.
func pathTest(glob string) string {
	pattern := strings.NewReplacer(`\*\*/`, "(.*/)?", `\*\*`, ".*", `\*`, "[^/]*", `\?`, "[^/]").
		Replace(regexp.QuoteMeta(strings.TrimSuffix(glob, "/**")))
	matches := ".matches(" + strconv.Quote("(?s)^"+pattern+"(/|$)") + ")"
	if filepath.Separator != '/' {
		matches = `.replace("\\", "/")` + matches
	}
	if path.IsAbs(glob) || filepath.IsAbs(glob) {
		return "p" + matches
	}
	below := strconv.Quote(string(filepath.Separator))
	return "roots.exists(r, p.startsWith(r + " + below + ") && p.substring(size(r) + 1)" + matches + ")"
}
