package files

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/patch"
)

// Preview shows what Restore would do. It looks at no file, so it stays the same while newer changes to the
// same files are taken back. Covers names the undone call's arguments, which its diff takes the place of.
func (c *Change) Preview(covers []string) preview.Preview {
	all, moved := preview.Files{Covers: covers}, c.moved()
	for _, s := range c.Steps {
		if !moved[s.Path] {
			all.Files = append(all.Files, c.show(s))
		}
	}
	return preview.Builtin(policy.BuiltinPreview{Kind: preview.KindFiles, Summary: summary(all.Files)}, all)
}

func (c *Change) show(s step) preview.File {
	short := func(path string) string { return c.Place.Short(filepath.ToSlash(path)) }
	file := preview.File{
		Path: short(s.Path), Action: string(patch.Updates), Version: s.After.Digest,
		Folder: s.Before.Folder || s.After.Folder,
	}
	switch {
	case s.MovedTo != "":
		from := short(s.MovedTo)
		return preview.File{Path: from, Action: string(patch.Moves), To: file.Path, Version: s.Before.Digest}
	case !s.Before.exists():
		file.Action = string(patch.Deletes)
	case !s.After.exists():
		file.Action, file.Version = string(patch.Adds), preview.Missing
	}
	if s.Before.isFile() && s.Before.Mode != s.After.Mode {
		file.Mode = fmt.Sprintf("%03o", s.Before.Mode.Perm())
	}
	isText := func(b []byte) bool { return utf8.Valid(b) && bytes.IndexByte(b, 0) < 0 }
	switch {
	case file.Folder:
	case !isText(s.is) || !isText(s.Was):
		file.Why = "it is a binary file, or not UTF-8"
	case bytes.Count(s.is, []byte("\n"))+bytes.Count(s.Was, []byte("\n")) > change.MaxLines:
		file.Why = fmt.Sprintf("the change spans more than the limit of %d lines", change.MaxLines)
	default:
		file.Parts = []preview.Part{{Line: s.skipped + 1, Before: string(s.is), After: string(s.Was)}}
	}
	return file
}

// summary leaves out folders, unless there is nothing else.
func summary(files []preview.File) string {
	verbs := map[patch.Action]string{
		patch.Updates: "restores", patch.Adds: "restores", patch.Deletes: "removes", patch.Moves: "moves",
	}
	var parts []string
	for _, folders := range []bool{false, true} {
		names := map[string][]string{}
		for _, file := range files {
			if verb := verbs[patch.Action(file.Action)]; file.Folder == folders {
				names[verb] = append(names[verb], strings.TrimSuffix(file.Path+" back to "+file.To, " back to "))
			}
		}
		for _, verb := range []string{"restores", "moves", "removes"} {
			if names[verb] != nil {
				parts = append(parts, verb+" "+phrase.List(names[verb], 3, "others"))
			}
		}
		if parts != nil {
			break
		}
	}
	return phrase.List(parts, len(parts), "")
}
