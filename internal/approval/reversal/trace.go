package reversal

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A Trace is what previews showed of a call, value by value. With it the plan of a run tells the changes that the
// undos of later calls will take back from those that somebody else made. No undo is sent on its word.
type Trace struct {
	View string `json:"view"` // how Left was read; values of different views cannot be compared
	Left Values `json:"left,omitempty"`
	// Made is Left less what was there before. It is nil if that was not read in the same view.
	Made Values `json:"made,omitzero"`
}

// Values counts the plain values in a preview, by a digest of each with its field's name.
type Values map[uint64]int

// ValuesOf counts the values in a decoded preview.
func ValuesOf(decoded any) Values {
	values := Values{}
	wire.EachValue(decoded, func(field string, value any) {
		if value != nil {
			sum := sha256.Sum256(wire.AppendCanonical([]byte(field+"\x00"), value))
			values[binary.BigEndian.Uint64(sum[:])]++
		}
	})
	return values
}

// Less returns by how much each count differs from that in before.
func (v Values) Less(before Values) Values {
	difference := Values{}
	for _, side := range []Values{v, before} {
		for value := range side {
			if by := v[value] - before[value]; by != 0 {
				difference[value] = by
			}
		}
	}
	return difference
}

// Later is what the undos of a run's later calls will have done by an older one's turn. The zero value is none.
type Later struct {
	States map[string]string // by Thing

	views     map[string]string // by Thing: the View of all its traces, or "" if they have none in common
	takenBack map[valueChange]bool
}

type valueChange struct {
	thing string
	value uint64
	added bool
}

// Add notes one more undo, older than those before it.
func (l *Later) Add(r *Reversal) {
	if l.States == nil {
		l.States, l.views, l.takenBack = map[string]string{}, map[string]string{}, map[valueChange]bool{}
	}
	for _, t := range r.Touches {
		view, touched := l.views[t.Thing]
		l.States[t.Thing], l.views[t.Thing] = t.Before, ""
		if r.Trace.Made == nil || touched && view != r.Trace.View {
			continue
		}
		l.views[t.Thing] = r.Trace.View
		for value, by := range r.Trace.Made {
			l.takenBack[valueChange{t.Thing, value, by > 0}] = true
		}
	}
}

// MayChange reports whether a later undo may change what r's preview shows.
func (l *Later) MayChange(r *Reversal) bool {
	return slices.ContainsFunc(r.Touches, func(t Touch) bool {
		_, touched := l.views[t.Thing]
		return touched
	})
}

// Explains reports whether later calls made each difference between now and what r's original left.
// Known is false if the previews do not tell.
func (l *Later) Explains(r *Reversal, now preview.Preview) (explains, known bool) {
	unlike := func(t Touch) bool {
		view, touched := l.views[t.Thing]
		return touched && (view == "" || view != r.Trace.View)
	}
	if now.Failed() || slices.ContainsFunc(r.Touches, unlike) {
		return false, false
	}
	for value, by := range ValuesOf(now.Value).Less(r.Trace.Left) {
		takenBack := func(t Touch) bool { return l.takenBack[valueChange{t.Thing, value, by > 0}] }
		if !slices.ContainsFunc(r.Touches, takenBack) {
			return false, true
		}
	}
	return true, true
}
