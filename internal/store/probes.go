package store

import (
	"time"

	"github.com/writehold/writehold/internal/call"
)

// MaxProbes is how often one uncertain call is probed.
const MaxProbes = 8

// CallsToProbe returns the uncertain calls whose next probe is due, if their tool has one.
func (r Reader) CallsToProbe(now time.Time) ([]*call.Call, error) {
	return r.calls(`c.state = 'uncertain' AND NOT EXISTS (SELECT 1 FROM probes p WHERE p.call_seq = c.seq AND (p.due_at > ? OR p.attempts >= ?))
		ORDER BY +c.seq`, micros(now), MaxProbes)
}

// PutBaseline notes that a condition, given as a keyed digest, was false before c was sent.
func (tx *Tx) PutBaseline(c *call.Call, condition string) error {
	return tx.exec(`INSERT INTO probes (call_seq, baseline) VALUES (?, ?) ON CONFLICT (call_seq) DO UPDATE SET baseline = excluded.baseline`, c.Seq, condition)
}

// TakeProbe gives the caller c's next probe, and keeps everybody else from one
// for the given time. The attempt is 0 if none is due.
func (tx *Tx) TakeProbe(c *call.Call, within time.Duration) (attempt int, baseline string, err error) {
	if err := tx.exec(`INSERT INTO probes (call_seq) VALUES (?) ON CONFLICT (call_seq) DO NOTHING`, c.Seq); err != nil {
		return 0, "", err
	}
	taken, err := tx.change(`UPDATE probes SET attempts = attempts + 1, due_at = ? WHERE call_seq = ? AND due_at <= ? AND attempts < ?
		AND EXISTS (SELECT 1 FROM calls WHERE seq = ? AND state = 'uncertain')`, micros(tx.Now.Add(within)), c.Seq, micros(tx.Now), MaxProbes, c.Seq)
	if err == nil && taken > 0 {
		err = tx.scan([]any{&attempt, &baseline}, `SELECT attempts, baseline FROM probes WHERE call_seq = ?`, c.Seq)
	}
	return attempt, baseline, err
}

func evidenceLabel(c *call.Call) string { return "evidence on call " + c.ID }

// SealEvidence encrypts what a probe found.
func (r Reader) SealEvidence(c *call.Call, evidence []byte, retain time.Duration) Detail {
	return Detail{r.Key.Seal(evidenceLabel(c), evidence), retain}
}

// EndProbe keeps an attempt's evidence, and sets the time of the next. With
// replace unset, it is kept only if there is none yet.
func (tx *Tx) EndProbe(c *call.Call, attempt int, evidence Detail, replace bool, next time.Duration) error {
	tx.Wake()
	keep := `COALESCE(sealed, ?)`
	if replace {
		keep = `?`
	}
	return tx.exec(`UPDATE probes SET sealed = `+keep+`, erase_at = ?, due_at = ? WHERE call_seq = ? AND attempts = ?`,
		evidence.sealed, micros(tx.Now.Add(evidence.retain)), micros(tx.Now.Add(next)), c.Seq, attempt)
}

// Evidence returns what SealEvidence was given, or nil if there is none.
func (r Reader) Evidence(c *call.Call) ([]byte, error) {
	return r.sealed(evidenceLabel(c), `SELECT sealed FROM probes WHERE call_seq = ? AND sealed IS NOT NULL`, c.Seq)
}

func (s *Store) eraseProbes(now time.Time) error {
	return s.eraseAny(`FROM probes WHERE erase_at <= ?
		AND call_seq NOT IN (SELECT c.seq FROM calls c WHERE `+isOpen+`)`, micros(now))
}
