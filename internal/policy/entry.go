package policy

import "github.com/writehold/writehold/internal/config"

// expression returns nil for no text. Many tools may share one through a glob.
func (p *Policy) expression(text string, use use) *expression {
	if text == "" {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	key := expressionKey{text, use}
	if p.expressions[key] == nil {
		p.expressions[key] = &expression{expressionKey: key}
	}
	return p.expressions[key]
}

// A placed is an expression, and the keys that lead to it within its rule, limit or tool's entry.
type placed struct {
	*expression
	keys []string
}

// placedExpressions are all that are written in one of those, for checking the file.
type placedExpressions []placed

func (all *placedExpressions) add(p *Policy, text string, use use, keys ...string) *expression {
	e := p.expression(text, use)
	if e != nil {
		*all = append(*all, placed{e, keys})
	}
	return e
}

// entryExpressions are those of a tool's entry. Any may be nil.
type entryExpressions struct {
	readWhen, counterparty, probeWhen                   *expression
	creates, where, missing, take, before, after, edits *expression // of its preview
	oncePer                                             []*expression
	previewArgs, probeArgs                              map[string]*expression
	placed                                              placedExpressions
	readingExpressions
	undoExpressions
}

func (p *Policy) entryExpressions(tool config.Tool) (e entryExpressions) {
	arguments := func(texts map[string]string, use use, key string) map[string]*expression {
		byName := map[string]*expression{}
		for name, text := range texts {
			byName[name] = e.placed.add(p, text, use, key, "args", name)
		}
		return byName
	}
	e.readWhen = e.placed.add(p, tool.ReadWhen, readCondition, "read_when")
	e.readingExpressions = p.readingExpressions(tool.Reading, &e.placed)
	e.counterparty = e.placed.add(p, tool.Counterparty, keyPart, "counterparty")
	for _, text := range tool.OncePer {
		e.oncePer = append(e.oncePer, e.placed.add(p, text, keyPart, "once_per"))
	}
	if probe := tool.Reconcile; probe != nil {
		e.probeWhen = e.placed.add(p, probe.When, probeCondition, "reconcile", "when")
		e.probeArgs = arguments(probe.Args, probeArgument, "reconcile")
	}
	if undo := tool.Undo; undo != nil {
		e.undoWhen = e.placed.add(p, undo.When, undoCondition, "undo", "when")
		e.undoCheck = e.placed.add(p, undo.Check, undoCheck, "undo", "check")
		e.undoArgs = arguments(undo.Args, undoArgument, "undo")
	}
	if preview := tool.Preview; preview != nil {
		e.creates = e.placed.add(p, preview.Creates, readCondition, "preview", "creates")
		e.where = e.placed.add(p, preview.Pick.Where, pickCondition, "preview", "pick", "where")
		e.missing = e.placed.add(p, preview.Missing, missingCondition, "preview", "missing")
		e.take = e.placed.add(p, preview.Take, takenPart, "preview", "take")
		e.before = e.placed.add(p, preview.Before, diffSide, "preview", "before")
		e.after = e.placed.add(p, preview.After, diffSide, "preview", "after")
		e.edits = e.placed.add(p, preview.Edits, diffSide, "preview", "edits")
		e.previewArgs = arguments(preview.Args, previewArgument, "preview")
	}
	return e
}
