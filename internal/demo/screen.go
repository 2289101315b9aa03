package demo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/writehold/writehold/internal/demo/ledger"
)

// A style is an SGR parameter.
type style int

const (
	bold   style = 1
	faint  style = 2
	red    style = 31
	green  style = 32
	yellow style = 33
)

// A screen lays out the demo's text and reads its answers.
type screen struct {
	out      io.Writer
	keyboard <-chan string // nil when nobody is there
	color    bool
	steps    int
	err      error // the first thing that went wrong; nothing more is said or done after it
}

func (s *screen) styled(st style, text string) string {
	if !s.color {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", st, text)
}

func (s *screen) say(format string, args ...any) {
	if s.err == nil {
		fmt.Fprintf(s.out, format+"\n", args...)
	}
}

func (s *screen) step(title string) {
	s.steps++
	s.say("\n%s", s.styled(bold, fmt.Sprintf("%d. %s", s.steps, title)))
}

// line says who did what, in two columns.
func (s *screen) line(st style, label, format string, args ...any) {
	s.say("   %s %s", s.styled(st, fmt.Sprintf("%-9s", label)), fmt.Sprintf(format, args...))
}

// quote sets off what a writehold command printed.
func (s *screen) quote(text string) {
	for line := range strings.Lines(text) {
		for _, part := range wrap(strings.TrimRight(line, "\n"), quoteWidth) {
			s.say("%s", strings.TrimRight("   "+s.styled(faint, "│")+" "+part, " "))
		}
	}
}

// quoteWidth is what a quote's margin leaves of 80 columns.
const quoteWidth = 75

// wrap breaks a line between words, and goes on under its last column.
func wrap(line string, width int) (parts []string) {
	indent := 0
	if gap := strings.LastIndex(line, "  "); gap >= 0 && gap < width/2 {
		indent = gap + len("  ")
	}
	part, empty := line[:indent], true
	for word := range strings.SplitSeq(line[indent:], " ") {
		switch {
		case empty:
			part, empty = part+word, false
		case len(part)+len(" ")+len(word) > width:
			parts, part = append(parts, part), strings.Repeat(" ", indent)+word
		default:
			part += " " + word
		}
	}
	return append(parts, part)
}

// typedLines reads ahead, so that a question which is dropped swallows no later answer.
func typedLines(keyboard io.Reader) <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for typed := bufio.NewScanner(keyboard); typed.Scan(); {
			lines <- typed.Text()
		}
	}()
	return lines
}

var errAnswered = errors.New("it was answered elsewhere")

// confirm takes only a yes for a yes. It stops asking when answered closes.
func (s *screen) confirm(ctx context.Context, question string, answered <-chan struct{}) (bool, error) {
	for {
		fmt.Fprintf(s.out, "   %s ", s.styled(bold, question+" [y/N]"))
		select {
		case <-ctx.Done():
			s.say("")
			return false, ctx.Err()
		case <-answered:
			s.say("")
			return false, errAnswered
		case answer, typed := <-s.keyboard:
			if !typed {
				s.say("")
			}
			switch strings.ToLower(strings.TrimSpace(answer)) {
			case "y", "yes":
				return true, nil
			case "", "n", "no":
				return false, nil
			}
		}
	}
}

// euros writes an amount for people, such as €7,200.00.
func euros(m ledger.Money) string {
	if m < 0 {
		return "-" + euros(-m)
	}
	return fmt.Sprintf("€%s.%02d", humanize.Comma(int64(m/100)), int64(m%100))
}
