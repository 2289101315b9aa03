package store

import (
	"slices"
	"time"
)

// A Turn says what one write to an instance touches, from its last look or its claim to its outcome.
type Turn struct {
	ID, Instance, Owner string
	Call                string // "" if it is not known
	Touches             string // as the gate writes it; "" for anything
	Guards              bool   // no write that may touch the same is claimed meanwhile

	Since time.Time // when it was claimed; only Sending sets it
}

// The table holds names a live process for as long as any turn guards the instance. That spares
// most claims a second query, and it is all that a replica of the release before knows of.

// Guards returns the turns that guard the instance.
func (tx *Tx) Guards(instance string) ([]Turn, error) {
	if guards, known := tx.guards[instance]; known {
		return guards, nil
	}
	holder, err := value[string](tx.Reader, `SELECT owner FROM holds WHERE instance = ?`, instance)
	if err != nil {
		return nil, err
	}
	if holder == "" {
		tx.guards[instance] = nil
		return nil, nil
	}
	guards, err := tx.liveGuards(instance)
	switch {
	case err != nil:
		return nil, err
	case slices.ContainsFunc(guards, func(t Turn) bool { return t.Owner == holder }):
	case tx.store.Alive(holder):
		guards = append(guards, Turn{Instance: instance, Owner: holder, Guards: true})
	default:
		return guards, tx.setGuards(instance, guards)
	}
	tx.guards[instance] = guards
	return guards, nil
}

// liveGuards drops the turns of dead processes. One that was only cut off must find that its turn is over.
func (tx *Tx) liveGuards(instance string) (guards []Turn, err error) {
	turns, err := tx.turns(instance)
	for _, t := range turns {
		if !tx.store.Alive(t.Owner) {
			if err := tx.exec(`DELETE FROM turns WHERE id = ?`, t.ID); err != nil {
				return nil, err
			}
		} else if t.Guards {
			guards = append(guards, t)
		}
	}
	return guards, err
}

func (r Reader) turns(instance string) ([]Turn, error) {
	columns := func(t *Turn) []any { return []any{&t.ID, &t.Instance, &t.Owner, &t.Call, &t.Touches, &t.Guards} }
	return list(r, columns, `SELECT id, instance, owner, call_id, touches, guards <> 0 FROM turns WHERE instance = ?`, instance)
}

func (tx *Tx) setGuards(instance string, guards []Turn) error {
	tx.guards[instance] = guards
	if len(guards) == 0 {
		return tx.exec(`DELETE FROM holds WHERE instance = ?`, instance)
	}
	return tx.exec(`INSERT INTO holds (instance, owner) VALUES (?, ?)
		ON CONFLICT (instance) DO UPDATE SET owner = excluded.owner`, instance, guards[len(guards)-1].Owner)
}

// PutTurn begins a turn.
func (tx *Tx) PutTurn(t Turn) error {
	guarding := 0
	if t.Guards {
		guards, err := tx.Guards(t.Instance)
		if err != nil {
			return err
		}
		if err := tx.setGuards(t.Instance, append(slices.Clip(guards), t)); err != nil {
			return err
		}
		guarding = 1
	}
	return tx.exec(`INSERT INTO turns (id, instance, owner, call_id, touches, guards) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT (id) DO NOTHING`, t.ID, t.Instance, t.Owner, t.Call, t.Touches, guarding)
}

// DropTurn ends a turn, if it has not ended.
func (tx *Tx) DropTurn(t Turn) error {
	if t.Guards {
		guards, err := tx.Guards(t.Instance)
		if err != nil {
			return err
		}
		others := slices.DeleteFunc(slices.Clone(guards), func(other Turn) bool { return other.ID == t.ID })
		if err := tx.setGuards(t.Instance, others); err != nil {
			return err
		}
	}
	return tx.exec(`DELETE FROM turns WHERE id = ?`, t.ID)
}

// Sending returns the agents' calls that live processes are sending to the instance.
// Previews and probes, which have no twins, do not count.
func (s *Store) Sending(instance string) (sending []Turn, err error) {
	calls, err := s.calls(`c.state = 'sending' AND c.instance = ? AND c.twin <> '' AND c.owner <> ''`, instance)
	if err != nil || len(calls) == 0 {
		return nil, err
	}
	turns, err := s.turns(instance)
	for _, c := range calls {
		t := Turn{Call: c.ID}
		if i := slices.IndexFunc(turns, func(t Turn) bool { return t.Call == c.ID && t.Owner == c.Owner }); i >= 0 {
			t = turns[i]
		}
		t.Since = c.ChangedAt
		if s.Alive(c.Owner) {
			sending = append(sending, t)
		}
	}
	return sending, err
}
