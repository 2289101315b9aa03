package store

import (
	"math/big"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/call"
)

func TestChargeLeavesItsWindowOnlyAfterItWasSent(t *testing.T) {
	s, start := openTest(t, t.TempDir()), call.Now()
	tenth := call.Charge{Budget: "b", Amount: big.NewRat(1, 10), Max: big.NewRat(1, 1), Per: time.Hour}
	held := &call.Call{ID: "held", Tracking: call.Tracking{Reservation: &call.Reservation{Charges: []call.Charge{tenth}}}}
	move := func(state call.State) func(*Tx) error {
		return func(tx *Tx) error { return moveTo(tx, held, state) }
	}
	spend := func(tx *Tx) error { return tx.Spend([]call.Charge{tenth}) }
	for _, step := range []struct {
		minute time.Duration
		do     func(*Tx) error
		used   string
	}{
		{0, move(call.Pending), "0.1"}, {0, spend, "0.2"}, {30, spend, "0.3"}, {59, nothing, "0.3"}, {60, nothing, "0.2"},
		{90, move(call.Approved), "0.1"}, {100, move(call.Sending), "0.1"}, {159, move(call.Succeeded), "0.1"}, {160, nothing, "0"},
	} {
		var used *big.Rat
		must(t, s.Update(func(tx *Tx) (err error) {
			tx.Now = start.Add(step.minute * time.Minute)
			if err = step.do(tx); err == nil {
				used, _, err = tx.Used("b", "")
			}
			return err
		}))
		if got := call.Decimal(used); got != step.used {
			t.Errorf("at minute %d, %s is used; want %s", step.minute, got, step.used)
		}
	}

	must(t, s.Update(spend))
	must(t, s.eraseCharges(start.Add(2*time.Hour)))
	var rows int
	must(t, s.scan([]any{&rows}, `SELECT (SELECT count(*) FROM charges) + (SELECT count(*) FROM budgets)`))
	if rows != 0 {
		t.Errorf("%d rows outlive their window", rows)
	}
}
