package policy

import (
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/escape"
)

const (
	// maxKeyPart is the most bytes in one part of a key, or in a counterparty.
	maxKeyPart = 4096
	// maxCounterparties is how many one call may name.
	maxCounterparties = 1000
)

// spell writes a string, number or boolean as text, a number in its shortest form.
func spell(value ref.Val) (text string, ok bool) {
	switch value := value.(type) {
	case types.String:
		text = string(value)
	case types.Bool:
		text = strconv.FormatBool(bool(value))
	case types.Int, types.Uint, types.Double, decimal:
		if r := exact(value); r != nil && digitsEnd(r) {
			text = call.Decimal(r)
		}
	}
	return text, text != "" && len(text) <= maxKeyPart
}

// fold drops the differences by which one key could pass for two.
func fold(text string) string {
	visible := strings.Map(func(r rune) rune {
		if escape.Hidden(r) {
			return -1
		}
		return r
	}, norm.NFKC.String(text))
	// Removing a character, or folding one, can bring a letter and its accent together.
	return norm.NFKC.String(cases.Fold().String(norm.NFKD.String(strings.TrimSpace(visible))))
}

// keyOf returns the same text for values that differ only in wording.
func keyOf(parts []*expression, vars *variables) (string, bool) {
	var key []byte
	for _, part := range parts {
		text, ok := spell(part.evaluate(vars))
		if !ok {
			return "", false
		}
		text = fold(text)
		if text == "" {
			return "", false
		}
		key = strconv.AppendQuote(key, text)
	}
	return string(key), true
}

// OnceKey returns a call's business key, which is a payload, under the name of
// the tool that owns it. It is empty if the call needs none, and not ok if it
// cannot be worked out.
func (t *Tool) OnceKey(facts Facts) (key string, ok bool) {
	if t.oncePer == nil {
		return "", true
	}
	if class, _ := t.ClassOf(facts); class == call.Read {
		return "", true
	}
	key, ok = keyOf(t.oncePer, &variables{facts, t})
	if !ok {
		return "", false
	}
	server, name := t.server, t.name
	if t.OnceWith != "" {
		server, name = t.file.Split(t.OnceWith)
	}
	return strconv.Quote(server) + strconv.Quote(name) + key, true
}

// Counterparties returns whom a call deals with, or nil if that is not known.
// They are not folded: having been seen loosens a verdict, so a look-alike is a stranger.
func (t *Tool) Counterparties(facts Facts) (names []string) {
	if t.counterparty == nil {
		return nil
	}
	value := t.counterparty.evaluate(&variables{facts, t})
	list, ok := value.(traits.Lister)
	if !ok {
		list = types.NewRefValList(adapter{}, []ref.Val{value})
	}
	if value == nil || list.Size().(types.Int) > maxCounterparties {
		return nil
	}
	for items := list.Iterator(); items.HasNext() == types.True; {
		name, ok := spell(items.Next())
		if !ok {
			return nil
		}
		names = append(names, name)
	}
	return names
}

// seen reports whether all of a call's counterparties have been seen.
func (v *variables) seen() (seen, known bool) {
	names := v.tool.Counterparties(v.facts)
	if names == nil || v.facts.Seen == nil {
		return false, false
	}
	for _, name := range names {
		if seen, known := v.facts.Seen(name); !seen || !known {
			return false, known
		}
	}
	return true, true
}
