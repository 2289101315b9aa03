package trial

import (
	"cmp"
	"errors"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/policy"
)

// whyNoUndo returns why a made-up call could not be undone, or "" if it could. Said is what its author says of that.
func whyNoUndo(tool *policy.Tool, facts policy.Facts, said *bool) (string, error) {
	switch {
	case tool.SaysHowToUndo() && said != nil:
		return "", errors.New("this tool's undo says whether a call can be undone; remove undoable")
	case tool.SaysHowToUndo():
		return tool.WhyNoUndo(facts), nil
	case said != nil && *said:
		return "", nil
	case said != nil:
		return "the case says so", nil
	case tool.IsOfSite():
		return tool.WhyNoUndoOfRequest(facts.Args), nil
	}
	_, effects := tool.ClassOfText(facts)
	return tool.WhyNoRestore(effects), nil // its files are made up too, and are taken to be ordinary ones
}

// whyNoUndoOfStored is whyNoUndo for a stored call. What only its kind could tell is as it was then.
func whyNoUndoOfStored(tool *policy.Tool, facts policy.Facts, k *approval.Case) string {
	_, effects := tool.ClassOfText(facts)
	switch {
	case k.Call.Undoes != "":
		return "it is itself an undo"
	case tool.SaysHowToUndo():
		return tool.WhyNoUndo(facts)
	case !tool.IsOfSite() && tool.WhyNoRestore(effects) != "":
		return tool.WhyNoRestore(effects)
	case k.Call.Undoable:
		return ""
	}
	return cmp.Or(k.Payload.WhyNoUndo, policy.NoUndoFor(k.Call.Name()))
}
