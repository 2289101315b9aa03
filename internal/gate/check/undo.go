package check

import "github.com/writehold/writehold/internal/call"

// These checks are about a call that undoes another.

// undoInDoubt holds an undo that may be the second.
func undoInDoubt(k *Case) *finding {
	if !k.UndoInDoubt {
		return nil
	}
	return askInPerson(call.ByUndo, "The store has lost records since the call, and may have forgotten an earlier undo.")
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
