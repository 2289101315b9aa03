package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/writehold/writehold/internal/lib/escape"
)

const pageWidth = 80

// colorful reports whether standard output shows styles. A Windows console
// shows their escapes as text unless a program switches them on.
func colorful() bool {
	return term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && runtime.GOOS != "windows"
}

// heading starts a part of the output.
func (a *app) heading(format string, args ...any) {
	text := escape.Line(fmt.Sprintf(format, args...))
	if colorful() {
		text = "\x1b[1m" + text + "\x1b[0m"
	}
	fmt.Fprintf(a.out, "\n%s\n", text)
}

// flow prints text after lead, broken between words and indented to lead's
// width. Nothing is cut off, and no text can start a line of its own.
func (a *app) flow(lead, text string) {
	line := escape.Line(lead)
	margin := utf8.RuneCountInString(line)
	width, empty := margin, true
	for word := range strings.SplitSeq(escape.Line(text), " ") {
		length := utf8.RuneCountInString(word)
		if !empty && width+len(" ")+length > pageWidth {
			fmt.Fprintln(a.out, line)
			line, width = strings.Repeat(" ", margin), margin
		} else if !empty {
			line, width = line+" ", width+1
		}
		line, width, empty = line+word, width+length, false
	}
	fmt.Fprintln(a.out, strings.TrimRight(line, " "))
}

// nearby shortens the paths in text that are in the working or the home folder.
func nearby(text string) string {
	const separator = string(filepath.Separator)
	home, _ := os.UserHomeDir()
	dir, _ := os.Getwd()
	text = " " + text
	for _, folder := range [][2]string{{dir, "."}, {home, "~"}} {
		if len(folder[0]) > len(`C:\`) && (folder[1] == "~" || !strings.HasPrefix(home+separator, dir+separator)) {
			text = strings.ReplaceAll(text, " "+folder[0]+separator, " "+folder[1]+separator)
		}
	}
	return text[1:]
}

// oneLine runs the lines of a text together.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
