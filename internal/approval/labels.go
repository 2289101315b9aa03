package approval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// FindLabelledRun returns the one whose id begins with prefix.
func FindLabelledRun(r store.Reader, prefix string) (*store.LabelledRun, error) {
	runs, err := r.LabelledRuns(time.Time{})
	prefix = strings.ToLower(strings.TrimSpace(prefix))
	runs = slices.DeleteFunc(runs, func(run *store.LabelledRun) bool { return prefix == "" || !strings.HasPrefix(run.ID, prefix) })
	switch {
	case err != nil:
		return nil, err
	case len(runs) == 0:
		return nil, fmt.Errorf("no labelled run has the id %q; see `writehold labels`", prefix)
	case len(runs) > 1:
		return nil, fmt.Errorf("%q begins more than one id (%s, %s); give more of it", prefix, runs[0].ID, runs[1].ID)
	}
	return runs[0], nil
}

// clearingTally sets signers against every demand in the file. A label may be
// all that holds a call for any of them, so fewer people must not remove it.
func clearingTally(file *config.File, run *store.LabelledRun, signers []string) Tally {
	return TallyOf(file, file.Demands(), run.For, signers)
}

// Clearers returns who may sign to clear a run's labels, sorted.
func Clearers(file *config.File, run *store.LabelledRun) []string {
	return clearingTally(file, run, nil).Eligible()
}

// clearing returns what they sign. It names each label's call and the time of
// the latest, so it is no good for a label that comes later.
func (s Service) clearing(run *store.LabelledRun) string {
	text, _ := json.Marshal(struct { // only strings and a time
		Event              string `json:"event"`
		Store              string `json:"store"`
		*store.LabelledRun `json:",embed"`
	}{"clear_labels", s.Store.Key.Public(), run}, jsontext.AllowInvalidUTF8(true))
	return string(text)
}

// ClearLabels signs the clearing of the labels that the signer was shown, and
// clears them once the tally that it returns is met.
func (s Service) ClearLabels(shown *store.LabelledRun, signer signature.Signer) (Tally, error) {
	statement := s.clearing(shown)
	signed, err := signer.Sign(statement)
	if err != nil {
		return Tally{}, err
	}
	snapshot, err := s.Authority.Refresh()
	if err != nil {
		return Tally{}, err
	}
	eligible := Clearers(snapshot.File, shown)
	if !slices.Contains(eligible, signer.Approver) {
		return Tally{}, fmt.Errorf("%s may not approve this run's calls, and so may not clear its labels; who may: %s",
			signer.Approver, cmp.Or(strings.Join(eligible, ", "), "nobody, under the policy in force"))
	}
	if err := snapshot.Verify(signed, statement); err != nil {
		return Tally{}, err
	}
	var tally Tally
	err = s.Store.Update(func(tx *store.Tx) error {
		if run, err := FindLabelledRun(tx.Reader, shown.ID); err != nil || s.clearing(run) != statement {
			return cmp.Or(err, errors.New("the run's labels have changed since they were shown; look at them again"))
		}
		if err := tx.Propose(statement, signed); err != nil {
			return err
		}
		signatures, err := tx.Proposal(statement)
		record := &audit.Record{Event: audit.ClearingSigned, Statement: statement}
		for _, one := range signatures {
			if slices.Contains(eligible, one.Approver) && snapshot.Verify(one, statement) == nil {
				record.Approvers, record.Signatures = append(record.Approvers, one.Approver), append(record.Signatures, one)
			}
		}
		record.Requester, record.RunID, record.Labels = shown.Requester, shown.ID, shown.Labels
		tally = clearingTally(snapshot.File, shown, record.Approvers)
		if err == nil && tally.Met() {
			record.Event, err = audit.LabelsCleared, tx.ClearLabels(shown.ID)
		}
		return errors.Join(err, tx.Record(record))
	})
	return tally, err
}
