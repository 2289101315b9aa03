package policy

import (
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/policy/request"
)

// addSiteDefaults fills in what holds for every tool of a site, with or without an entry.
func (t *Tool) addSiteDefaults() {
	t.Remarks = append(slices.Clip(t.Remarks), request.Wire)
	if t.Scope == nil {
		t.Scope = []string{request.Host}
	}
	if t.site.IsInternet() && !slices.Contains(t.Returns, call.Untrusted) {
		t.Returns = append(slices.Clip(t.Returns), call.Untrusted)
	}
	// Programs fetch a page twice, and open a connection again, as a matter of course.
	looks := t.Class == "" && request.OnlyLooks(t.name) || t.Class == call.Read
	t.Repeatable = t.Repeatable || looks || t.name == request.Upgrade
}

// classOfRequest goes by the protocol, unless the tool's entry has a class. A write to a site is always external.
func (t *Tool) classOfRequest(facts Facts) (call.Class, call.Effects) {
	text := t.Text(facts)
	class, effects := classOfPart(text.Changes, false, false)
	switch {
	case isUnreadable(t.name): // no entry, such as "*", can vouch for it
	case t.Class != "":
		class, effects = t.classByEntry(facts.Args)
	case t.readWhen != nil && class != call.Read:
		if reads, _ := t.readWhen.holds(&variables{Facts{Args: facts.Args}, t}); reads {
			class, effects = classOfPart(false, false, false)
		}
	}
	if class != call.Read || t.site.IsInternet() || t.Effects.Has(call.External) {
		effects = effects.With(call.External)
	}
	if class != call.Read && (text.Destructive || t.Effects.Has(call.Destructive)) {
		effects = effects.With(call.Destructive)
	}
	return class, t.withConditional(class, effects, facts.Args)
}

// isUnreadable reports whether a site's tool stands for requests that could be any other.
// A rule allows those only by name, or `allow: shop.*` would be a way round `deny: shop.DELETE`.
func isUnreadable(tool string) bool {
	return tool == request.Unreadable || tool == request.GitHubUnreadable
}

// IsOfSite reports whether the tool's calls are requests to a site.
func (t *Tool) IsOfSite() bool { return t.site.IsSite() }

// WhyNoUndoOfRequest says why a request cannot be undone, as far as its arguments tell, or is empty if it can.
func (t *Tool) WhyNoUndoOfRequest(args map[string]any) string {
	return request.WhyNoUndo(t.site.Speaks, t.name, args)
}

// LabelsOfRequest returns those that a run gets from a site's answer because of what it asked for, such as a secret.
func (t *Tool) LabelsOfRequest(facts Facts) []call.Label {
	if t.site.IsSite() && t.Text(facts).Has(reading.ReadsCredentials) {
		return []call.Label{call.Private}
	}
	return nil
}
