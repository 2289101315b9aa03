package gate

import (
	"errors"
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/store"
)

func (a *attempt) runLabels() ([]call.Label, bool) {
	if f := &a.found; !f.readLabels {
		f.readLabels = true
		a.Call.Labels, f.labelsErr = labelsOf(a.gate.Store.Reader, a.Call.Origin)
	}
	return a.Call.Labels.Names(), a.found.labelsErr == nil
}

func labelsOf(r store.Reader, from call.Origin) (call.Labels, error) {
	if from.RunID == "" {
		return nil, errors.New("the store could not say which run this is")
	}
	return r.Labels(from.RunID)
}

// labelsFrom returns the labels that come with any answer to c. Tool is the policy for it.
func labelsFrom(tool *policy.Tool, c *call.Call, more ...call.Label) (labels call.Labels) {
	if c.Own() {
		return nil // no agent sees the answer
	}
	for _, name := range slices.Concat(tool.LabelsOf(c), more) {
		labels = append(labels, call.RunLabel{Label: name, Call: c.ID, Tool: c.Server + "." + c.Tool})
	}
	return labels
}

// labels is labelsFrom for a call whose arguments are at hand.
func (a *attempt) labels(c *call.Call) call.Labels {
	if a.request.Unseen {
		return nil
	}
	return labelsFrom(a.Tool, c, a.Tool.LabelsOfRequest(a.known.Facts)...)
}

// label returns when a run's new labels are on disk. It asks the store
// each time, since a person may have cleared them.
func (g *Gate) label(run *call.Origin, labels call.Labels) *call.Refusal {
	if labels == nil {
		return nil
	}
	carried, err := labelsOf(g.Store.Reader, *run)
	if err == nil && labels.Without(carried) != nil {
		err = g.Store.Update(func(tx *store.Tx) error { return tx.Label(*run, labels) })
	}
	if err != nil {
		return StoreFailure(err)
	}
	return nil
}
