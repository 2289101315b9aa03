package change

import (
	"errors"
	"fmt"
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
)

// maxEditWork bounds the number of edits times the size of the text.
const maxEditWork = 1 << 30

// ofEdits applies a list of {oldText, newText} as the reference filesystem
// server does: in order, with every CRLF made LF. Where oldText is not there
// exactly once, servers guess, each in its own way, so no diff is given.
func ofEdits(before, list wire.Value) (*Change, error) {
	old, isText := wire.Unquote(before)
	edits, err := wire.ParseArray(list)
	switch {
	case before == nil:
		return nil, errors.New("the file to edit does not exist")
	case !isText || err != nil:
		return nil, errors.New("the preview is not text, or the edits are not a list")
	case int64(len(edits))*int64(len(old)+len(list)) > maxEditWork:
		return nil, fmt.Errorf("%s are too many to apply to a text of this size", phrase.Count(len(edits), "edit"))
	}
	text := withLF(old)
	for i, raw := range edits {
		edit, _ := wire.ParseObject(raw)
		from, hasFrom := wire.Unquote(edit.Get("oldText"))
		to, hasTo := wire.Unquote(edit.Get("newText"))
		if !hasFrom || !hasTo || len(edit) != 2 {
			return nil, fmt.Errorf("edit %d is not just an oldText and a newText", i+1)
		}
		from = withLF(from)
		at := strings.Index(text, from)
		if at < 0 {
			return nil, fmt.Errorf("the oldText of edit %d is not in the file exactly as written; the server may refuse it, or match it loosely", i+1)
		}
		if at < len(text) && strings.Contains(text[at+1:], from) {
			return nil, fmt.Errorf("the oldText of edit %d is in the file more than once", i+1)
		}
		text = text[:at] + withLF(to) + text[at+len(from):]
	}
	return ofText(old, text)
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }
