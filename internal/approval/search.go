package approval

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A Search is the words that have yet to be found, in lower case. An empty one has found all.
type Search []string

// maxWords bounds the work for each text.
const maxWords = 32

// NewSearch looks for every word of text, in any order and letter case.
func NewSearch(text string) Search {
	words := slices.Compact(slices.Sorted(strings.FieldsSeq(strings.ToLower(text))))
	if len(words) > maxWords { // the rest count as one, which finds nothing rather than too much
		words = append(words[:maxWords], strings.Join(words[maxWords:], " "))
	}
	return words
}

// Find returns the row of a stored call, and whether it has every word: on the record, or in its summary,
// arguments or preview while those are kept. The call must be one that the reader may see.
// Without a snapshot it looks only at the record.
func (s Service) Find(snapshot *authority.Snapshot, c *call.Call, search Search) (row Summary, found bool) {
	search = search.NotOnRecord(c)
	if snapshot == nil {
		return Summarize(c), len(search) == 0
	}
	k, err := Load(s.Store.Reader, snapshot, c)
	if err != nil {
		return Summarize(c), len(search) == 0 // opening the call says why
	}
	row = k.Row()
	return row, len(search.NotInRow(row).notInValue(k.Facts.Args).notInValue(k.Preview.Value)) == 0
}

// NotInRow returns the words that are not in a row's summary and risks.
func (s Search) NotInRow(row Summary) Search {
	for _, risk := range row.Risks {
		s = s.NotIn(risk.Text)
	}
	return s.NotIn(row.Does)
}

// NotOnRecord returns the words that are not in what the record says of c.
func (s Search) NotOnRecord(c *call.Call) Search {
	s = s.NotIn(c.ID, c.Server+"."+c.Name(), c.Agent, c.For, c.RunID, c.Reason)
	s = s.NotIn(string(c.State), StateText(c), string(c.Code), string(c.Class), c.Grant)
	s = s.NotIn(c.Approvers...).NotIn(c.By...)
	if c.Risky {
		s = s.NotIn("risky")
	}
	for _, fields := range []wire.Value{c.Scope, c.Shown} {
		if len(s) > 0 && fields != nil {
			value, _ := wire.Decode(fields) // the gate wrote it
			s = s.notInValue(value)
		}
	}
	return s
}

// Verbatim returns the words that a record must itself hold to be found: those that
// cannot come from how StateText, Deeds or Credit put it.
func (s Search) Verbatim() Search {
	s = s.NotIn(waitingText, withAgentText, disprovedText, unjudgedText, creditWords)
	for _, words := range deedWords {
		s = s.NotIn(words[:]...)
	}
	return s
}

// NotIn returns the words that none of the texts has.
func (s Search) NotIn(texts ...string) Search {
	for i := 0; i < len(texts) && len(s) > 0; i++ {
		text := strings.ToLower(texts[i])
		has := func(word string) bool { return strings.Contains(text, word) }
		if slices.ContainsFunc(s, has) {
			s = slices.DeleteFunc(slices.Clone(s), has)
		}
	}
	return s
}

// notInValue looks at decoded JSON, so that it does not matter how a character was escaped.
func (s Search) notInValue(value any) Search {
	if len(s) == 0 {
		return s
	}
	switch value := value.(type) {
	case string:
		return s.NotIn(value)
	case json.Number:
		return s.NotIn(string(value))
	case bool:
		return s.NotIn(strconv.FormatBool(value))
	case []any:
		for _, item := range value {
			s = s.notInValue(item)
		}
	case map[string]any:
		for _, member := range value {
			s = s.notInValue(member)
		}
	}
	return s
}
