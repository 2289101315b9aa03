package store

import (
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
)

// How long a requester on HTTP is silent before its next call starts a new run.
// A model's context outlasts a coffee break, so its labels must too.
const (
	RunIdle         = 30 * time.Minute
	LabelledRunIdle = 24 * time.Hour
)

// ContinueRun returns the requester's run on HTTP, and notes that it is active.
func (tx *Tx) ContinueRun(requester call.Requester) (string, error) {
	owner := tx.Key.Tag("requester", []byte(requester.Agent), []byte(requester.For))
	var id string
	var seen int64
	if err := tx.scan([]any{&id, &seen}, `SELECT id, seen_at FROM runs WHERE owner = ?`, owner); err != nil {
		return "", err
	}
	labels, err := tx.Labels(id)
	if idle := tx.Now.Sub(fromMicros(seen)); err == nil && (idle > LabelledRunIdle || idle > RunIdle && labels == nil) {
		err = tx.ClearLabels(id)
		id = call.NewID()
	}
	if err != nil {
		return "", err
	}
	return id, tx.setRun(owner, id)
}

// RunOfHost returns the run of a gateway whose ancestors are the named
// processes, nearest first. That is the run of the nearest one that is known as
// a host, or else of the first, which then is. The id is good even with an error.
func (s *Store) RunOfHost(ancestors []string) (string, error) {
	runOf := func(process string) string { return s.Key.Tag("run", []byte(process))[:16] }
	for _, process := range ancestors {
		var id string
		if err := s.scan([]any{&id}, `SELECT id FROM runs WHERE owner = ?`, runOf(process)); err != nil {
			return runOf(ancestors[0]), err
		}
		if id != "" {
			return id, nil
		}
	}
	id := runOf(ancestors[0])
	return id, s.Update(func(tx *Tx) error {
		return tx.exec(`INSERT INTO runs (owner, id, seen_at) VALUES (?, ?, ?) ON CONFLICT (owner) DO NOTHING`, id, id, micros(tx.Now))
	})
}

// conversationKey names a requester's conversation among the owners of runs.
func (r Reader) conversationKey(of call.Origin) string {
	return r.Key.Tag("conversation", []byte(of.Agent), []byte(of.For), []byte(of.Host.Conversation))
}

// RunOfConversation returns the run in which a conversation was last heard of, or "".
func (r Reader) RunOfConversation(of call.Origin) (run string, err error) {
	err = r.scan([]any{&run}, `SELECT id FROM runs WHERE owner = ?`, r.conversationKey(of))
	return run, err
}

// MoveConversation notes that a conversation goes on in another run, which gets the labels of the last.
func (tx *Tx) MoveConversation(to call.Origin) error {
	last, err := tx.RunOfConversation(to)
	if err != nil {
		return err
	}
	labels, err := tx.Labels(last)
	if err == nil {
		err = tx.Label(call.Origin{Requester: to.Requester, RunID: to.RunID}, labels)
	}
	if err != nil {
		return err
	}
	return tx.setRun(tx.conversationKey(to), to.RunID)
}

func (tx *Tx) setRun(owner, id string) error {
	return tx.exec(`INSERT INTO runs (owner, id, seen_at) VALUES (?, ?, ?)
		ON CONFLICT (owner) DO UPDATE SET id = excluded.id, seen_at = excluded.seen_at`, owner, id, micros(tx.Now))
}

// Labels returns those that a run carries.
func (r Reader) Labels(run string) (labels call.Labels, err error) {
	if r.tx != nil {
		if labels, known := r.tx.labels[run]; known {
			return labels, nil
		}
	}
	labels, err = list(r, func(l *call.RunLabel) []any { return []any{&l.Label, &l.Call, &l.Tool} },
		`SELECT label, call_id, tool FROM labels WHERE run = ? ORDER BY label`, run)
	if r.tx != nil && err == nil {
		r.tx.labels[run] = labels
	}
	return labels, err
}

// Label gives a run those of the labels that it lacks, on the record.
func (tx *Tx) Label(to call.Origin, labels call.Labels) error {
	carried, err := tx.Labels(to.RunID)
	labels = labels.Without(carried)
	if err != nil || labels == nil {
		return err
	}
	delete(tx.labels, to.RunID)
	for _, l := range labels {
		if err := tx.exec(`INSERT INTO labels (run, label, call_id, tool, agent, acting_for, since) VALUES (?, ?, ?, ?, ?, ?, ?)`,
			to.RunID, string(l.Label), l.Call, l.Tool, to.Agent, to.For, micros(tx.Now)); err != nil {
			return err
		}
	}
	return tx.Record(&audit.Record{Event: audit.Labelled, Call: call.Call{Origin: to, Labels: labels}, ForCall: labels[0].Call})
}

// ClearLabels takes every label off a run.
func (tx *Tx) ClearLabels(run string) error {
	delete(tx.labels, run)
	return tx.exec(`DELETE FROM labels WHERE run = ?`, run)
}

// A LabelledRun is a run that carries labels. Its requester and time are those of the latest.
type LabelledRun struct {
	ID             string `json:"run_id"`
	call.Requester `json:",embed"`
	Since          time.Time   `json:"since"`
	Labels         call.Labels `json:"labels"`
}

// LabelledRuns returns those that got a label after a time, the latest first.
func (r Reader) LabelledRuns(after time.Time) (runs []*LabelledRun, err error) {
	byID := map[string]*LabelledRun{}
	err = r.each(func(row scanner) error {
		var run LabelledRun
		var l call.RunLabel
		if err := row.Scan(&run.ID, &run.Agent, &run.For, timeColumn{&run.Since}, &l.Label, &l.Call, &l.Tool); err != nil {
			return err
		}
		if byID[run.ID] == nil {
			byID[run.ID], runs = &run, append(runs, &run)
		}
		byID[run.ID].Labels = append(byID[run.ID].Labels, l)
		return nil
	}, `SELECT run, agent, acting_for, since, label, call_id, tool FROM labels
		WHERE run IN (SELECT run FROM labels WHERE since > ?) ORDER BY since DESC, label`, micros(after))
	return runs, err
}
