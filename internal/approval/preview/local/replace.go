package local

import (
	"errors"
	"fmt"
	"strings"
)

// maxWork bounds the number of replacements times the size of the text.
const maxWork = 1 << 30

// replace makes replacements as hosts do where the old text is there exactly. Elsewhere each guesses in its own way.
func replace(text string, replacements []replacement) (string, error) {
	normal := func(text string) string { return text }
	if uniformCRLF(text) {
		normal = withLF
	}
	return applyInLF(text, func(text string) (string, error) { return replaceAll(text, replacements, normal) })
}

func replaceAll(text string, replacements []replacement, normal func(string) string) (string, error) {
	var work int64
	for i, r := range replacements {
		from, to := normal(r.OldText), normal(r.NewText)
		count := strings.Count(text, from)
		work += int64(len(text))
		switch {
		case work > maxWork:
			return "", errors.New("there are too many edits to make in a file of this size")
		case from == "" && text != "":
			return "", fmt.Errorf("edit %d has no old text, and the file is not empty", i+1)
		case count == 0:
			return "", fmt.Errorf("the old text of edit %d is not in it exactly as written", i+1)
		case count > 1 && !r.All:
			return "", fmt.Errorf("the old text of edit %d is in it %d times", i+1, count)
		case int64(len(text))+int64(count)*int64(len(to)-len(from)) > MaxFiles:
			return "", fmt.Errorf("it would grow past the limit of %d MiB", MaxFiles>>20)
		}
		if r.TakesNewline && to == "" && !strings.HasSuffix(from, "\n") && strings.Contains(text, from+"\n") {
			from += "\n"
		}
		text = strings.ReplaceAll(text, from, to)
	}
	return text, nil
}

// applyInLF edits a text as hosts do, which keep its byte order mark and its CRLF endings out of the model's way.
func applyInLF(text string, apply func(string) (string, error)) (string, error) {
	body := strings.TrimPrefix(text, "\ufeff")
	mark := text[:len(text)-len(body)]
	if !uniformCRLF(body) {
		after, err := apply(body)
		return mark + after, err
	}
	after, err := apply(withLF(body))
	return mark + strings.ReplaceAll(after, "\n", "\r\n"), err
}

func uniformCRLF(text string) bool {
	lines := strings.Count(text, "\n")
	return lines > 0 && lines == strings.Count(text, "\r\n")
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }
