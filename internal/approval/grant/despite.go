package grant

import (
	"errors"
	"slices"

	"github.com/writehold/writehold/internal/call"
)

// answersFor returns the causes that a grant answers, given those that held its
// call. Untrusted input is among them only if the signers say so, within a bound.
func (r Request) answersFor(causes []string, b Bounds) ([]string, error) {
	switch misled := slices.Contains(causes, call.ByUntrusted); {
	case r.DespiteUntrusted && b.Within == "" && len(b.Same) == 0 && len(b.Max) == 0:
		return nil, errors.New("a grant holds despite untrusted input only if it has a bound; fix the destination with --same or --within")
	case misled && !r.DespiteUntrusted:
		return nil, errors.New("this call was held because its run has read untrusted content; to grant such calls, bound their destination and run `writehold grant ID --despite untrusted`")
	case r.DespiteUntrusted && !misled:
		return append(slices.Clip(causes), call.ByUntrusted), nil
	}
	return causes, nil
}

// asks returns the rules that the grant answers, or the default if it has none.
// Untrusted input brings no approvers of its own.
func (t Terms) asks() []string {
	asks := slices.DeleteFunc(slices.Clone(t.Answers), func(cause string) bool { return cause == call.ByUntrusted })
	if len(asks) == 0 {
		return []string{call.ByDefault}
	}
	return asks
}
