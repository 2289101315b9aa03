package policy

import (
	"cmp"
	"errors"
	"math/big"
	"reflect"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/wire"
)

// maxBits bounds a computed number, well above any that wire.Decode accepts.
const maxBits = 1 << 15

// A decimal is a number that is not a plain int64, held exactly: as it was
// written, or as it was computed. To CEL its type is double.
type decimal struct {
	text     string
	computed *big.Rat
}

// number takes a JSON number.
func number(text string) ref.Val {
	if text != "-0" && !strings.ContainsAny(text, ".eE") {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return types.Int(n)
		}
	}
	return decimal{text: text}
}

var numberText = lazyregexp.Compile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)

// parseNumber takes any text. NaN, infinities and other bases are errors.
func parseNumber(text string) ref.Val {
	if len(text) <= wire.MaxNumberLength && numberText().MatchString(text) {
		if exact, ok := new(big.Rat).SetString(text); ok {
			return computed(exact)
		}
	}
	return types.NewErr("not a decimal number")
}

func computed(r *big.Rat) ref.Val {
	switch {
	case r.IsInt() && r.Num().IsInt64():
		return types.Int(r.Num().Int64())
	case r.Num().BitLen()+r.Denom().BitLen() > maxBits:
		return types.NewErr("the number is too long")
	}
	return decimal{computed: r}
}

func isNumber(v ref.Val) bool {
	switch v.(type) {
	case types.Int, types.Uint, types.Double, decimal:
		return true
	}
	return false
}

// exact returns a number's value, which must not be changed. A Double is a
// literal of the rule, and stands for its shortest spelling: 0.1 is one tenth.
func exact(v ref.Val) *big.Rat {
	r := new(big.Rat)
	switch v := v.(type) {
	case types.Int:
		r.SetInt64(int64(v))
	case types.Uint:
		r.SetUint64(uint64(v))
	case types.Double:
		r, _ = r.SetString(strconv.FormatFloat(float64(v), 'g', -1, 64))
	case decimal:
		if v.computed != nil {
			return v.computed
		}
		r, _ = r.SetString(v.text)
	}
	return r
}

func rounded(v ref.Val) (f float64) {
	switch v := v.(type) {
	case types.Int:
		return float64(v)
	case types.Double:
		return float64(v)
	case decimal:
		if v.computed == nil {
			f, _ = strconv.ParseFloat(v.text, 64) // out of range gives an infinity
			return f
		}
	}
	f, _ = exact(v).Float64()
	return f
}

func compareNumbers(a, b ref.Val) int {
	if x, ok := a.(types.Int); ok {
		if y, ok := b.(types.Int); ok {
			return cmp.Compare(x, y)
		}
	}
	// Rounding can make two numbers equal, but never swaps them.
	if order := cmp.Compare(rounded(a), rounded(b)); order != 0 {
		return order
	}
	return exact(a).Cmp(exact(b))
}

// digits returns the number as JSON, unless its digits never end.
func (d decimal) digits() (string, bool) {
	if d.computed == nil {
		return d.text, true
	}
	places, ends := d.computed.FloatPrec()
	return d.computed.FloatString(places), ends
}

func (d decimal) Type() ref.Type { return types.DoubleType }

func (d decimal) Value() any { return d }

func (d decimal) Equal(other ref.Val) ref.Val { return equal(d, other) }

func (d decimal) ConvertToNative(reflect.Type) (any, error) {
	return nil, errors.New("an exact number has no native form")
}

func (d decimal) ConvertToType(to ref.Type) ref.Val {
	switch to {
	case types.TypeType:
		return types.DoubleType
	case types.DoubleType:
		return d
	case types.StringType:
		if text, ok := d.digits(); ok {
			return types.String(text)
		}
	case types.IntType, types.UintType:
		r := exact(d)
		if whole := new(big.Int).Quo(r.Num(), r.Denom()); whole.IsInt64() {
			return types.Int(whole.Int64()).ConvertToType(to)
		}
	}
	return types.NewErr("the number cannot be converted to %s", to.TypeName())
}
