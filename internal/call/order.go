package call

import "cmp"

// ByOrderAsked compares two stored calls by when they were asked for. That may not be
// the order in which they were stored, since a call with a preview takes longer to judge.
func ByOrderAsked(a, b *Call) int {
	return cmp.Or(a.RequestedAt.Compare(b.RequestedAt), cmp.Compare(a.Seq, b.Seq))
}
