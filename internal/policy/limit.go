package policy

import (
	"fmt"
	"math/big"
	"strings"

	"cel.dev/cel-go/common/types/ref"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
)

type limit struct {
	*config.Limit
	max       *big.Rat
	when, sum *expression // either may be nil
	by        []*expression
	placed    placedExpressions
}

func (p *Policy) compileLimits(condition, value use) error {
	for i := range p.File.Limits {
		l := limit{Limit: &p.File.Limits[i]}
		var ok bool
		l.max, ok = new(big.Rat).SetString(l.Max)
		if !ok {
			return fmt.Errorf("the max of limit %q is not a number", l.Name)
		}
		l.when, l.sum = l.placed.add(p, l.When, condition, "when"), l.placed.add(p, l.Sum, value, "sum")
		for _, text := range l.By {
			if text == config.ByPerson {
				text = "acting_for"
			}
			l.by = append(l.by, l.placed.add(p, text, value, "by"))
		}
		p.limits = append(p.limits, l)
	}
	return nil
}

// A Charge is what one call would take from one limit. Budget and Amount are payloads.
type Charge struct {
	Limit *config.Limit
	Max   *big.Rat
	// Budget is the same for the calls that share a budget. It depends on the
	// limit's name and the call's key, so other edits of the policy leave it be.
	// It is empty if the key cannot be worked out.
	Budget string
	Amount *big.Rat // nil if it is missing, negative or not a number
}

// Charges returns what a call would take from each limit that counts it.
func (t *Tool) Charges(facts Facts) (charges []Charge) {
	for _, l := range t.limits {
		vars := &variables{facts, t}
		if counts, failed := l.when.holds(vars); !counts && !failed {
			continue
		}
		charge, unit := Charge{Limit: l.Limit, Max: l.max, Amount: big.NewRat(1, 1)}, "count"
		if l.sum != nil {
			charge.Amount, unit = amountOf(l.sum.evaluate(vars)), "sum"
		}
		if key, ok := keyOf(l.by, vars); ok {
			charge.Budget = fmt.Sprintf("%q %s %s", l.Name, unit, key)
		}
		charges = append(charges, charge)
	}
	return append(charges, t.fleetCharges(facts)...)
}

// lastPlace is where a quotient whose digits never end is rounded up. Kept as
// fractions, a sum of them would grow longer with every call.
var lastPlace = big.NewRat(1, 1e18)

func amountOf(value ref.Val) *big.Rat {
	if !isNumber(value) {
		return nil
	}
	amount := exact(value)
	if amount == nil || amount.Sign() < 0 {
		return nil
	}
	if digitsEnd(amount) {
		return amount
	}
	units := new(big.Rat).Quo(amount, lastPlace)
	whole := new(big.Int).Quo(units.Num(), units.Denom())
	return units.SetInt(whole.Add(whole, big.NewInt(1))).Mul(units, lastPlace)
}

func digitsEnd(r *big.Rat) bool {
	_, ends := r.FloatPrec()
	return ends
}

// Known reports whether the key and the amount could both be worked out.
func (c Charge) Known() bool { return c.Budget != "" && c.Amount != nil }

// Fits reports whether there is room for the charge beside what other calls
// have used of its budget. One that is not known never fits.
func (c Charge) Fits(used *big.Rat) bool {
	return c.Known() && new(big.Rat).Add(used, c.Amount).Cmp(c.Max) <= 0
}

// Denies reports whether a call that does not fit is denied. Otherwise it asks.
func (c Charge) Denies() bool { return c.Limit.Over == call.Deny }

// Reason says why the charge does not fit. It holds no value from any call.
func (c Charge) Reason() string {
	l := c.Limit
	which := fmt.Sprintf("the limit %q", l.Name)
	if name, company := strings.CutPrefix(l.Name, call.FleetPrefix); company {
		which = fmt.Sprintf("the company's limit %q", name)
	}
	switch {
	case c.Budget == "":
		return fmt.Sprintf("The key of %s cannot be worked out for this call.", which)
	case c.Amount == nil:
		return fmt.Sprintf("This call's amount for %s is missing, negative or not a number.", which)
	case l.Sum == "":
		return fmt.Sprintf("This call is over %s, a count of %s per %s.", which, l.Max, l.Per)
	}
	return fmt.Sprintf("This call is over %s, a sum of %s per %s.", which, l.Max, l.Per)
}
