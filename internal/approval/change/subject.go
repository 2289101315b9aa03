package change

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
)

// ofSubject shows what a write to a site is about, the text that it would publish, and the diff that it concerns.
func ofSubject(p preview.Preview, arguments wire.Object) (*Change, []string, error) {
	var subject preview.Subject
	if json.Unmarshal(p.Raw, &subject) != nil {
		return nil, nil, errDamaged
	}
	g := gitChange{&Change{Kind: KindFiles, Summary: "Acts on this, as it now stands"}, map[string]int{}}
	for _, fact := range subject.Facts {
		g.field(fact.Name, fact.Value)
	}
	g.commits("brings", subject.Commits, "", true)
	for _, text := range subject.Texts {
		lines, err := ofText("", strings.TrimSuffix(text.Value, "\n")+"\n")
		if err != nil {
			return nil, nil, err
		}
		g.Files = append(g.Files, File{visible(text.Name), phrase.Count(lines.Added, "line"), lines.Hunks})
		g.Summary = "Publishes this text"
	}
	for _, diff := range subject.Diffs {
		g.Files = append(g.Files, File{visible(diff.Path), visible(diff.Summary), g.hunks(diff.Patch)})
		g.Summary = fmt.Sprintf("%s: %s added, %d removed",
			phrase.Count(len(subject.Diffs), "file"), phrase.Count(g.Added, "line"), g.Removed)
	}
	for _, note := range subject.Notes {
		g.note("%s", note)
	}
	input, err := wire.ParseObject(arguments.Get("input"))
	if err != nil {
		return g.Change, subject.Covers, nil
	}
	for _, member := range input.Without(subject.CoversInput...) {
		for _, f := range leaves(join("input", member.Name), member.Value) {
			g.Arguments = append(g.Arguments, Argument{f.Path, f.After})
		}
	}
	return g.Change, append(subject.Covers, "input"), nil
}

// hunks reads the hunks of a unified diff, and counts their lines in c.
func (c *Change) hunks(patch string) (hunks []Hunk) {
	var before, after int
	for text := range strings.Lines(patch) {
		if strings.HasPrefix(text, "@@") {
			was, is, _ := strings.Cut(text, "+")
			fmt.Sscanf(was, "@@ -%d", &before)
			fmt.Sscanf(is, "%d", &after)
			hunks = append(hunks, Hunk{})
			continue
		}
		if hunks == nil {
			continue
		}
		lines := &hunks[len(hunks)-1].Lines
		line := Line{Kind: Context, Old: before, New: after, Text: visible(strings.TrimSuffix(text[1:], "\n"))}
		switch text[0] {
		case '+':
			line.Kind, line.Old = Added, 0
			after, c.Added = after+1, c.Added+1
		case '-':
			line.Kind, line.New = Removed, 0
			before, c.Removed = before+1, c.Removed+1
		case '\\':
			if len(*lines) > 0 {
				(*lines)[len(*lines)-1].Note = "no newline at the end"
			}
			continue
		default:
			before, after = before+1, after+1
		}
		*lines = append(*lines, line)
	}
	return hunks
}
