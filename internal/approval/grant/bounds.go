package grant

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
)

// Bounds say which arguments a grant covers. They are closed: a call with an
// argument that they do not mention is not covered, since no signer was told of it.
type Bounds struct {
	Within string                `json:"within,omitzero"`  // a folder, without links
	Paths  []string              `json:"paths,omitempty"`  // the fields that must be inside it
	Needed []string              `json:"needed,omitempty"` // those of Paths that must be given, or the server would choose
	Max    map[string]string     `json:"max,omitempty"`    // field -> the most that it may be in one call
	Same   map[string]wire.Value `json:"same,omitempty"`   // argument -> its one value
	Sites  map[string]string     `json:"sites,omitempty"`  // field -> where it must lead, as siteAt says it
	Free   []string              `json:"unbounded"`        // arguments that may hold anything that the above leave open
}

// digested returns the bounds with their names, and a digest in place of each
// value. A folder or a maximum gives away the call that it was proposed from.
func (b Bounds) digested(digest func(value []byte) string) Bounds {
	if b.Within != "" {
		b.Within = digest([]byte(b.Within))
	}
	b.Max, b.Same, b.Sites = maps.Clone(b.Max), maps.Clone(b.Same), maps.Clone(b.Sites)
	for field, site := range b.Sites {
		b.Sites[field] = digest([]byte(site))
	}
	for field, most := range b.Max {
		b.Max[field] = digest([]byte(most))
	}
	for name, value := range b.Same {
		b.Same[name] = wire.String(digest(value))
	}
	return b
}

// cover reports whether a call is within the bounds.
func (b Bounds) cover(facts policy.Facts) bool {
	for name := range facts.Args {
		if !b.mentions(name) {
			return false
		}
	}
	for name, text := range b.Same {
		given, present := facts.Args[name]
		fixed, err := wire.Decode(text)
		if err != nil || !present || !bytes.Equal(wire.AppendCanonical(nil, given), wire.AppendCanonical(nil, fixed)) {
			return false
		}
	}
	for field, text := range b.Max {
		// Below zero, an amount of any size would be under the maximum.
		amount, most := amountAt(facts, field), call.ParseDecimal(text)
		if amount == nil || most == nil || amount.Sign() < 0 || amount.Cmp(most) > 0 {
			return false
		}
	}
	for field, site := range b.Sites {
		if siteAt(facts, field) != site {
			return false
		}
	}
	return b.Within == "" || b.strayPath(facts) == ""
}

func (b Bounds) mentions(argument string) bool {
	_, fixed := b.Same[argument]
	_, capped := b.Max[argument]
	_, sited := b.Sites[argument]
	return fixed || capped || sited || slices.Contains(b.Paths, argument) || slices.Contains(b.Free, argument)
}

// strayPath returns a field that keeps the arguments from being within the folder, or "".
// Whatever is named like a path counts, even if no signer saw it.
func (b Bounds) strayPath(facts policy.Facts) (stray string) {
	// The folder itself may since have become a link to somewhere else.
	moved := fspath.Real(b.Within) != b.Within
	given := map[string]bool{}
	eachLeaf(facts.Args, "", func(field string, value any) {
		path, isText := value.(string)
		if _, fixed := b.Same[argumentOf(field)]; fixed || value == nil {
			return
		}
		if slices.Contains(b.Paths, field) || slices.Contains(b.Paths, argumentOf(field)) || isText && namesPath(field) {
			given[field] = true
			if stray == "" && (moved || !isText || !facts.Inside(path, b.Within) || hiddenIn(b.Within, path)) {
				stray = field
			}
		}
	})
	for _, field := range b.Needed {
		if !given[field] {
			return field
		}
	}
	return stray
}

// hiddenIn reports whether a path inside folder leads through a name that begins
// with a dot. Git hooks, CI workflows and hosts' settings are kept under such
// names, and writing one runs code that the signer never meant to allow.
func hiddenIn(folder, path string) bool {
	reached, _ := fspath.Elsewhere(path)
	return slices.ContainsFunc([]string{path, reached}, func(path string) bool {
		below, err := filepath.Rel(folder, path)
		return err == nil && slices.ContainsFunc(strings.Split(below, string(filepath.Separator)), func(name string) bool {
			return strings.HasPrefix(name, ".") && name != "." && name != ".."
		})
	})
}

// eachLeaf visits every scalar. The items of a list have the list's own field.
func eachLeaf(value any, field string, visit func(field string, value any)) {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			eachLeaf(member, strings.TrimPrefix(field+"."+name, "."), visit)
		}
	case []any:
		for _, item := range value {
			eachLeaf(item, field, visit)
		}
	default:
		visit(field, value)
	}
}

func argumentOf(field string) string {
	argument, _, _ := strings.Cut(field, ".")
	return argument
}

// amountAt returns the number at a field such as amount, payment.total or preview.total, or nil.
func amountAt(facts policy.Facts, field string) *big.Rat {
	switch value := valueAt(facts, field).(type) {
	case json.Number: // wire.Decode has bounded its length and exponent
		exact, _ := new(big.Rat).SetString(string(value))
		return exact
	case string:
		return call.ParseDecimal(value)
	}
	return nil
}

// Brief says the bounds in one line, which may quote arguments.
func (b Bounds) Brief() string { return cmp.Or(strings.Join(b.each(), "; "), "any arguments") }

func (b Bounds) each() (lines []string) {
	if b.Within != "" {
		lines = append(lines, fmt.Sprintf("%s inside %s", strings.Join(b.Paths, " and "), b.Within))
	}
	for _, field := range slices.Sorted(maps.Keys(b.Sites)) {
		lines = append(lines, describeSite(field, b.Sites[field]))
	}
	for _, field := range slices.Sorted(maps.Keys(b.Max)) {
		lines = append(lines, fmt.Sprintf("%s from 0 to %s in each call", field, b.Max[field]))
	}
	for _, name := range slices.Sorted(maps.Keys(b.Same)) {
		lines = append(lines, fmt.Sprintf("%s is %s", name, b.Same[name]))
	}
	return lines
}

// unbounded says in words what the agent may still choose freely. Fixing a
// draft's id does not fix the draft, so a preview that calls act on is among it.
func (b Bounds) unbounded(onPreview bool) string {
	fields := slices.Concat(b.Paths, slices.Collect(maps.Keys(b.Max)), slices.Collect(maps.Keys(b.Sites)))
	names := slices.Clone(b.Free)
	for i, name := range names {
		if slices.ContainsFunc(fields, func(field string) bool { return argumentOf(field) == name }) {
			names[i] = "the rest of " + name
		}
	}
	switch capped := slices.ContainsFunc(fields, func(field string) bool { return argumentOf(field) == "preview" }); {
	case onPreview && capped:
		names = append(names, "the rest of what the preview shows")
	case onPreview:
		names = append(names, "what the preview shows")
	case len(names) == 0:
		return "nothing"
	}
	return strings.Join(names, ", ") + " (the agent may put anything there)"
}
