package program

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
)

// maxLine is the most characters that cmd.exe takes.
const maxLine = 8191

// isBatch goes by the name as Windows does, which drops dots and spaces at its end.
func isBatch(path string) bool {
	name := strings.ToLower(strings.TrimRight(path, ". "))
	return strings.HasSuffix(name, ".cmd") || strings.HasSuffix(name, ".bat")
}

// batchLine returns the command line on which cmd.exe runs a script that passes its arguments on with %*.
// The switches turn on what percent relies on, and turn off !NAME! and the registry's AutoRun.
func batchLine(script string, args []string) (string, error) {
	words := []string{`"` + strings.ReplaceAll(script, "%", percent) + `"`}
	for _, arg := range args {
		if strings.ContainsAny(arg, "\r\n\x00") {
			return "", errors.New("an argument has a line break, which Windows cannot pass to " + script +
				"; start the program behind it, such as node, instead")
		}
		words = append(words, quote(arg))
	}
	line := `cmd.exe /e:on /v:off /d /s /c "` + strings.Join(words, " ") + `"`
	if len(utf16.Encode([]rune(line))) > maxLine {
		return "", fmt.Errorf("the command is over the limit of %d characters that Windows has for %s", maxLine, script)
	}
	return line, nil
}

// percent becomes one percent sign. Quotes do not stop %NAME%, so an empty part of a variable is put after each.
const percent = "%%cd:~,%"

const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:@+"

// quote leaves a plain word bare, since a script may compare it. In any other a quote is doubled, which keeps
// the rest inside quotes for cmd.exe, and is one quote to the program. So are the backslashes before a quote.
func quote(arg string) string {
	if arg != "" && strings.Trim(arg, plain) == "" {
		return arg
	}
	parts := strings.Split(arg, `"`)
	for i, part := range parts {
		parts[i] += part[len(strings.TrimRight(part, `\`)):]
	}
	return `"` + strings.ReplaceAll(strings.Join(parts, `""`), "%", percent) + `"`
}
