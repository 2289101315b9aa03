package local

import (
	"cmp"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/patch"
	"github.com/writehold/writehold/internal/policy/reading"
)

// Leaves returns the texts that a call says it will leave, given what its files hold now.
// Its paths are as a reading.File has them. A call that only moves or removes files leaves none.
func Leaves(tool *policy.Tool, facts policy.Facts, now func(path string) string) (map[string]string, error) {
	text := tool.Text(facts)
	if text.Patch != nil {
		return leftByPatch(text.Patch, text.Place, now)
	}
	if !tool.SaysWhatItLeaves() {
		return nil, nil
	}
	write, err := tool.FileWrite(facts.Args)
	if err != nil {
		return nil, err
	}
	if write.Edits == nil {
		after, err := textOf(write)
		return map[string]string{text.Place.Path(write.Path): after}, err
	}
	replacements, err := replacementsOf(write)
	if err != nil {
		return nil, err
	}
	left := map[string]string{}
	paths, byPath := groupByPath(text.Place, replacements)
	for _, path := range paths {
		left[path], err = replace(now(path), byPath[path])
		if err != nil { // the reference filesystem server first makes every line end in LF
			left[path], err = replaceAll(withLF(now(path)), byPath[path], withLF)
		}
		if err != nil {
			return nil, err
		}
	}
	return left, nil
}

func leftByPatch(p *patch.Patch, place reading.Place, now func(string) string) (map[string]string, error) {
	left := map[string]string{}
	for _, edit := range p.Edits {
		path := place.Path(edit.Path)
		text, changed := left[path]
		if !changed {
			text = now(path)
		}
		var err error
		switch {
		case edit.Binary:
			err = errBinaryPatch
		case edit.Action == patch.Adds:
			text = added(edit)
		case edit.Action != patch.Deletes:
			text, err = applyInLF(text, asCodexDoes(edit))
		}
		if err != nil {
			return nil, err
		}
		if edit.Action == patch.Deletes || edit.Action == patch.Moves {
			delete(left, path)
		}
		if edit.Action != patch.Deletes {
			left[place.Path(cmp.Or(edit.To, edit.Path))] = text
		}
	}
	return left, nil
}

// asCodexDoes puts lines that have no context at the end. A preview must not guess so,
// but here a wrong guess shows once the call has run.
func asCodexDoes(edit patch.Edit) func(string) (string, error) {
	var placed, loose patch.Edit
	for _, hunk := range edit.Hunks {
		if before, _ := hunk.Sides(); before == "" && hunk.Start == 0 {
			loose.Hunks = append(loose.Hunks, hunk)
		} else {
			placed.Hunks = append(placed.Hunks, hunk)
		}
	}
	return func(text string) (string, error) {
		text, err := placed.Apply(text)
		if loose.Hunks != nil && text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		return text + added(loose), err
	}
}

// added returns the text of a file that a patch adds.
func added(edit patch.Edit) string {
	var text strings.Builder
	for _, hunk := range edit.Hunks {
		_, after := hunk.Sides()
		text.WriteString(after)
	}
	return text.String()
}

var (
	errNoPath      = errors.New("the tool's files do not name exactly one file in this call")
	errBinaryPatch = errors.New("the patch is binary")
)

// textOf is for a write that has no edits.
func textOf(write policy.FileWrite) (string, error) {
	text, isText := wire.Unquote(write.After)
	switch {
	case !isText:
		return "", errors.New("the policy's after is not text")
	case write.Path == "":
		return "", errNoPath
	}
	return text, nil
}

// replacementsOf gives each replacement its path.
func replacementsOf(write policy.FileWrite) (replacements []replacement, _ error) {
	if json.Unmarshal(write.Edits, &replacements, json.RejectUnknownMembers(true)) != nil || len(replacements) == 0 {
		return nil, errors.New("the policy's edits are not a list of {oldText, newText}")
	}
	for i, r := range replacements {
		replacements[i].Path = cmp.Or(r.Path, write.Path)
		if replacements[i].Path == "" {
			return nil, errNoPath
		}
	}
	return replacements, nil
}

func groupByPath(place reading.Place, replacements []replacement) (paths []string, byPath map[string][]replacement) {
	byPath = map[string][]replacement{}
	for _, r := range replacements {
		path := place.Path(r.Path)
		if byPath[path] == nil {
			paths = append(paths, path)
		}
		byPath[path] = append(byPath[path], r)
	}
	return paths, byPath
}
