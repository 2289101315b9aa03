package ledger

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// Money is an amount of euros, counted in cents. In JSON it is a number of
// euros, read and written digit by digit and never through a float.
type Money int64

// maxAmount keeps every sum far from overflow.
const maxAmount Money = 1_000_000_000_00

var errAmount = errors.New("an amount is a number of euros with at most two decimals, up to 1000000000")

// String gives the amount with two decimals, such as "1250.00".
func (m Money) String() string {
	if m < 0 {
		return "-" + (-m).String()
	}
	return fmt.Sprintf("%d.%02d", int64(m/100), int64(m%100))
}

// MarshalJSON writes a number of euros.
func (m Money) MarshalJSON() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalJSON refuses a fraction of a cent rather than round it.
func (m *Money) UnmarshalJSON(number []byte) error {
	const maxLength, maxExponent = 40, 20
	text := strings.ToLower(string(number))
	// The exponent is bounded first, since big.Rat would work out 1e999999.
	if _, exponent, ok := strings.Cut(text, "e"); ok {
		if n, err := strconv.Atoi(exponent); err != nil || n < -maxExponent || n > maxExponent {
			return errAmount
		}
	}
	if len(text) > maxLength {
		return errAmount
	}
	cents, ok := new(big.Rat).SetString(text)
	if !ok || !cents.Mul(cents, big.NewRat(100, 1)).IsInt() || !cents.Num().IsInt64() {
		return errAmount
	}
	*m = Money(cents.Num().Int64())
	return nil
}
