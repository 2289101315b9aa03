package config

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/writehold/writehold/internal/call"
)

// An Undo is the call, to a tool of the same server, that takes a tool's call back.
type Undo struct {
	// Files stands in place of all the rest: the tool changes only the files that it names, which writehold puts back.
	Files bool `json:"files,omitzero"`

	Tool string            `json:"tool,omitempty"`
	Args map[string]string `json:"args,omitempty"` // CEL over args, result and preview
	// Restore names the arguments that set the preview's field of the same name.
	// Each that a call gives is passed to the undo, with the value that the field had.
	Restore []string `json:"restore,omitempty"`

	When     string `json:"when,omitempty"`   // CEL over args and preview: the call can be wholly undone
	Check    string `json:"check,omitempty"`  // CEL over those, result and left: it still can, just after it
	Reason   string `json:"reason,omitempty"` // why not, if either does not hold
	AnyOrder bool   `json:"any_order,omitzero"`
}

var undoShape = orShort(object(func(k *keys, u *Undo) {
	field(k, "files", "writehold itself puts back the files that a call names.", boolean, &u.Files)
	field(k, "tool", "The tool of the same server that undoes the call.", text, &u.Tool)
	field(k, "args", "The arguments for that tool. Each is an expression over the call's `args`, its `result`, and "+
		"its `preview` from before the call.", byName(text), &u.Args)
	field(k, "restore", "For a tool that sets fields, the arguments that replace the preview's field of the same "+
		"name. The undo passes each one's old value.", textSet, &u.Restore)
	field(k, "when", "An expression over `args` and `preview`. A call can be undone only if it is true.", text, &u.When)
	field(k, "check", "An expression that must be true just after the call. It also sees `result`, and the undo's "+
		"own preview as `left`.", text, &u.Check)
	field(k, "reason", "What people are told if `when` or `check` is false. It follows the word \"because\".",
		text, &u.Reason)
	field(k, "any_order", "A list in the undo's preview counts as unchanged if only its order differs.",
		boolean, &u.AnyOrder)
}), then(oneOf("files"), func(word string) bool { return word != "" }), func(u *Undo) *bool { return &u.Files })

func (c *checker) checkUndo(path []string, server Server, tool Tool) {
	undo := tool.Undo
	switch {
	case undo == nil || c.damaged:
		return
	case undo.Files:
		c.checkUndoOfFiles(path, tool)
		return
	case undo.Tool == "":
		c.fail(path, "this entry (undo) has no tool", "add tool:, or write undo: files")
		return
	}
	if other, _ := server.Tool(undo.Tool); other.Class == call.Read || IsGlob(undo.Tool) {
		c.fail(below(path, "tool"), fmt.Sprintf("%q is not one tool that writes, so it can take nothing back", undo.Tool),
			"name the tool that reverses this one")
	}
	if undo.Restore != nil && tool.Preview == nil {
		c.fail(below(path, "restore"), "restore takes the old values from the preview, and the tool has none",
			"add preview:, with a read that returns the fields")
	}
	for _, name := range names(undo.Args) {
		if slices.Contains(undo.Restore, name) {
			c.fail(below(path, "args", name), name+" is under both args and restore", "remove one of them")
		}
	}
}

func (c *checker) checkUndoOfFiles(path []string, tool Tool) {
	switch {
	case !reflect.DeepEqual(*tool.Undo, Undo{Files: true}):
		c.fail(path, "undo has files and other keys, which are for an undo by a tool", "write only undo: files")
	case tool.Shell != "":
		c.fail(path, "a shell command can change more than the files that it names", "remove undo")
	case !tool.NamesFiles():
		c.fail(path, "undo: files needs to know which files a call changes", "add a line such as files: [path]")
	}
}
