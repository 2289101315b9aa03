package wire

import (
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

var stringOrNumber = lazyregexp.Compile(`"(?:[^"\\]|\\.)*"|\b\d+e-?\d+\b`)

// maxZeros keeps a number such as 1e400 short.
const maxZeros = 20

// PlainNumbers returns what AppendCanonical wrote with its numbers as people write them: 15e2 becomes 1500.
func PlainNumbers(canonical string) string {
	return stringOrNumber().ReplaceAllStringFunc(canonical, func(token string) string {
		digits, power, _ := strings.Cut(token, "e")
		exponent, err := strconv.Atoi(power)
		switch {
		case token[0] == '"', err != nil, exponent > maxZeros, exponent < -len(digits)-maxZeros:
			return token
		case exponent >= 0:
			return digits + strings.Repeat("0", exponent)
		}
		digits = strings.Repeat("0", max(0, 1-exponent-len(digits))) + digits
		point := len(digits) + exponent
		return digits[:point] + "." + digits[point:]
	})
}
