package call

import (
	"math/big"
	"time"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// A Reservation is what a call takes when it is held or claimed. Its amounts
// are payloads, and its keys are keyed digests of payloads.
type Reservation struct {
	Charges        []Charge
	OnceKey        string   // empty if it has none
	Counterparties []string // that will have been seen if it succeeds
}

// A Charge is one call's part of one budget.
type Charge struct {
	Budget string
	Amount *big.Rat
	Max    *big.Rat // of the limit, when the charge was made
	Per    time.Duration
	// Deferred is set while it takes nothing: the call waits for a person because
	// it did not fit, or was resolved as not having happened.
	Deferred bool
}

// Decimal returns the shortest spelling of a number whose digits end.
func Decimal(r *big.Rat) string {
	places, _ := r.FloatPrec()
	return r.FloatString(places)
}

var plainDecimal = lazyregexp.Compile(`^\d{1,40}(\.\d{1,40})?$`)

// ParseDecimal reads digits with at most one point, and is nil for any other
// spelling, which a server or a person may read differently.
func ParseDecimal(text string) *big.Rat {
	if !plainDecimal().MatchString(text) {
		return nil
	}
	exact, _ := new(big.Rat).SetString(text)
	return exact
}
