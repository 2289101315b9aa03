package check

import (
	"slices"

	"github.com/writehold/writehold/internal/call"
)

// These checks are about a call that undoes another.

// beyondRules holds an undo that does more than its tool's rules were written for.
func beyondRules(k *Case) *finding {
	if !k.UndoAsks && !(k.held() && slices.Contains(k.Earlier.By, call.ByUndo)) {
		return nil
	}
	return askInPerson(call.ByUndo, "This undo needs a person's approval, whatever the rules allow.")
}

func unchangedSince(k *Case) *finding {
	if k.ChangedSince == "" {
		return nil
	}
	return refuse(call.CodeStalePreview, "what it would undo is no longer as call "+k.Call.Undoes+" left it")
}

// notUndone lets a call be undone at most once.
func notUndone(k *Case, _ Result, h History) (f *finding, err error) {
	if k.Call.Undoes == "" {
		return nil, nil
	}
	undos, err := h.UndosOf(k.Call.Undoes)
	for _, other := range undos {
		if other.Spends() {
			return refuse(call.CodeDuplicate, "call "+other.ID+" has undone the same call, or may have"), err
		}
		if other.State == call.Failed {
			f = askInPerson(call.ByUndo, "Call "+other.ID+" failed to undo it, and may have changed something.")
		}
	}
	return f, err
}
