package approval

import (
	"slices"

	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/store"
)

// StillShows reports whether a preview that has just been fetched leaves the call as its approvers see it.
// The very same preview does. So does that of a file which has changed elsewhere, if the call edits lines
// of it, its own diff is unchanged, and the policy makes no more of the new text than of the old.
func (k *Case) StillShows(r store.Reader, now preview.Preview) bool {
	if now.Digest(r.Key, k.Call.ID) == k.Call.PreviewDigest {
		return true
	}
	was := k.edits()
	// The external check has given its opinion on the old text only.
	if was == nil || k.Tool.KeysReadPreview() || k.Tool.Checked(k.Call) || !k.ruledAlike(now) {
		return false
	}
	is := change.EditsOf(k.Tool, k.Payload.Arguments(), now)
	return was.Match(is, nil) || is != nil && was.Match(is, k.editsSince(r))
}

func (k *Case) edits() change.Edits { return change.EditsOf(k.Tool, k.Payload.Arguments(), k.Preview) }

// ruledAlike reports whether each rule says the same of the call with another preview.
func (k *Case) ruledAlike(other preview.Preview) bool {
	was, is := k.Facts, k.Facts
	is.Preview, is.Memo = other.Value, new(policy.Memo)
	return slices.Equal(k.Tool.Decide(was).Rules, k.Tool.Decide(is).Rules)
}

// editsSince returns the previewed edits that have been sent since the call was held.
// One that cannot be read is left out, and so excuses no difference.
func (k *Case) editsSince(r store.Reader) (edits change.Edits) {
	sent, _ := r.SentSince(k.Call)
	for _, c := range sent {
		if c.PreviewDigest == "" {
			continue
		}
		other, err := Load(r, k.Snapshot, c)
		if err == nil {
			edits = append(edits, other.edits()...)
		}
	}
	return edits
}
