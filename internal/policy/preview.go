package policy

import (
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A BuiltinPreview says that writehold made a preview itself, and what it learned by it.
// It is zero for a preview that a server returned.
type BuiltinPreview struct {
	Kind    string         `json:"kind"`             // says how to show the preview
	Summary string         `json:"summary,omitzero"` // replaces the reading's
	Risks   []reading.Risk `json:"risks,omitempty"`  // each replaces the reading's risks of its kind, if there are any
}

// Sharpen puts what the preview found into a reading of the call's text.
func (b BuiltinPreview) Sharpen(r *reading.Reading) {
	if b.Summary != "" {
		r.Summary = b.Summary
	}
	r.Risks = slices.DeleteFunc(slices.Clone(r.Risks), func(risk reading.Risk) bool {
		return slices.ContainsFunc(b.Risks, func(sharper reading.Risk) bool { return sharper.Kind == risk.Kind })
	})
	for _, risk := range b.Risks {
		r.Add(risk.Kind, risk.Text)
	}
}

// NeedsPreview reports whether a call of this class is never allowed without its preview.
// That is so where the entry has one, unless the call's arguments make it a read.
func (t *Tool) NeedsPreview(class call.Class) bool {
	return t.Preview != nil && (class != call.Read || t.Class == call.Read)
}

// HasBuiltinPreviews reports whether writehold may preview some of the tool's calls by itself.
func (t *Tool) HasBuiltinPreviews() bool {
	return t.Preview == nil && t.file.Servers[t.server].MayPreview(t.Tool)
}

// KeysReadPreview reports whether anything but a rule reads the preview: a limit, or a key of the tool's entry.
func (t *Tool) KeysReadPreview() bool {
	expressions := append([]*expression{t.counterparty}, t.oncePer...)
	for _, l := range t.limits {
		expressions = slices.Concat(expressions, l.by, []*expression{l.when, l.sum})
	}
	var fields []field
	for _, e := range expressions {
		fields = append(fields, e.reads()...)
	}
	for _, name := range slices.Concat(t.Show, t.Scope) {
		fields = append(fields, shownField(name))
	}
	return slices.ContainsFunc(fields, func(f field) bool { return f[0] == "preview" })
}
