package approval

import (
	"fmt"
	"math/big"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/store"
)

// A LimitUse is how a waiting call stands against one limit now. Its amounts are payloads.
type LimitUse struct {
	Name   string `json:"name"`
	Max    string `json:"max"`
	Per    string `json:"per"`
	Used   string `json:"used,omitzero"`   // by other calls, sent or waiting; empty if the key is not known
	Amount string `json:"amount,omitzero"` // of this call; empty if it is not known
	Over   bool   `json:"over"`
}

func (u LimitUse) String() string {
	if u.Used == "" {
		return fmt.Sprintf("%s: this call's key is not known, so it would not be counted in the %s per %s", u.Name, u.Max, u.Per)
	}
	used := fmt.Sprintf("%s: %s of %s per %s is used", u.Name, u.Used, u.Max, u.Per)
	switch {
	case u.Amount == "":
		return used + "; this call's amount is not known, so it would not be counted"
	case u.Over:
		return used + "; this call adds " + u.Amount + ", which goes over"
	}
	return used + "; this call adds " + u.Amount
}

// UseOf says how a charge stands beside what other calls have used of its budget.
func UseOf(charge policy.Charge, used *big.Rat) LimitUse {
	use := LimitUse{Name: charge.Limit.Name, Max: charge.Limit.Max, Per: charge.Limit.Per.String(), Over: !charge.Fits(used)}
	if charge.Amount != nil {
		use.Amount = call.Decimal(charge.Amount)
	}
	if charge.Budget != "" {
		use.Used = call.Decimal(used)
	}
	return use
}

func (k *Case) limitUses(r store.Reader) (uses []LimitUse, err error) {
	for _, charge := range k.Tool.Charges(k.Facts) {
		used := new(big.Rat)
		if charge.Budget != "" {
			used, _, err = r.Used(r.BudgetID(charge.Budget), k.Call.ID)
			if err != nil {
				return nil, err
			}
		}
		uses = append(uses, UseOf(charge, used))
	}
	return uses, nil
}
