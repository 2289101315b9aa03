package store

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/call"
)

// A budget is a running total of its charges, so that looking at it costs the
// same however many calls its window holds. Each charge is added once, and
// taken off once: when it is given back, or when it leaves the window.

// sealedCharge is the encrypted part of a row of charges.
type sealedCharge struct {
	Amount   *big.Rat `json:"amount"`
	Max      *big.Rat `json:"max"`
	Deferred bool     `json:"deferred,omitzero"`
}

func budgetLabel(budget string) string         { return "budget " + budget }
func chargeLabel(callID, budget string) string { return "charge of " + callID + " to " + budget }

// BudgetID returns the keyed digest under which a budget is kept.
func (r Reader) BudgetID(budget string) string { return r.Key.Tag("budget", []byte(budget)) }

// Used returns how much of a budget calls other than callID have taken, and
// that call's own charge to it, if it has one.
func (r Reader) Used(budget, callID string) (used *big.Rat, own *call.Charge, err error) {
	if r.tx != nil { // outside a transaction it is as of the last Sweep
		if err := r.tx.dropCharges(`budget = ? AND until_at BETWEEN 1 AND ?`, budget, micros(r.tx.Now)); err != nil {
			return nil, nil, err
		}
	}
	if used, err = r.total(budget); err != nil || callID == "" {
		return used, nil, err
	}
	charges, err := r.charges(`call_id = ? AND budget = ?`, callID, budget)
	if err != nil || charges == nil {
		return used, nil, err
	}
	own = &charges[0]
	if !own.Deferred {
		used.Sub(used, own.Amount)
	}
	return used, own, nil
}

// Spend takes charges for a request that has no states to give them back in.
func (tx *Tx) Spend(charges []call.Charge) error { return tx.putCharges(call.NewID(), charges, true) }

// putCharges starts the charges' windows only if the call is being sent. Until
// then they count for as long as it waits.
func (tx *Tx) putCharges(callID string, charges []call.Charge, sent bool) error {
	for _, c := range charges {
		var until time.Time
		if sent {
			c.Deferred, until = false, tx.Now.Add(c.Per)
		}
		plain, err := json.Marshal(sealedCharge{c.Amount, c.Max, c.Deferred})
		if err == nil && !c.Deferred {
			err = tx.addToTotal(c.Budget, c.Amount)
		}
		if err == nil {
			err = tx.exec(`INSERT INTO charges (call_id, budget, until_at, sealed) VALUES (?, ?, ?, ?)
				ON CONFLICT (call_id, budget) DO UPDATE SET sealed = excluded.sealed`,
				callID, c.Budget, micros(until), tx.Key.Seal(chargeLabel(callID, c.Budget), plain))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// deferCharges makes a call's charges stop counting, or count. Their windows stay as they are.
func (tx *Tx) deferCharges(callID string, deferred bool) error {
	charges, err := tx.charges(`call_id = ?`, callID)
	charges = slices.DeleteFunc(charges, func(c call.Charge) bool { return c.Deferred == deferred })
	for i, c := range charges {
		charges[i].Deferred = deferred
		if deferred {
			err = errors.Join(err, tx.addToTotal(c.Budget, new(big.Rat).Neg(c.Amount)))
		}
	}
	if err != nil {
		return err
	}
	return tx.putCharges(callID, charges, false)
}

// dropCharges deletes charges and takes them off their budgets.
func (tx *Tx) dropCharges(where string, args ...any) error {
	charges, err := tx.charges(where, args...)
	if err != nil || charges == nil {
		return err
	}
	changes := map[string]*big.Rat{}
	for _, c := range charges {
		if changes[c.Budget] == nil {
			changes[c.Budget] = new(big.Rat)
		}
		if !c.Deferred {
			changes[c.Budget].Sub(changes[c.Budget], c.Amount)
		}
	}
	for budget, change := range changes {
		if err := tx.addToTotal(budget, change); err != nil {
			return err
		}
	}
	return tx.exec(`DELETE FROM charges WHERE `+where, args...)
}

func (r Reader) charges(where string, args ...any) (charges []call.Charge, err error) {
	err = r.each(func(row scanner) error {
		var c call.Charge
		var callID string
		var sealed []byte
		if err := row.Scan(&callID, &c.Budget, &sealed); err != nil {
			return err
		}
		var s sealedCharge
		plain, err := r.Key.Open(chargeLabel(callID, c.Budget), sealed)
		if err != nil || json.Unmarshal(plain, &s) != nil {
			return fmt.Errorf("the stored %s was altered", chargeLabel(callID, c.Budget))
		}
		c.Amount, c.Max, c.Deferred = s.Amount, s.Max, s.Deferred
		charges = append(charges, c)
		return nil
	}, `SELECT call_id, budget, sealed FROM charges WHERE `+where, args...)
	return charges, err
}

func (r Reader) total(budget string) (*big.Rat, error) {
	total := new(big.Rat)
	text, err := r.sealed(budgetLabel(budget), `SELECT sealed FROM budgets WHERE id = ?`, budget)
	if err == nil && text != nil && total.UnmarshalText(text) != nil {
		err = errors.New("a stored budget is not a number")
	}
	return total, err
}

func (tx *Tx) addToTotal(budget string, change *big.Rat) error {
	total, err := tx.total(budget)
	if err != nil {
		return err
	}
	if total.Add(total, change).Sign() <= 0 {
		return tx.exec(`DELETE FROM budgets WHERE id = ?`, budget)
	}
	return tx.exec(`INSERT INTO budgets (id, sealed) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET sealed = excluded.sealed`,
		budget, tx.Key.Seal(budgetLabel(budget), []byte(total.RatString())))
}

// eraseCharges drops the charges that have left their windows, a thousand or so at a time.
func (s *Store) eraseCharges(now time.Time) error {
	for {
		var upTo int64
		if err := s.scan([]any{&upTo}, `SELECT coalesce(max(until_at), 0) FROM
			(SELECT until_at FROM charges WHERE until_at BETWEEN 1 AND ? ORDER BY until_at LIMIT 1000) AS due`, micros(now)); err != nil || upTo == 0 {
			return err
		}
		if err := s.Update(func(tx *Tx) error { return tx.dropCharges(`until_at BETWEEN 1 AND ?`, upTo) }); err != nil {
			return err
		}
	}
}
