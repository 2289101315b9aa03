package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/escape"
)

// A Problem is one thing that is wrong in a file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"` // 0 is the file as a whole
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// String gives one line that is safe to print.
func (p Problem) String() string {
	text := p.File
	if p.Line > 0 {
		text += fmt.Sprintf(":%d", p.Line)
	}
	text += ": " + p.Message
	if p.Fix != "" {
		text += "; " + p.Fix
	}
	return escape.Line(text)
}

// Problems is the error for a file that cannot be used.
type Problems []Problem

func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

// Sorted returns the problems by line, each once.
func (p Problems) Sorted() Problems {
	return slices.Compact(slices.SortedFunc(slices.Values(p), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	}))
}

// Suggest returns the candidate that word is most likely a slip for, or "" if
// none is near.
func Suggest(word string, candidates []string) string {
	letters := []rune(strings.ToLower(word))
	best, least := "", min(max(len(letters)/3, 1), 4)+1
	for _, candidate := range candidates {
		other := []rune(strings.ToLower(candidate))
		if max(len(other)-len(letters), len(letters)-len(other)) > least {
			continue
		}
		if d := distance(letters, other); d < least || d == least && candidate < best {
			best, least = candidate, d
		}
	}
	return best
}

// DidYouMean words Suggest's answer as a fix, or returns otherwise.
func DidYouMean(word string, candidates []string, otherwise string) string {
	if near := Suggest(word, candidates); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return otherwise
}

// distance counts the insertions, deletions, changes and swaps from a to b.
func distance(a, b []rune) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, last, row = last, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = min(last[j], row[j-1], last[j-1]) + 1
			if a[i-1] == b[j-1] {
				row[j] = last[j-1]
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
